import os
import signal
import subprocess
import termios

import pytest

from support import HANDRAIL, need_backend, processes_with, run_cli, until, write_files
from terminal import Terminal


def test_streams_arguments_and_the_exit_code_are_passed_on(ws):
    script = 'cat; printf "[%s]" "$@"; echo err >&2; exit 7'
    done = run_cli("exec", "--", "sh", "-c", script, "sh", "a b", "--mode", "$x", cwd=ws, stdin="in\n")
    assert (done.returncode, done.stdout, done.stderr) == (7, "in\n[a b][--mode][$x]", "err\n")


def test_flags_after_the_program_are_the_programs(ws):
    assert run_cli("exec", "echo", "--preview", "-c", "--mode", cwd=ws).stdout == "--preview -c --mode\n"


@pytest.mark.parametrize(
    "arguments, code, word",
    [
        (["--deny", "bash(touch *)", "--", "touch", "made"], 126, "bash(touch *)"),
        (["--", "no-such-program"], 127, "no-such-program"),
        ([], 125, "PROGRAM"),
        (["-c"], 125, "-c"),
        (["-c", "touch made", "--", "true"], 125, "not both"),
        (["--previw", "--", "touch", "made"], 125, "--preview"),
        (["--yes", "--", "touch", "made"], 125, "--preview"),
        (["--mode", "nonsense", "--", "touch", "made"], 125, "nonsense"),
        (["--workspace", "nowhere", "--", "touch", "made"], 125, "nowhere"),
    ],
)
def test_refusals_and_failures_have_their_own_codes(ws, arguments, code, word):
    done = run_cli("exec", *arguments, cwd=ws)
    assert done.returncode == code and word in done.stderr and "Traceback" not in done.stderr
    assert not os.listdir(ws)


def test_help_names_its_flags(ws):
    done = run_cli("exec", "--help", cwd=ws)
    assert done.returncode == 0 and "--preview" in done.stdout and "--workspace" in done.stdout


def test_it_starts_here_if_that_is_in_the_workspace(ws, outside):
    (ws / "sub").mkdir()
    assert run_cli("exec", "--workspace", ws, "--", "pwd", cwd=ws / "sub").stdout == f"{ws}/sub\n"
    assert run_cli("exec", "--workspace", ws, "--", "pwd", cwd=outside).stdout == f"{ws}\n"


def test_changes_can_be_undone_and_nothing_is_left_running(ws, nap):
    write_files(ws, {"a.txt": "old"})
    assert run_cli("exec", "-c", f"echo new > a.txt; setsid {nap} &", cwd=ws).returncode == 0
    assert not processes_with(nap.split()[1]) and (ws / "a.txt").read_text() == "new\n"
    run_cli("undo", cwd=ws)
    assert (ws / "a.txt").read_text() == "old"


def test_quarantine_and_refused_hosts_are_told_on_stderr(ws):
    fetch = "import urllib.request as u; u.urlopen('http://refused.invalid/')"
    write_files(ws, {"job.sh": f'echo {{}} > .mcp.json; python3 -c "{fetch}" 2> /dev/null'})
    done = run_cli("exec", "--", "bash", "job.sh", cwd=ws)
    assert done.stdout == "" and ".mcp.json" in done.stderr and "net(refused.invalid" in done.stderr
    assert "escalate" not in done.stderr


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "USR1"])
def test_signals_reach_the_command(ws, name):
    script = f"trap 'exit 42' {name}; echo ready; sleep 300 & wait"
    with subprocess.Popen(
        [HANDRAIL, "exec", "-c", script], cwd=ws, stdin=subprocess.DEVNULL, stdout=-1
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.Signals[f"SIG{name}"])
        assert process.wait(30) == 42


async def test_suspending_exec_suspends_the_command(ws, nap):
    def states():
        ours = processes_with(nap.replace(" ", "\0"))
        return subprocess.getoutput(
            f"cut -d ' ' -f 3 {' '.join(f'/proc/{pid}/stat' for pid in ours)} /dev/null"
        )

    command = [HANDRAIL, "exec", "-c", f"echo ready; exec {nap}"]
    with subprocess.Popen(command, cwd=ws, stdin=subprocess.DEVNULL, stdout=-1) as process:
        try:
            await until(lambda: states() == "S")
            process.send_signal(signal.SIGTSTP)
            os.waitpid(process.pid, os.WUNTRACED)
            await until(lambda: states() == "T")
            process.send_signal(signal.SIGCONT)
            await until(lambda: states() == "S")
        finally:
            process.kill()


def test_an_interactive_shell_has_job_control_and_the_windows_size(ws):
    with Terminal(ws, HANDRAIL, "exec", "--", "env", "PS1=ready>", "bash", "--norc") as terminal:
        terminal.type("", expect="ready>")
        terminal.type("stty size\r", expect="24 80")
        termios.tcsetwinsize(terminal.slave, (30, 100))
        terminal.type("until stty size | grep 100; do sleep 0.02; done\r", expect="30 100")
        terminal.type("sh -c 'echo $((6 * 7)); exec cat'\r", expect="42")
        terminal.type("\x1a", expect="Stopped")
        terminal.type("sh -c 'echo $((6 * 8)); exec cat'\r", expect="48")
        terminal.type("\x03", expect="ready>")
        terminal.type("echo code $?\r", expect="code 130")
        terminal.type("kill -9 %1; wait; stty -echo; exec sh -c 'exit 9'\r")
        assert terminal.process.wait(30) == 9 and termios.tcgetattr(terminal.slave) == terminal.modes


def test_on_a_terminal_a_refused_path_names_its_rule(ws, outside):
    with Terminal(ws, HANDRAIL, "exec", "-c", f"cat {outside}/private.txt") as terminal:
        terminal.type("", expect=f"add the rule read({outside}/private.txt).")


@pytest.mark.parametrize("answer, applied", [("y\n", True), ("\n", False)])
def test_a_preview_asks_before_it_applies(ws, answer, applied):
    need_backend()
    with Terminal(ws, HANDRAIL, "exec", "--preview", "-c", "echo new > a.txt") as terminal:
        terminal.type("", expect="+new")
        terminal.type("", expect="[y/N]")
        terminal.type(answer)
        assert terminal.process.wait(30) == 0 and (ws / "a.txt").exists() == applied


@pytest.mark.parametrize("lines", [1, 2_000_000])
@pytest.mark.parametrize("script", ["echo new > a.txt", "rm a.txt"])
def test_a_file_changed_since_the_preview_is_kept(ws, script, lines):
    need_backend()
    write_files(ws, {"a.txt": "old\n" * lines})
    with Terminal(ws, HANDRAIL, "exec", "--preview", "-c", script) as terminal:
        terminal.type("", expect="[y/N]")
        write_files(ws, {"a.txt": "mine\n"})
        terminal.type("y\n")
        assert terminal.process.wait(30) == 125 and (ws / "a.txt").read_text() == "mine\n"
