"""Every way to change a file is saved first, and so can be undone."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from handrail import Toolbox
from handrail.sandbox.launch import PYTHON
from handrail.sandbox.supervisor import kernel
from handrail.sandbox.supervisor.landlock import abi_version
from handrail.sandbox.supervisor.listener.calls import CALLS
from handrail.sandbox.supervisor.saved.records import SMALL_BYTES
from support import bash, need_backend, processes_with, snapshot, until, write_files

NUMBERS = kernel.call_numbers(kernel.MACHINE)
LARGE = b"large\n" * SMALL_BYTES
PRELUDE = f"""
import ctypes, errno, mmap, os, socket, struct, threading
from os import O_CREAT, O_PATH, O_RDWR, O_TMPFILE, O_TRUNC, O_WRONLY
libc, CWD, TMP = ctypes.CDLL(None, use_errno=True), -100, os.environ['TMPDIR']
def raw(name, *values):
    values = [each.encode() if isinstance(each, str) else each for each in values]
    values = [each if isinstance(each, bytes) else ctypes.c_long(each) for each in values]
    if (result := libc.syscall({NUMBERS}[name], *values)) < 0: raise OSError(ctypes.get_errno(), name)
    return result
def fd(path, flags=0): return os.open(path, flags)
def held(path, flags=O_PATH): return f'/proc/self/fd/{{fd(path, flags)}}'
def put(path):
    with open(path, 'r+') as file: file.write('changed')
def error_of(code):
    try: exec(code, globals())
    except OSError as error: return errno.errorcode[error.errno]
