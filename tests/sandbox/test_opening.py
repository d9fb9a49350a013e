"""Files that the listener opens for a command behave as if the command had opened them."""

import subprocess

import pytest

from handrail.sandbox.launch import PYTHON
from support import write_files


@pytest.fixture
def listened(open_box, ws):
    write_files(ws, {".env": "S"})
    box = open_box("landlock", masks={"hidden": [ws / ".env"]})
    assert box.run("mkfifo fifo").code == 0
    return box


SCRIPTS = {
    "cat fifo & echo a > fifo; wait; echo b > fifo & cat fifo": "a b",
    "exec 3<> fifo; echo a >&3; head -n1 fifo": "a",
    "timeout 0.1 cat fifo; echo $?; timeout 0.1 tee fifo < /dev/null; echo $?": "124 124",
    "echo a | cat /dev/stdin; cat /dev/stdin <<< b; (echo c > /dev/stdout) | cat": "a b c",
    "TMPDIR=~; seq 20000 > f; cat /dev/stdin <<< $(< f) | tail -n1; tail -n1 /dev/stdin < f": "20000 20000",
    "paste <(echo a) <(echo b); echo c > >(cat); wait $!": "a b c",
    "umask 027; echo > u; mkdir d; mkfifo p; umask 0; echo > v; stat -c %a u d p v": "640 750 640 666",
    "true < /proc/self/ns/net && cmp /proc/self/exe /usr/bin/cmp && cat /proc/self/comm": "cat",
    "exec 3> gone; rm gone; echo a > /dev/fd/3; cat /dev/fd/3": "a",
    "printf '#!/bin/sh\\necho a' > run; chmod +x run; ./run": "a",
}


def test_fifos_streams_and_the_umask_work(listened):
    assert {script: " ".join(listened.run(script).text.split()) for script in SCRIPTS} == SCRIPTS


def test_the_terminal_is_the_callers_own(listened):
    code = """
import os, pty
pid, terminal = pty.fork()
if not pid:
    os.execlp('bash', 'bash', '-c', 'read word < /dev/tty; echo got $word > /dev/tty')
os.write(terminal, b'this\\n')
seen = b''
while b'got this' not in seen: seen += os.read(terminal, 99)
"""
    assert listened.python(code) == (0, "")
    assert "No such device" in listened.run("setsid -w cat /dev/tty").text


@pytest.mark.parametrize("threads", [0, 1])
def test_a_signal_ends_the_wait_for_a_fifo(listened, threads):
    code = f"""
import signal, threading
for _ in range({threads}): threading.Thread(target=threading.Event().wait, daemon=True).start()
signal.signal(signal.SIGALRM, signal.default_int_handler)
for mode in 'rw':
    try: signal.setitimer(signal.ITIMER_REAL, 0.1); open('fifo', mode)
    except KeyboardInterrupt: print(mode)
"""
    assert listened.python(code) == (0, "r\nw\n")


def test_a_killed_waiter_leaves_no_end_open(listened):
    code = """
import errno, os, time
if not (waiter := os.fork()): open('fifo')
time.sleep(0.3)
os.kill(waiter, 9); os.wait()
try: os.open('fifo', os.O_WRONLY | os.O_NONBLOCK)
except OSError as error: print(errno.errorcode[error.errno])
"""
    assert listened.python(code) == (0, "ENXIO\n")


ODD_CALLS = """
import errno
from os import *
mkdir('d'); close(open('f', O_CREAT))
for name, aim in dict(folder='d', dangling='none', loop='loop', slashed='f/').items(): symlink(aim, name)
names = 'f', 'd', 'new', 'folder', 'dangling', 'loop', 'slashed'
paths = [name + end for name in names for end in ('/', '/.')]
calls = [f'open(P, {flags})' for flags in (0, O_WRONLY, O_NOFOLLOW, O_CREAT, O_CREAT | O_EXCL)]
calls += ['chmod(P, 0o700)', 'truncate(P, 0)', 'link(P, "x")', 'link("f", P)', 'symlink("f", P)']
for call in calls + ['mkdir(P)', 'rmdir(P)', 'unlink(P)']:
    for P in ['slashed', 'loop', 'n' * 300, *paths]:
        try: eval(call); print(call, P[:20])
        except OSError as error: print(call, P[:20], errno.errorcode[error.errno])
"""


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_odd_paths_give_the_kernels_own_errors(open_box, backend, ws, outside):
    write_files(ws, {".env": "S"})
    bare = subprocess.check_output([PYTHON, "-I", "-S", "-c", ODD_CALLS], cwd=outside, text=True)
    ran = open_box(backend, masks={"hidden": [ws / ".env"]}).python(ODD_CALLS)
    assert set(ran.text.splitlines()) ^ set(bare.splitlines()) == set()
