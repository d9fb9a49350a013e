import json
import termios

from support import HANDRAIL, run_cli, write_files
from terminal import Terminal

AGENT = "trap 'echo back $(stty size)' CONT; trap 'exit 7' INT; echo up $((6 * 7)); while :; do read; done"


def test_ctrl_z_gives_the_users_shell_back_and_fg_the_agent(ws, home):
    with Terminal(ws, "env", "PS1=ready>", "bash", "--norc", "--noediting") as terminal:
        terminal.type("", expect="ready>")
        (ws / "agent.sh").write_text(AGENT)
        terminal.type(f"{HANDRAIL} wrap -- bash agent.sh\r", expect="up 42")
        terminal.type("\x1a", expect="Stopped")
        assert termios.tcgetattr(terminal.slave) == terminal.modes
        termios.tcsetwinsize(terminal.slave, (30, 100))
        terminal.type("fg\r", expect="agent.sh")
        terminal.type("\r", expect="back 30 100")
        terminal.type("\x03", expect="changed no file")
        terminal.type("echo code $?\r", expect="code 7")


def test_a_paste_and_colours_pass_unchanged(base, ws, home):
    paste = "\x1b[200~one\rtwo \x03 ü\x1b[201~"
    lines = ["stty raw -echo", r"printf '\e[38;2;1;2;3mup'", f"head -c {len(paste.encode())} > pasted"]
    with on_a_terminal(base, ws, "agent", lines) as terminal:
        terminal.type("", expect="\x1b[38;2;1;2;3mup")
        terminal.type(paste, expect="In 1 step")
    assert (ws / "pasted").read_bytes() == paste.encode()


def on_a_terminal(base, ws, name, lines, *flags):
    write_files(base, {f"bin/{name}": "\n".join(("#!/bin/bash", *lines))})
    (base / "bin" / name).chmod(0o755)
    return Terminal(ws, HANDRAIL, "wrap", *flags, "--", str(base / "bin" / name))


def test_what_changes_after_a_question_is_not_told_as_that_calls_work(base, ws, home):
    def event(name, call):
        fields = {"tool_use_id": call, "tool_name": "Bash", "tool_input": {"command": f"touch {call}"}}
        return f"$HANDRAIL_HOOK <<< '{json.dumps(fields | {'hook_event_name': name})}'"

    lines = [event("PreToolUse", "yes"), "touch yes", event("PostToolUse", "yes")]
    lines += [event("PreToolUse", "no"), "touch mine"]
    with on_a_terminal(base, ws, "claude", lines, "--ask", "bash(touch *)") as terminal:
        terminal.type("", expect="In 2 steps")
    titles = [step["title"] for step in json.loads(run_cli("history", "--json", cwd=ws).stdout)]
    assert titles == ["After asking: Run touch no", "Run touch yes"]


def test_a_command_typed_into_codex_before_its_first_hook_does_not_stop_it(base, ws, home):
    with on_a_terminal(
        base, ws, "codex", ["touch mine", "echo up", "read"], "--deny", "bash(rm *)"
    ) as terminal:
        terminal.type("", expect="up")
        while run_cli("undo", cwd=ws).returncode:  # Until `wrap` has seen the change.
            pass
        terminal.type("\r", expect="not in force")
        assert terminal.process.wait(30) == 0
