"""Starting, following and ending commands."""

import os
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.core.decision import Confinement
from handrail.core.errors import Failed, SandboxError
from handrail.core.ports.sandbox import Exit
from handrail.sandbox.launch import PYTHON
from support import need, need_backend, need_landlock, processes_with, unavailable

CONFINING = ["native", "bubblewrap", "landlock"]
every_backend = pytest.mark.parametrize("backend", [*CONFINING, "off"])
confining = pytest.mark.parametrize("backend", CONFINING)


def run_argv(box, *argv, **changes):
    output, theirs = os.pipe()
    process = box.sandbox.spawn(box.launch(*argv, stdio=(theirs,) * 3)._replace(**changes))
    os.close(theirs)
    with open(output) as lines:
        text = lines.read()
    box.closing.callback(process.close)
    return process.wait().code, text


@every_backend
def test_exits_and_signals_are_told_apart(open_box, backend):
    box = open_box(backend)
    assert box.start("exit 143").process.wait() == Exit(143)
    job = box.start("echo up; exec sleep 600")
    assert job.line() == "up" and job.process.alive()
    assert not select.select([job.process], [], [], 0)[0]
    job.process.signal(signal.SIGTERM)
    assert job.process.wait() == Exit(143, signal.SIGTERM) and not job.process.alive()
    assert select.select([job.process], [], [], 0)[0]


def test_what_cannot_start_gets_a_shells_code_and_a_line(open_box, ws):
    box = open_box()
    (ws / "plain").write_text("echo no shebang")
    assert run_argv(box, "no-such-program") == (127, "handrail: no-such-program: command not found\n")
    assert run_argv(box, "./plain") == (126, "handrail: ./plain: Permission denied\n")
    assert "cannot enter /nowhere" in run_argv(box, "true", cwd="/nowhere")[1]
    assert "too long" in run_argv(box, "true", "x" * 3_000_000)[1]
    assert run_argv(box, "echo", "nul\0")[0] == 126
    with pytest.raises(Failed, match="empty"):
        run_argv(box)
    (ws / "plain").chmod(0o755)
    assert run_argv(box, "./plain") == (0, "no shebang\n")


@every_backend
def test_a_command_inherits_only_what_it_is_given(open_box, backend):
    box = open_box(backend)
    assert run_argv(box, "/usr/bin/env", env={"A": "é=\n"}) == (0, "A=é=\n\n")
    assert run_argv(box, "ls", "/proc/self/fd")[1].split() == ["0", "1", "2", "3"]
    assert box.run("yes | head -1; echo ${PIPESTATUS[0]}").text == "y\n141\n"
    assert int(run_argv(box, "grep", "SigBlk", "/proc/self/status")[1].split()[1], 16) == 0


@every_backend
def test_kill_ends_a_whole_tree_and_no_other(open_box, backend):
    box = open_box(backend)
    script = "(env -i setsid bash -c 'ulimit -Sn 99; (sleep 600 & echo up)' &); sleep 600"
    victim, bystander = box.start(script), box.start(script)
    assert victim.line() == bystander.line() == "up"
    victim.process.kill()
    assert victim.process.wait() == Exit(137, signal.SIGKILL)
    assert victim.ended() and not victim.process.alive()
    assert bystander.process.alive() and not select.select([bystander.talk], [], [], 0)[0]


@confining
def test_a_process_cannot_leave_its_tree(open_box, backend):
    job = open_box(backend).start("ulimit -Sx 5 2>/dev/null; setsid sleep 600 & echo up")
    assert job.line() == "up" and job.process.wait().left_running
    job.process.kill()
    assert job.ended()


def test_kill_outruns_a_process_that_keeps_forking(open_box):
    job = open_box().start("hop() { sleep 0.001; hop & }; hop; echo up")
    assert job.line() == "up" and job.process.wait().left_running
    job.process.kill()
    assert job.ended()


