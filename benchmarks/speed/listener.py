"""What stopping system calls costs: on `native`, and on `landlock` with a file to hide."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from benchmarks.speed import peers
from benchmarks.speed.cases import calling, make_tree
from benchmarks.speed.timing import Row, compare, process
from handrail import Toolbox

NPM_FLAGS = "--cache .npm --no-audit --no-fund --ignore-scripts"
# Each has its script, its rounds, and its limit on `native`.
WORK = {
    "compile eight files": (
        "for n in {1..8}; do echo '#include <math.h>' | cc -xc -c - -o $n.o; done; rm ?.o",
        40,
        1.15,
    ),
    "make -j, 64 files": (f"make -s -j{os.cpu_count()} -C c && rm c/*.o", 5, 1.15),
    "unpack and remove 1,000 files": ("mkdir out && tar -C out -xf tree.tar && rm -r out", 9, 4.5),
    "npm ci": (f"rm -rf node_modules && npm ci --offline {NPM_FLAGS}", 3, None),
    "rewrite 1,000 files": ('for file in package?/*/*; do echo "# $RANDOM" >> $file; done', 9, None),
    "start Python": (f"{sys.executable} -c ''", 9, None),
    "grep -r in 1,000 files": ("grep -rc marker package? > /dev/null", 9, None),
}
BESIDE_A_COPY = """
import os, threading, time
copying = threading.Thread(target=lambda: open("large", "r+b").close())
started, longest = time.perf_counter(), 0
copying.start()
while copying.is_alive():
    before = time.perf_counter()
    open("small.txt", "a").close()
    longest = max(longest, time.perf_counter() - before)
print(time.perf_counter() - started, longest)
"""
CALLS = 10_000
UNDER_A_TIMER = f"""
import ctypes, errno, os, signal
libc = ctypes.CDLL(None, use_errno=True)
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
failed = 0
for _ in range({CALLS}):
    if (file := libc.open(b"small.txt", os.O_WRONLY)) >= 0:
        os.close(file)
    failed += file < 0 and ctypes.get_errno() == errno.EINTR
signal.setitimer(signal.ITIMER_REAL, 0)
print(failed)
"""


def make_project(root):
    """npm's cache is filled here, from your registry, with the programs that the tests use."""
    make_tree(root, 1000)
    subprocess.run("tar cf tree.tar package?", shell=True, cwd=root, check=True)
    (root / ".env").write_text("KEY=1\n")
    (root / "timer.py").write_text(UNDER_A_TIMER)
    (root / "beside.py").write_text(BESIDE_A_COPY)
    (root / "c").mkdir()
    (root / "c/Makefile").write_text("CFLAGS = -O2\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    for number in range(64):
        (root / f"c/{number}.c").write_text("#include <math.h>\ndouble f(double x) { return sin(x) * x; }\n")
    shutil.copy(Path(__file__).parents[2] / "tests/node/package.json", root)
    filling = f"npm install {NPM_FLAGS} --no-omit-lockfile-registry-resolved && rm -r node_modules"
    subprocess.run(filling, shell=True, cwd=root, check=True, capture_output=True)


@contextmanager
def _copies(project):
    """One for the sandbox, and one for the bare command."""
    folders = [shutil.copytree(project, project.with_name(name)) for name in ("inside", "outside")]
    os.sync()
    yield folders
    for folder in folders:
        shutil.rmtree(folder)


async def stopped_calls(project, backend):
    with _copies(project) as (inside, outside):
        (inside / "large").write_bytes(os.urandom(1024 * 1024) * 500)
        async with Toolbox(inside, mode="bypass", sandbox=backend) as box:
            for name, (script, rounds, most) in WORK.items():
                ours = calling(box, "bash", {"command": script})
                bare = process("bash", "-c", script, cwd=outside)
                yield await compare(name, ours, bare, rounds, most if backend == "native" else None)
            result = await box.call("bash", {"command": f"{sys.executable} beside.py"})
            copy, wait = map(float, result.text.split()[:2])
            yield Row("saving a file of 500 MB", copy)
            yield Row("the longest other write meanwhile", wait)
            result = await box.call("bash", {"command": f"{sys.executable} timer.py"})
            yield Row(f"EINTR in {CALLS:,} opens, at 1 kHz: {int(result.text)}", None)


async def in_sandlock(project):
    with _copies(project) as (inside, outside):
        for name, (script, rounds, _) in WORK.items():
            if theirs := peers.sandlock_running(script, inside):
                yield await compare(name, theirs, process("bash", "-c", script, cwd=outside), rounds)
