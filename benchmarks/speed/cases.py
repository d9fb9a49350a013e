"""What is measured. Policy, sandbox, audit and undo are on throughout."""

import os
import shutil
import sys
import time
from itertools import count, cycle
from pathlib import Path
from statistics import median

from benchmarks.speed import peers
from benchmarks.speed.timing import Row, compare, process, seconds_of
from handrail import Toolbox

HANDRAIL = str(Path(sys.executable).with_name("handrail"))
TRIVIAL_SERVER = """
from mcp.server import MCPServer
server = MCPServer("trivial")
@server.tool()
async def read(path: str) -> str:
    return path
server.run()
"""


def make_tree(root, files):
    """Source-like files of 3.6 kB, ten to a folder. One in a thousand holds what grep looks for."""
    body = "total = total + 1\n" * 200
    for number in range(files):
        file = root / f"package{number // 100}/module{number // 10 % 10}/file{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# {'marker' if number % 1000 == 0 else 'filler'}_{number}\n{body}")
    (root / "small.txt").write_text("state = off\n" + "another line\n" * 40)


def calling(box, tool, arguments):
    async def step():
        result = await box.call(tool, arguments() if callable(arguments) else arguments)
        assert result.ok and not result.data.get("exit_code"), result.text

    return step


async def on_a_tree(root, files):
    true = process(*peers.TRUE, cwd=root)
    for name in ("first session", "reopening"):
        bare = median([await seconds_of(true) for _ in range(20)])
        started = time.perf_counter()
        async with Toolbox(root, mode="accept_edits") as box:
            await calling(box, "read", {"path": "small.txt"})()
            yield Row(f"{name}: until the first read", time.perf_counter() - started)
            await calling(box, "bash", {"command": "touch out.txt"})()
            yield Row(
                f"{name}: until the first change", time.perf_counter() - started, bare, 150 + files // 150
            )
        os.sync()

    serial = count()
    flips = cycle([("= off", "= on"), ("= on", "= off")])
    async with Toolbox(root, mode="accept_edits") as box:
        change = calling(box, "bash", lambda: {"command": f"echo {next(serial)} > out.txt"})
        bare_change = process("bash", "-c", "echo 1 > ../out.txt", cwd=root)
        yield await compare("changing command", change, bare_change, 300, most=2.2)
        yield await compare("command", calling(box, "bash", {"command": "true"}), true, 300, most=1.6)
        if shutil.which("rg"):
            grep = calling(box, "grep", {"pattern": r"marker_\d+"})
            yield await compare(
                "grep, beside rg", grep, process("rg", "-n", r"marker_\d+", ".", cwd=root), 20, 1.3
            )
        yield await compare("read", calling(box, "read", {"path": "small.txt"}), None, 300)

        def flip():
            old, new = next(flips)
            return {"path": "small.txt", "old_string": old, "new_string": new}

        yield await compare("edit", calling(box, "edit", flip), None, 300)
        # The one moves them in, and the other out again.
        into = calling(box, "bash", {"command": "mkdir all && mv package* all"})
        out = process("bash", "-c", "mv all/* . && rmdir all", cwd=root)
        yield await compare("moving all folders", into, out, 5, most=15)
    for name, peer in peers.warm(root):
        with peer as step:
            yield await compare(f"command, {name}", step, true, 30)


async def in_a_fresh_process(root, scratch):
    true = process(*peers.TRUE, cwd=root)
    yield await compare("python, doing nothing", process(sys.executable, "-c", "", cwd=root), true, 30)
    for name, step in peers.fresh(root, scratch):
        yield await compare(name, step, true, 15)


async def over_mcp(root):
    from mcp import Client, StdioServerParameters

    def client(command, *arguments):
        return Client(
            StdioServerParameters(command=command, args=list(arguments), env=dict(os.environ), cwd=root)
        )

    def reading(server):
        async def step():
            assert not (await server.call_tool("read", {"path": "small.txt"})).is_error

        return step

    async with client(HANDRAIL, "mcp") as ours, client(sys.executable, "-c", TRIVIAL_SERVER) as trivial:
        yield await compare("read, beside a trivial SDK server", reading(ours), reading(trivial), 300, most=2)
