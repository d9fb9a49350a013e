import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from handrail.client.finding import MOST_SERVICES, service_folder
from handrail.service.control import describe_service
from handrail.service.pool import MOST_IDLE
from support import HANDRAIL, PROJECT_ROOT, need, processes_with, run_cli, until, write_files


def run(script, *flags, cwd, **options):
    command = [HANDRAIL, "exec", *map(str, flags), "-c", script]
    return subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )


def begin(script, cwd, **options):
    client = subprocess.Popen(
        [HANDRAIL, "exec", "-c", f"echo begun; {script}"],
        cwd=cwd,
        stdin=-1,
        stdout=-1,
        stderr=-1,
        text=True,
        **options,
    )
    assert client.stdout.readline() == "begun\n"
    return client


def service_pid():
    return describe_service()["pid"]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


@pytest.fixture
def own_copy(base, monkeypatch):
    """The package that clients and services run, in a place where the test may change it."""
    shutil.copytree(PROJECT_ROOT / "src/handrail", base / "code/handrail")
    monkeypatch.setenv("PYTHONPATH", str(base / "code"))
    return base / "code/handrail"


def pid_by_doctor(ws):
    return json.loads(run_cli("doctor", "--json", "--sandbox", "off", cwd=ws).stdout)["service"]["pid"]


def test_a_client_loads_only_the_standard_library_and_itself(ws):
    def loaded(*arguments):
        done = subprocess.run([sys.executable, "-X", "importtime", *arguments], cwd=ws, stderr=-1, text=True)
        assert done.returncode == 0
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    added = loaded(HANDRAIL, "exec", "--", "true") - loaded("-c", "pass")
    ours = {name for name in added if name.partition(".")[0] not in sys.stdlib_module_names}
    entry = {"handrail", "handrail.cli", "handrail.core", "handrail.core.version"}
    assert "handrail.client.finding" in ours
    assert {name for name in ours - entry if not name.startswith("handrail.client")} == set()


def test_clients_that_start_at_once_get_one_service_and_do_not_wait_for_each_other(ws, base):
    script = "touch /tmp/$RANDOM$RANDOM; until test $(ls /tmp | wc -l) -ge 4; do sleep 0.05; done"
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: run(script, cwd=ws, timeout=90).returncode, range(4))) == [0] * 4
    mine = f"XDG_STATE_HOME={base}/state".encode()
    services = [p for p in processes_with("handrail.cli.service") if not has_ended(p) and mine in _environ(p)]
    assert services == [service_pid()]


def _environ(pid):
    try:
        return Path(f"/proc/{pid}/environ").read_bytes()
    except OSError:
        return b""


def test_the_service_holds_no_token_and_no_pipe_of_the_client_that_started_it(ws, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    reader, writer = os.pipe()
    run("true", cwd=ws, pass_fds=[writer])
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert pipe.read() == b""
    assert b"PATH=" in _environ(service_pid()) and b"hunter2" not in _environ(service_pid())


def test_each_client_has_its_own_variables_umask_and_limits(ws, monkeypatch):
    def narrow():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
        os.nice(3)

    script = "echo $TZ $(umask) $(ulimit -Sn) $(ulimit -Hn) $(nice)"
    plain, pid = run(script, cwd=ws).stdout, service_pid()
    other = run(script, cwd=ws, env=os.environ | {"TZ": "Asia/Tokyo"}, umask=0o077, preexec_fn=narrow)
    assert other.stdout == f"Asia/Tokyo 0077 200 300 {os.nice(0) + 3}\n"
    assert run(script, cwd=ws).stdout == plain != other.stdout and service_pid() == pid


def test_a_first_client_with_narrow_limits_does_not_narrow_the_next(ws):
    run("true", cwd=ws, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300)))
    assert int(run("ulimit -Hn", cwd=ws).stdout) == resource.getrlimit(resource.RLIMIT_NOFILE)[1]