@every_backend
def test_leftovers_are_followed_until_they_end(open_box, backend, wait_for):
    box = open_box(backend)
    job = box.start("setsid head -c1 <&0 &")
    assert job.process.wait() == Exit(0, left_running=True) and job.process.alive()
    assert box.start("true").process.wait() == Exit(0)
    job.talk.send(b"!")
    wait_for(lambda: not job.process.alive())


@confining
def test_a_command_can_end_an_earlier_job_but_not_the_supervisor(open_box, backend):
    box = open_box(backend)
    job = box.start("echo $$; exec sleep 600")
    assert box.run(f"kill {job.line()}").code == 0
    assert job.process.wait().signal == signal.SIGTERM
    # Signal 0 is judged like any other, and harms no one if the guard should fail.
    attempts = ["kill -0 $PPID", "kill -0 -1", "readlink /proc/$PPID/fd/3", "head -c1 /proc/$PPID/environ"]
    assert [attempt for attempt in attempts if box.run(attempt).code == 0] == []
    assert box.run("prlimit --pid $PPID --core=0:").code != 0
    assert box.run("ls /proc/1/root/").code != 0 and box.sandbox.alive()


@pytest.mark.parametrize("profile", [{"read_only": True}, {"widen": {"all_hosts": True}}])
def test_a_command_can_end_another_profiles_job_but_not_its_spawner(open_box, profile):
    if not os.path.exists("/proc/sys/kernel/ns_last_pid"):
        unavailable("a kernel with CONFIG_CHECKPOINT_RESTORE")
    box = open_box()
    job = box.start("echo $$ $PPID; exec sleep 600", **profile)
    pid, spawner = job.line().split()
    attempts = [
        f"kill -0 {spawner}",
        f"kill -0 -{spawner}",
        "kill -0 1",
        f"prlimit --pid {spawner} --core=0:",
    ]
    assert [attempt for attempt in attempts if box.run(attempt).code == 0] == []
    assert box.run(f"kill {pid}").code == 0
    assert job.process.wait().signal == signal.SIGTERM


@confining
def test_a_read_only_command_cannot_signal_a_job_that_writes(open_box, backend):
    need_landlock(6)
    box = open_box(backend)
    job = box.start("echo $$; exec sleep 600")
    assert "not permitted" in box.run(f"kill -0 {job.line()}", read_only=True).text


def test_a_server_can_take_a_low_port(open_box):
    assert open_box().python("import socket; socket.create_server(('127.0.0.1', 80))").code == 0


def test_debuggers_work_on_their_own_children(open_box):
    need("gdb", "strace")
    box = open_box()
    assert "exit_group(0)" in box.run("strace -f -e trace=exit_group true").text
    assert "exited normally" in box.run("gdb -nx -batch -ex starti -ex continue /bin/true").text


@every_backend
def test_closing_ends_everything(open_box, backend, marker, wait_for):
    before = len(os.listdir("/proc/self/fd"))
    box = open_box(backend)
    job = box.start(f"setsid sleep {marker} & sleep {marker}")
    wait_for(lambda: len(processes_with(f"sleep\0{marker}")) == 2)
    box.sandbox.close()
    assert not processes_with(marker) and not box.sandbox.alive()
    job.close()
    assert len(os.listdir("/proc/self/fd")) <= before
    with pytest.raises(SandboxError):
        run_argv(box, "true")


def parent_of(pid):
    with open(f"/proc/{pid}/stat") as status:
        return int(status.read().rpartition(")")[2].split()[1])


@every_backend
@pytest.mark.parametrize("generations", [1, 2], ids=["spawner", "above it"])
def test_a_killed_supervisor_gives_an_error_and_leaves_nothing(
    open_box, backend, generations, marker, wait_for
):
    box = open_box(backend)
    job = box.start(f"exec sleep {marker}")
    wait_for(lambda: processes_with(f"sleep\0{marker}"))
    [pid] = processes_with(marker)
    for _ in range(generations):
        pid = parent_of(pid)
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(SandboxError, match="has ended"):
        job.process.wait()
    assert not box.sandbox.alive() and not job.process.alive()
    wait_for(lambda: not processes_with(marker))
    box.sandbox.close()
    assert not os.path.islink(box.sandbox.backend.tmpdir)


