"""What `handrail wrap` adds to an agent. A script stands in for one, so only Handrail's part is timed."""

import json
import os
import re
import subprocess
import sys
import time
from statistics import median

from benchmarks.speed.cases import HANDRAIL
from benchmarks.speed.timing import Row
from handrail.service.control import stop_services
from handrail.wrapping.run import HOOK

MOST_FOR_A_CALL, MOST_FOR_THE_START = 0.06, 1
AGENT = f"""#!{sys.executable} -IS
import json, os, subprocess, time

def hook(event, **fields):
    if "HANDRAIL_HOOK" in os.environ:
        sent = json.dumps({{"hook_event_name": event, "tool_use_id": "id", "tool_name": "Bash", **fields}})
        done = subprocess.run({HOOK!r}, shell=True, input=sent, text=True, capture_output=True, check=True)
        assert "deny" not in done.stdout

hook("SessionStart")
print(flush=True)
for command in json.loads(input()):
    started = time.perf_counter()
    hook("PreToolUse", tool_input={{"command": command}})
    subprocess.run(["bash", "-c", command], check=True)
    hook("PostToolUse", tool_response="")
    print(time.perf_counter() - started)
"""


async def around_an_agent(root, files, scratch, backend):
    agent, home = scratch / "agent/claude", scratch / "home"
    agent.parent.mkdir(exist_ok=True)
    agent.write_text(AGENT)
    agent.chmod(0o755)
    transcripts = home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(root))
    transcripts.mkdir(parents=True, exist_ok=True)
    for number in range(100):
        (transcripts / f"{number}.jsonl").write_text("{}\n" * 100_000)
    variables = os.environ | {"HOME": str(home), "ANTHROPIC_API_KEY": "made-up-0123456789"}
    wrap = [HANDRAIL, "wrap", "--sandbox", backend, "--"]

    def run(prefix, commands=()):
        """Gives the time until it has started, and that of each call."""
        started, streams = time.perf_counter(), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen([*prefix, agent], cwd=root, env=variables, text=True, **streams) as process:
            assert process.stdout.readline(), process.stderr.read()
            start = time.perf_counter() - started
            times = process.communicate(json.dumps(commands))[0].split()
        assert len(times) == len(commands)
        return start, list(map(float, times))

    bare = median(run([])[0] for _ in range(5))
    cold = median(run(wrap)[0] for _ in range(5) if stop_services() is not None)
    yield added("The start, with the service's", cold - bare, MOST_FOR_THE_START if files <= 5000 else None)
    yield added("The start", median(run(wrap)[0] for _ in range(5)) - bare, MOST_FOR_THE_START)
    for name, command in {"only reads": "ls > /dev/null", "changes a file": "echo $RANDOM > out.txt"}.items():
        wrapped, alone = (median(run(prefix, [command] * 50)[1]) for prefix in (wrap, []))
        yield added(f"A call that {name}", wrapped - alone, MOST_FOR_A_CALL)
    stop_services()


def added(name, seconds, most):
    limit = f", of at most {most * 1000:g}" if most else ""
    return Row(
        f"{name} takes {seconds * 1000:.0f} ms more{limit}", None, is_over=bool(most and seconds > most)
    )