"""

# Each runs in a folder of its own, which `fill` has filled.
RAW = {
    "open": "'d/f', O_TRUNC",
    "creat": "'d/f', 0o600",
    "openat": "fd('d'), 'f', O_WRONLY | O_TRUNC",
    "openat2": "fd('d'), '/f', struct.pack('3Q', O_WRONLY | O_TRUNC, 0, 0x10), 24",
    "truncate": "'large', 1",
    "unlink": "'large'",
    "rmdir": "'empty'",
    "unlinkat": "fd('d'), 'f', 0",
    "mkdir": "'new', 0o700",
    "mkdirat": "fd('d'), 'new', 0o700",
    "mknod": "'new', 0o100600, 0",
    "mknodat": "fd('d'), 'new', 0o100600, 0",
    "symlink": "'d', 'new'",
    "symlinkat": "'f', fd('d'), 'new'",
    "link": "'d/f', 'new'",
    "linkat": "CWD, 'link', fd('d'), 'new', 0x400",
    "rename": "'d/f', 'large'",
    "renameat": "CWD, 'large', fd('d'), 'f'",
    "renameat2": "CWD, 'd', CWD, 'large', 2",
    "chmod": "'link', 0o600",
    "fchmod": "fd('d'), 0o700",
    "fchmodat": "fd('d'), 'f', 0o600",
    "fchmodat2": "fd('d/f', O_PATH), '', 0o600, 0x1000",
    # Without capabilities no owner can be changed, but any attempt clears the set-user-ID bit.
    "chown": "'program', -1, -1",
    "lchown": "'program', -1, -1",
    "fchown": "fd('program'), -1, -1",
    "fchownat": "fd('d'), '../program', -1, -1, 0",
    "setxattr": "'link', 'user.a', 'new', 3, 0",
    "lsetxattr": "'d', 'user.b', 'new', 3, 0",
    "fsetxattr": "fd('d/f'), 'user.b', 'new', 3, 0",
    "removexattr": "'link', 'user.a'",
    "lremovexattr": "'d/f', 'user.a'",
    "fremovexattr": "fd('d/f'), 'user.a'",
}
ROUTES = {
    "bind": "socket.socket(socket.AF_UNIX).bind('new')",
    "link": "put('link')",
    "absolute link": "put('absolute')",
    "dangling link": "open('dangling', 'w')",
    "link from tmp": "os.symlink(os.path.abspath('d/f'), TMP + '/f'); put(TMP + '/f')",
    "folder link from tmp": "os.symlink(os.path.abspath('d'), TMP + '/d'); os.unlink(TMP + '/d/f')",
    "dots from tmp": "here = os.getcwd(); os.chdir(TMP); put('../' * 30 + here + '/d/f')",
    "held file": "put(held('d/f'))",
    "held folder": "os.unlink(held('d') + '/f')",
    "held mode": "os.chmod(held('d/f'), 0o600)",
    "dev fd": "put(f'/dev/fd/{fd(\"large\")}')",
    "working folder": "put('/proc/self/cwd/d/f')",
    "root": "put(f'/proc/{os.getpid()}/root{os.getcwd()}/d/f')",
    "mmap": "mmap.mmap(fd('large', O_RDWR), 0)[:3] = b'new'",
    "other name": "os.link('large', 'new'); put('new'); os.unlink('new')",
    "exchanged": "raw('renameat2', CWD, 'd/f', CWD, 'large', 2); put('large'); put('d/f')",
    "moved folder": "os.rename('d', 'empty'); put('empty/f')",
    "tmpfile": "file = fd('d', O_TMPFILE | O_RDWR)\n"
    "raw('linkat', CWD, f'/proc/self/fd/{file}', CWD, 'new', 0x400)\n"
    "os.write(file, b'new'); os.fchmod(file, 0o600); os.rename('new', 'large')",
    "thread": "thread = threading.Thread(target=put, args=['d/f']); thread.start(); thread.join()",
    "daemon": "done, told = os.pipe()\nif not os.fork():\n"
    " os.setsid(); os.fork() or put('d/f'); os._exit(0)\n"
    "os.close(told); os.read(done, 1)",
    "not dumpable": "raw('prctl', 4, 0); put('d/f')",
    "not utf-8": "put(b'\\xff\\n'); os.rename(b'\\xff\\n', b'd/\\xfe')",
    # A removed file is kept by a link, and the command still holds it.
    "kept, reopened": "old = held('large', 0); os.unlink('large'); put(old)",
    "kept, truncated": "old = held('large', 0); os.rename('d/f', 'large'); os.truncate(old, 0)",
    "kept, closed": "old = fd('large'); os.unlink('large'); os.fchmod(old, 0)",
    "kept, linked": "old = held('large', 0); os.unlink('large')\n"
    "assert error_of(\"raw('linkat', CWD, old, CWD, 'new', 0x400)\") == 'ENOENT'",
    "kept, open": "old = fd('large', O_RDWR); os.unlink('large'); os.write(old, b'new')",
    "kept, still there": "error_of(\"os.unlink('large/')\")\n"
    "error_of(\"os.rename('d', 'large')\"); put('large')",
}


@pytest.fixture(params=["native", "bubblewrap", "landlock"])
def backend(request):
    need_backend(request.param)
    return request.param


@pytest.fixture
async def box(ws, backend):
    write_files(ws, {".env": "KEY=made-up"})
    async with Toolbox(ws, mode="bypass", sandbox=backend) as box:
        yield box


def fill(folder):
    write_files(folder, {"d/f": "small", "large": LARGE, "program": "", os.fsdecode(b"\xff\n"): "odd"})
    (folder / "empty").mkdir()
    (folder / "program").chmod(0o4755)
    os.setxattr(folder / "d/f", "user.a", b"old")
    for name, aim in {"link": "d/f", "absolute": folder / "d/f", "dangling": "d/new"}.items():
        (folder / name).symlink_to(aim)


def state_of(folder):
    def attributes(path):
        names = os.listxattr(path, follow_symlinks=False)
        return {name: os.getxattr(path, name) for name in names if name.startswith("user.")}

    return {
        name: (mode, hash(held), attributes(folder / name)) for name, (mode, held) in snapshot(folder).items()
    }


async def python(box, code, **options):
    result = await bash(box, f"{PYTHON} -I -S - <<'END'\n{PRELUDE}\n{code}\nEND", **options)
    assert result.status == "ok" and not result.data.get("exit_code"), result.text
    return result


async def test_every_call_and_route_is_undone(box, backend, ws):
    nothing_to_undo = ("set_times", "give_up_rights")
    assert {*RAW, "bind"} == {name for name, (method, _) in CALLS.items() if method not in nothing_to_undo}
    cases = {f"raw {name}": f"raw({name!r}, {values})" for name, values in RAW.items() if name in NUMBERS}
    cases |= ROUTES
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 6):
        del cases["raw fchmodat2"]
    if backend == "landlock":
        del cases["raw openat2"]
        if abi_version() < 9:
            del cases["bind"]
    for name in cases:
        fill(ws / name)
    before = {name: state_of(ws / name) for name in cases}
    code = f"""
top = os.getcwd()
for name, code in {cases}.items():
    os.chdir(top + '/' + name)
    if error := error_of(code): print('failed:', name, error)
"""
    ran = await python(box, code)
    assert "failed:" not in ran.text, ran.text
    assert [name for name in cases if state_of(ws / name) == before[name]] == []
    undone = await box.undo()
    assert undone.status == "ok", undone.text
    assert {name: state_of(ws / name) for name in cases} == before


async def test_a_path_longer_than_the_kernels_limit_is_undone(box, ws):
    def descend(make=False):
        folder = os.open(ws, os.O_RDONLY)
        for _ in range(22):
            if make:
                os.mkdir("d" * 200, dir_fd=folder)
            above, folder = folder, os.open("d" * 200, os.O_RDONLY, dir_fd=folder)
            os.close(above)
        return folder

    folder = descend(make=True)
    deep = Path(f"/proc/self/fd/{folder}")
    write_files(deep, dict.fromkeys(["written", "removed", "moved", "closed"], "old"))
    before = snapshot(deep)
    code = """