def test_each_client_gets_the_config_the_git_identity_and_the_toolchains_as_they_are_now(
    ws, base, monkeypatch
):
    write_files(
        base, {"gitconfig": "[user]\nname = First\n", "bin/other": "", "tool/greet": "#!/bin/sh\necho hello"}
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(base / "gitconfig"))
    monkeypatch.setenv("PATH", f"{base}/bin:{os.environ['PATH']}")
    assert run("git config user.name", cwd=ws).stdout == "First\n"
    write_files(base, {"gitconfig": "[user]\nname = Second\n"})
    assert run("git config user.name", cwd=ws).stdout == "Second\n"
    (base / "tool/greet").chmod(0o755)
    (base / "bin/greet").symlink_to(base / "tool/greet")
    assert run("greet", cwd=ws).stdout == "hello\n"
    write_files(base, {"config/handrail/config.toml": '[rules]\ndeny = ["bash(greet *)"]\n'})
    assert run("greet", cwd=ws).returncode == 126


def test_tmp_lasts_for_one_workspace_whatever_the_flags(ws, outside):
    run("echo kept > $TMPDIR/note", cwd=ws)
    assert run("cat $TMPDIR/note", "--deny", "read(other)", cwd=ws).stdout == "kept\n"
    assert run("cat $TMPDIR/note", cwd=outside).returncode == 1


def test_names_that_are_not_utf8_reach_the_command(ws):
    folder = ws / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    for words in ([b"--", b"touch", b"a\xff"], [b"-c", b"touch b\xff"]):
        subprocess.run([HANDRAIL, "exec", "--workspace", ws, *words], cwd=folder, check=True)
    assert sorted(os.listdir(bytes(folder))) == [b"a\xff", b"b\xff"]


async def test_a_killed_client_ends_its_command_and_no_other(ws, nap):
    with begin("read line; echo $line", ws) as other, begin(f"touch made; {nap}", ws) as killed:
        await until(lambda: processes_with(nap.replace(" ", "\0")))
        killed.kill()
        await until(lambda: not processes_with(nap.replace(" ", "\0")))
        assert other.communicate("fine\n", 60)[0] == "fine\n" and other.returncode == 0
    await until(lambda: "made" in run_cli("history", cwd=ws).stdout)


def test_a_broken_config_harms_no_other_workspace(ws, outside):
    write_files(ws, {".handrail/config.toml": "mode = "})
    with begin("read line", outside) as other:
        done = run("true", cwd=ws)
        assert done.returncode == 125 and "config.toml" in done.stderr
        other.communicate("\n", 60)
        assert other.returncode == 0


@pytest.mark.parametrize("killed", [False, True])
async def test_the_end_of_the_service_ends_its_commands_and_the_next_client_gets_a_new_one(ws, nap, killed):
    with begin(f"echo new > a; {nap}", ws) as client:
        await until(lambda: processes_with(nap.replace(" ", "\0")))
        pid = service_pid()
        if killed:
            os.kill(pid, signal.SIGKILL)
        else:
            assert "stopped" in run_cli("stop", cwd=ws).stdout
        assert client.wait(60) == 125 and "service" in client.stderr.read()
    await until(lambda: not processes_with(nap.replace(" ", "\0")))
    assert run("cat a", cwd=ws).stdout == "new\n" and service_pid() != pid
    assert run_cli("undo", 1, cwd=ws).returncode == 0 and not (ws / "a").exists()


async def test_it_ends_when_its_state_folder_is_gone(ws, base):
    run("true", cwd=ws)
    pid = service_pid()
    (base / "state").rename(base / "moved")
    await until(lambda: has_ended(pid))


async def test_it_ends_when_idle_but_not_under_a_client(ws, own_copy):
    pool = own_copy / "service/pool.py"
    pool.write_text(pool.read_text().replace("IDLE_SECONDS = 600", "IDLE_SECONDS = 1"))
    with begin("read line; sleep 2", ws) as client:
        pid = pid_by_doctor(ws)
        client.communicate("\n", 60)
        assert client.returncode == 0
    await until(lambda: has_ended(pid))
    assert not os.listdir(service_folder())


async def test_a_service_of_another_version_is_replaced_and_serves_its_clients_to_the_end(ws, own_copy):
    with begin("read line", ws) as client:
        old = pid_by_doctor(ws)
        with (own_copy / "core/version.py").open("a") as version:
            version.write('VERSION = "99"\n')
        assert run("true", cwd=ws).returncode == 0 and pid_by_doctor(ws) != old
        client.communicate("\n", 60)
        assert client.returncode == 0
    await until(lambda: has_ended(old))


