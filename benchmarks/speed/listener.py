"""What stopping system calls costs: on `native`, and on `landlock` with a file to hide."""

import shutil
import subprocess
import sys

from benchmarks.speed.cases import calling, make_tree
from benchmarks.speed.timing import Row, compare, process
from handrail import Toolbox

SCRIPTS = {
    "compile eight files": "for n in {1..8}; do echo '#include <math.h>' | cc -xc -c - -o $n.o; done; rm ?.o",
    "unpack and remove 1,000 files": "mkdir out && tar -C out -xf tree.tar && rm -r out",
    "rewrite 1,000 files": 'for file in package*/*/*; do echo "# $RANDOM" >> $file; done',
    "rename ten folders": "for top in package*; do mv $top $top.; done",
    "start Python": f"{sys.executable} -c ''",
    "grep -r in 1,000 files": "grep -rc marker package* > /dev/null",
}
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


async def stopped_calls(scratch, backend):
    inside, outside = scratch / f"{backend}-inside", scratch / f"{backend}-outside"
    make_tree(inside, 1000)
    subprocess.run("tar cf tree.tar package*", shell=True, cwd=inside, check=True)
    (inside / ".env").write_text("KEY=1\n")
    (inside / "timer.py").write_text(UNDER_A_TIMER)
    shutil.copytree(inside, outside)
    async with Toolbox(inside, mode="bypass", sandbox=backend) as box:
        for name, script in SCRIPTS.items():
            ours = calling(box, "bash", {"command": script})
            yield await compare(name, ours, process("bash", "-c", script, cwd=outside), 9)
        result = await box.call("bash", {"command": f"{sys.executable} timer.py"})
        yield Row(f"EINTR in {CALLS:,} opens, at 1 kHz: {int(result.text)}", None)
