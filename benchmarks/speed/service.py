"""What the service behind `exec` and `mcp` costs."""

import json
import subprocess
import time
from statistics import median

from benchmarks.processes import descendants, megabytes, own_megabytes
from benchmarks.speed import peers
from benchmarks.speed.cases import HANDRAIL
from benchmarks.speed.timing import Row, compare, process, seconds_of
from handrail.service.control import describe_service, stop_services

CLIENT = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "timer", "version": "1"},
}
OPENING = [
    {"id": 1, "method": "initialize", "params": CLIENT},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
]


async def through_the_service(root):
    reading = process(HANDRAIL, "exec", "--", "true", cwd=root)
    changing = process(HANDRAIL, "exec", "-c", "echo $RANDOM > out.txt", cwd=root)
    reading()
    for name, step in {"reads": reading, "changes a file": changing}.items():
        times = [await seconds_of(step) for _ in range(5) if stop_services()]
        yield Row(f"exec that starts it, and {name}", median(times))
    true = process(*peers.TRUE, cwd=root)
    yield await compare("exec", reading, true, 50, most=20)
    yield await compare("exec that changes a file", changing, true, 50, most=20)
    pid = describe_service()["pid"]
    sandbox = sum(own_megabytes(each) for each in descendants(pid))
    print(f"  idle, it holds {megabytes('VmRSS', pid):.0f} MB, and its sandbox {sandbox:.0f} MB")
    yield Row("mcp, until its tool list", median(until_the_tool_list(root) for _ in range(5)))
    yield Row("the same, starting it", median(until_the_tool_list(root) for _ in range(5) if stop_services()))
    stop_services()


def until_the_tool_list(root):
    started = time.perf_counter()
    with subprocess.Popen([HANDRAIL, "mcp"], cwd=root, stdin=-1, stdout=-1, text=True, bufsize=1) as server:
        for message in OPENING:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin)
            if "id" in message:
                assert json.loads(server.stdout.readline())["result"]
        return time.perf_counter() - started