@every_backend
def test_a_killed_owner_leaves_nothing(open_box, backend, marker, wait_for):
    box = open_box(backend)
    box.sandbox.close()
    launch = box.launch("bash", "-c", f"setsid sleep {marker} & sleep {marker}", stdio=(0, 1, 2))
    # The fork holds copies of all the owner's sockets, and outlives it until its input closes.
    owner_code = f"""
import os
from handrail.core.ports.sandbox import *
from handrail.sandbox.start import start_sandbox
sandbox = start_sandbox({backend!r}, {box.spec!r})
process = sandbox.spawn({launch!r})
os.fork()
os.write(1, b"!")
os.read(0, 1)
"""
    (script := box.tmp / "owner.py").write_text(owner_code)
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.read(2)
        wait_for(lambda: len(processes_with(f"sleep\0{marker}")) == 2)
        ended = f"{box.spec.scratch}/ended"
        assert not os.path.exists(ended)
        owner.kill()
        wait_for(lambda: not processes_with(marker) and (backend == "off" or os.path.exists(ended)))


def test_it_outlives_the_thread_that_started_it(open_box):
    need_backend()
    boxes = []
    starter = threading.Thread(target=lambda: boxes.append(open_box()))
    starter.start()
    starter.join()
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda n: boxes[0].run(f"echo {n}; exit {n}", read_only=n % 2 == 0), range(40))
        assert list(results) == [(n, f"{n}\n") for n in range(40)]


@confining
@pytest.mark.parametrize(("named", "read_only"), [(True, False), (True, True), (False, False)])
def test_a_terminal_becomes_the_controlling_one(open_box, backend, named, read_only):
    box = open_box(backend)
    master, slave = box.sandbox.open_terminal() if named else os.openpty()
    script = f"{'tty > /dev/null &&' * named} echo one > /dev/tty && echo two > /dev/stdout"
    launch = box.launch("bash", "-c", f"{script} && exec sleep 600", stdio=(slave,) * 3)
    process = box.sandbox.spawn(launch._replace(terminal=True, confinement=Confinement(read_only)))
    os.close(slave)
    with open(master, "r+b", buffering=0) as screen:
        assert screen.readline() + screen.readline() == b"one\r\ntwo\r\n"
        screen.write(b"\x03")
        assert process.wait().signal == signal.SIGINT
    process.close()


@confining
def test_the_hosts_files_can_be_reopened_only_as_they_were_handed_in(open_box, backend, outside):
    box = open_box(backend)
    with open(outside / "private.txt") as source, open(outside / "log", "a") as log:
        stdio = (source.fileno(), log.fileno(), log.fileno())
        script = "cat /dev/stdin >> /dev/stdout; echo changed > /dev/fd/0"
        assert run_argv(box, "bash", "-c", script, stdio=stdio)[0] == 1
    assert (outside / "log").read_text().startswith("not for the agent\nbash")
    assert (outside / "private.txt").read_text() == "not for the agent\n"
    assert run_argv(box, "bash", "-c", "echo piped > /dev/stderr") == (0, "piped\n")


def test_the_hosts_null_device_is_not_handed_on(open_box):
    with open(os.devnull) as null:
        stdio = (null.fileno(),) * 3
        code = "import os; raise SystemExit(7 if os.fstatvfs(0).f_flag & os.ST_RDONLY else 0)"
        assert run_argv(open_box(), PYTHON, "-I", "-S", "-c", code, stdio=stdio)[0] == 7


def test_processes_and_memory_are_capped(open_box):
    box = open_box(max_processes=20, max_memory=200 << 20)
    assert "MemoryError" in box.python("bytearray(300 << 20)").text
    if any("not capped" in gap for gap in box.sandbox.backend.unenforced):
        pytest.skip("this kernel cannot cap root's processes")
    threads = "import _thread as t, time\nt.stack_size(1 << 16)\n"
    threads += "for _ in range(400): t.start_new_thread(time.sleep, (600,))"
    assert "can't start new thread" in box.python(threads).text
    assert box.run("true").code == 0
