"""Files that the listener opens for a command behave as if the command had opened them."""

import subprocess

import pytest

from handrail.sandbox.launch import PYTHON
from support import need_landlock, write_files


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


CALLS_ACROSS_PLACES = """
import errno, os, shutil, tempfile, time
tops = {place: tempfile.mkdtemp(dir=place) for place in ('.', '/tmp', os.environ['HOME'], '/dev/shm')}
def furnish(top):
    shutil.rmtree(top, ignore_errors=True); os.makedirs(f'{top}/folder')
    open(f'{top}/file', 'w').close(); os.symlink('file', f'{top}/link'); time.sleep(0.004)
def attempt(call, *paths):
    time.sleep(0.001)  # In a burst the listener would leave it to the kernel.
    real = [os.path.join(tops.get(place, place), name) for place, name in paths]
    try: eval(call, dict(zip('AB', real), os=os))
    except OSError as error: return print(call, *paths, errno.errorcode[error.errno])
    print(call, *paths)
    for place, _ in paths: furnish(tops[place])
def everywhere(*names): return [(place, name) for place in tops for name in names]
for top in tops.values(): furnish(top)
fixed = [('../outside', 'file'), ('../outside', 'new'), (os.environ['HOME'], '../kept')]
for call in 'open(A, "w")', 'open(A, "x")', 'os.mkdir(A)', 'os.mkfifo(A)', 'os.symlink("a", A)':
    for path in everywhere('file', 'folder', 'link', 'new', 'none/new', 'folder/.', 'file/') + fixed:
        attempt(call, path)
for source in everywhere('file', 'folder', 'folder/.', 'none') + fixed:
    for target in everywhere('new', 'folder') + fixed: attempt('os.rename(A, B)', source, target)
"""


@pytest.mark.parametrize("backend", ["native", "bubblewrap"])
def test_calls_across_the_sandboxs_places_end_as_the_kernels_do(open_box, backend, base, outside):
    kept = base / "own/home/kept"
    write_files(base, {"own/home/kept": "mine", "outside/file": "mine", "opened/file": ""})
    box = open_box(backend, readable=[outside], masks={"read_only": [kept]})
    # Under an escalation the listener makes no call itself.
    by_kernel = box.python(CALLS_ACROSS_PLACES, widen={"write": [base / "opened"]})
    assert by_kernel.code == 0 and "os.rename(A, B) ('/tmp', 'file') ('.', 'new') EXDEV" in by_kernel.text
    assert box.python(CALLS_ACROSS_PLACES).text.splitlines() == by_kernel.text.splitlines()
    assert kept.read_text() == (outside / "file").read_text() == "mine"


@pytest.mark.parametrize("backend", ["native", "bubblewrap"])
def test_a_mount_point_stays_by_either_path_to_the_private_tmp(open_box, backend, base):
    kept = base / "own/tmp/kept"
    write_files(base, {"own/tmp/kept": "mine"})
    box = open_box(backend, masks={"read_only": [kept]})
    ran = box.run(
        f"for at in /tmp {box.tmp}; do echo > $at/new; mv $at/new $at/kept; mv $at/kept $at/b; done"
    )
    assert ran.text.count("busy") == 4 and kept.read_text() == "mine"


LIKE_THE_KERNEL = {
    "a closed folder on the way": """
os.makedirs('a/b'); os.chmod('a', 0)
attempt(open, 'a/b/c', 'w'); attempt(os.mkdir, 'a/b/d'); os.chmod('a', 0o700)
expected = ['EACCES', 'EACCES']
""",
    "the limits of openat2": """
def openat2(path, resolve):
    how = struct.pack('QQQ', os.O_CREAT | os.O_WRONLY, 0o600, resolve)
    if libc.syscall(437, folder, path, how, len(how)) < 0: raise OSError(ctypes.get_errno(), '')
os.mkdir('a'); os.symlink('b', 'a/link'); folder = os.open('a', 0)
attempt(openat2, b'../out', 8); attempt(openat2, b'link', 4); attempt(openat2, b'link', 8)
expected = ['EXDEV', 'ELOOP', 'done']
""",
    "the command's own Landlock rules": """
no_new_files = struct.pack('Q', 1 << 8)
assert not libc.syscall(446, libc.syscall(444, no_new_files, len(no_new_files), 0), 0)
attempt(open, 'new', 'w')
expected = ['EACCES']
""",
    "a lease whose holder writes before it lets go": """
open('leased', 'w').close(); held = os.open('leased', 0)
def let_go(*_): open('saved', 'w').close(); os.close(held)
signal.signal(signal.SIGIO, let_go); fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_RDLCK)
attempt(lambda: subprocess.run('echo > leased', shell=True, check=True, timeout=20))
expected = ['done']
""",
}
AROUND_THOSE = """
import ctypes, errno, fcntl, os, signal, struct, subprocess
libc, got = ctypes.CDLL(None, use_errno=True), []
def attempt(call, *arguments):
    try: call(*arguments); got.append('done')
    except OSError as error: got.append(errno.errorcode[error.errno])
os.chdir(os.path.expanduser('{place}'))
{case}
assert got == expected, got
"""


@pytest.mark.parametrize("case", LIKE_THE_KERNEL)
@pytest.mark.parametrize("place", [".", "~"])
def test_a_creating_call_meets_what_the_kernels_would(open_box, place, case):
    need_landlock(1)
    assert open_box().python(AROUND_THOSE.format(place=place, case=LIKE_THE_KERNEL[case])) == (0, "")


@pytest.mark.parametrize("place", [".", "/tmp"])
def test_a_killed_writer_does_not_meet_the_next_reader(open_box, place):
    script = f"cd {place}; mkfifo p; timeout 0.6 sh -c 'echo a > p'; (sleep 0.2; echo b > p) & cat p"
    assert open_box().run(script) == (0, "b\n")