async def test_stop_also_ends_a_service_that_has_been_replaced(ws):
    with begin("read line", ws, preexec_fn=lambda: os.nice(1)) as client:
        old = service_pid()
        assert run("true", cwd=ws).returncode == 0 and service_pid() != old
        run_cli("stop", cwd=ws)
        assert has_ended(old) and client.wait(60) == 125
    assert not os.listdir(service_folder())


def test_where_no_service_can_start_the_client_does_the_work(ws, base):
    write_files(base, {"state/handrail/service": "a file where its folder is to go"})
    assert run("echo new > a; echo done; exit 3", cwd=ws).stdout == "done\n" and describe_service() is None
    assert run_cli("undo", cwd=ws).returncode == 0 and not (ws / "a").exists()


def test_clients_in_ever_new_sandboxes_leave_only_a_few_services(ws):
    need("bwrap")
    for _ in range(MOST_SERVICES + 1):
        command = ["bwrap", "--dev-bind", "/", "/", HANDRAIL, "exec", "--sandbox", "off", "--", "true"]
        subprocess.run(command, cwd=ws, check=True)
    assert len(os.listdir(service_folder())) == MOST_SERVICES


def test_a_workspace_that_is_made_anew_is_another_one(ws):
    run("touch a /tmp/old", cwd=ws)
    ws.rename(ws.with_name("old"))
    ws.mkdir()
    assert run("touch b; ls . /tmp", cwd=ws).stdout.split() == [".:", "b", "/tmp:"]


@pytest.mark.parametrize(
    "wrapper", ["ionice -c3", "chrt -i 0", "choom -n 900 --", "setarch -R", "taskset -c 0"]
)
@pytest.mark.parametrize("wrapped_first", [True, False])
def test_a_command_inherits_from_its_own_client_alone(ws, wrapper, wrapped_first):
    need(wrapper.split()[0])
    script = "ionice; chrt -p $$ | cut -d: -f2; nproc; cat /proc/self/{oom_score_adj,personality}"
    for words in sorted([wrapper.split(), []], reverse=wrapped_first):
        bare = subprocess.check_output([*words, "bash", "-c", script])
        assert subprocess.check_output([*words, HANDRAIL, "exec", "-c", script], cwd=ws) == bare


def test_the_service_lifts_the_soft_limits_of_the_client_that_started_it(ws):
    hard = resource.getrlimit(resource.RLIMIT_AS)[1]
    run("true", cwd=ws, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, hard)))
    assert resource.prlimit(service_pid(), resource.RLIMIT_AS) == (hard, hard)


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN])
def test_the_service_is_no_child_of_the_client_that_started_it(ws, handler):
    with begin("read line; exit 3", ws, preexec_fn=lambda: signal.signal(signal.SIGCHLD, handler)) as client:
        assert f"PPid:\t{client.pid}\n" not in Path(f"/proc/{service_pid()}/status").read_text()
        client.communicate("\n", 60)
        assert client.returncode == 3


def test_a_published_port_is_free_once_the_exec_has_ended(ws, base):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    write_files(base, {"config/handrail/config.toml": f"[network]\npublish = [{port}]\n"})
    assert run("echo kept > $TMPDIR/note", cwd=ws).stderr == ""
    socket.create_server(("127.0.0.1", port)).close()
    assert run("cat $TMPDIR/note", cwd=ws).stdout == "kept\n"


def test_a_command_cannot_close_tmp_to_the_next(ws):
    run("chmod 000 $TMPDIR", cwd=ws)
    assert run("mktemp", cwd=ws).returncode == 0


async def test_few_workspaces_keep_a_watcher_and_all_keep_their_tmp(base, own_copy):
    pool = own_copy / "service/pool.py"
    pool.write_text(pool.read_text().replace(f"MOST_IDLE = {MOST_IDLE}", "MOST_IDLE = 1"))
    for name in "abc":
        (base / name).mkdir()
        run(f"touch {name}; echo {name} > $TMPDIR/note", cwd=base / name)
    descriptors = Path(f"/proc/{pid_by_doctor(base / 'a')}/fd")
    await until(lambda: sum("inotify" in os.path.realpath(each) for each in descriptors.iterdir()) == 1)
    assert run("cat $TMPDIR/note; rm a", cwd=base / "a").stdout == "a\n"
    assert run_cli("undo", cwd=base / "a").returncode == 0 and (base / "a/a").exists()