for _ in range(22): os.chdir('d' * 200)
put('written'); os.unlink('removed'); os.rename('moved', 'new'); os.chmod('closed', 0o600); os.mkdir('made')
os.fchmod(fd('written', O_WRONLY), 0o600)
"""
    await python(box, code)
    assert snapshot(deep) != before
    undone = await box.undo()
    assert undone.status == "ok" and snapshot(deep) == before, undone.text
    os.close(folder)


async def test_a_job_cannot_alter_a_file_that_another_call_had_kept(box, ws):
    write_files(ws, {"large": LARGE})
    before = state_of(ws)
    attempts = ["put(old)", "os.truncate(old, 0)", "os.chmod(old, 0)", "os.setxattr(old, 'user.a', b'')"]
    attempts += ["raw('linkat', CWD, old, CWD, 'new', 0x400); put('new'); os.unlink('new')"]
    code = f"""
import time
old = held('large', 0); open(TMP + '/holding', 'w')
while os.path.exists('large'): time.sleep(0.01)
for attempt in {attempts}: error_of(attempt)
open(TMP + '/done', 'w')
"""
    await python(box, code, background=True)
    wait = "until test -e $TMPDIR/{}; do sleep 0.01; done"
    removed = await bash(box, f"{wait.format('holding')}; rm large; {wait.format('done')}")
    undone = await box.undo(removed.data["step"])
    assert undone.status == "ok" and state_of(ws) == before, undone.text


async def test_what_the_listener_does_not_follow_is_refused(box, backend, ws):
    write_files(ws, {"f": ""})
    ioctls = [0x40086602, 0x401C5820, 0x40806685, 0x800C6613, 0x5000940E]
    cases = {f"raw('ioctl', fd('f'), {request}, bytes(4096))": "ENOTSUP" for request in ioctls}
    absent = ["setxattrat", "removexattrat", "file_setattr", "io_uring_setup"]
    absent += ["openat2"] * (backend == "landlock")
    cases |= {f"raw({name!r}, -1, 0, 0, 0, 0, 0)": "ENOSYS" for name in absent}
    cases["raw('seccomp', 1, 8, 0)"] = "EBUSY"
    # Those that exist would complain of their arguments.
    code = f"assert (found := {{code: error_of(code) for code in {list(cases)}}}) == {cases}, found\n"
    code += f"for number in range({kernel.FIRST_UNKNOWN_CALL}, 480):\n"
    code += "    assert libc.syscall(number, -1, -1, -1, -1, -1) < 0 and ctypes.get_errno() == errno.ENOSYS"
    await python(box, code)


def listener_of(marker):
    """The parent of the spawner of the command that has this in its command line."""

    def parent_of(pid):
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])

    def name_of(pid):
        return Path(f"/proc/{pid}/comm").read_text().strip()

    (pid,) = processes_with(marker)
    pid = parent_of(parent_of(pid))
    while name_of(pid) == "bwrap":
        pid = parent_of(pid)
    line = [pid]
    while line[-1] != os.getpid():
        line.append(parent_of(line[-1]))  # Raises unless this test started it.
    assert pid != os.getpid()
    return pid


async def test_when_the_listener_is_killed_commands_stop_and_nothing_changes_unsaved(box, ws, nap):
    write_files(ws, {f"f{number}": "old" for number in range(3)})
    before = snapshot(ws)
    marker = nap.split()[1]
    script = f"echo new > f0; until test -e go; do :; done; echo new > f1; rm f2; : {marker}"
    call = asyncio.ensure_future(bash(box, script))
    await until(lambda: (ws / "f0").read_text() == "new\n")
    os.kill(listener_of(marker), signal.SIGKILL)
    (ws / "go").touch()
    await call
    await until(lambda: not processes_with(marker))
    (ws / "go").unlink()
    assert (ws / "f1").read_text() == (ws / "f2").read_text() == "old"
    assert (await box.undo()).status == "ok" and snapshot(ws) == before
    assert (await bash(box, "rm f1")).status == "ok" and not (ws / "f1").exists()


UNDER_A_LISTENER = """
import asyncio, os, sys
from handrail import Toolbox
from handrail.core.ports.sandbox import SandboxSpec
from handrail.sandbox.start import start_sandbox
from handrail.sandbox.supervisor import kernel, seccomp

async def main(backend, ws, own):
    kernel.prctl(kernel.SET_NO_NEW_PRIVS, 1)
    seccomp.listen([])
    folders = (f"{own}/{name}" for name in ("tmp", "home", "outputs", "scratch"))
    sandbox = start_sandbox(backend, SandboxSpec(ws, ("/usr", "/etc"), (ws,), *folders))
    assert not sandbox.backend.listens
    if backend == "landlock":
        assert not sandbox.backend.hides_files and "seccomp" in sandbox.backend.unenforced[0]
    sandbox.close()
    async with Toolbox(ws, mode="bypass", sandbox=backend) as box:
        await box.call("bash", {"command": "echo new > a; rm b"})
        assert os.listdir(ws) == ["a"]
        assert (await box.undo()).status == "ok"

asyncio.run(main(*sys.argv[1:]))
"""


def test_where_another_supervisor_listens_the_scan_records(backend, base, ws):
    write_files(ws, {"a": "old", "b": "old"})
    before = snapshot(ws)
    command = [sys.executable, "-c", UNDER_A_LISTENER, backend, ws, base / "own"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stderr
    assert snapshot(ws) == before
