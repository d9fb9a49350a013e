"""An agent that does what the test tells it, line by line. The real ones are in `tests/real_agents`."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from handrail.wrapping.run import HOOK
from support import HANDRAIL, write_files

PROGRAM = f"""#!{sys.executable} -IS
import json, subprocess, sys

for line in sys.stdin:
    command, given = json.loads(line)
    done = subprocess.run(["bash", "-c", command], input=given, capture_output=True, text=True)
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
"""


class Puppet:
    def __init__(self, process):
        self.process = process

    def run(self, command, given=""):
        print(json.dumps([command, given]), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return json.loads(line)

    def tell(self, event, **fields):
        code, answer, errors = self.run(HOOK, json.dumps({"hook_event_name": event, **fields}))
        assert code == 0, errors
        return json.loads(answer).get("hookSpecificOutput", {})

    def before(self, call, tool="Bash", **given):
        """Gives the reason if it is denied."""
        given = given or {"command": call}
        answer = self.tell("PreToolUse", tool_use_id=call, tool_name=tool, tool_input=given)
        return answer["permissionDecisionReason"] if answer.get("permissionDecision") == "deny" else None

    def after(self, call, output=""):
        return self.tell("PostToolUse", tool_use_id=call, tool_response=output).get("additionalContext", "")

    def call(self, command):
        """Gives all that its model would be told."""
        if reason := self.before(command):
            return reason
        output = "".join(self.run(command)[1:])
        return output + self.after(command, output)

    def end(self):
        """Gives what the user is told."""
        return self.process.communicate(timeout=60)[1]


@pytest.fixture
def home(base, monkeypatch):
    monkeypatch.setenv("HOME", str(base / "home"))
    (base / "home").mkdir()
    return base / "home"


@pytest.fixture
def wrapped(base, ws, home):
    """`wrapped(*flags)` starts one. Its name chooses the recipe."""
    with ExitStack() as started:

        def start(*flags, name="claude", **variables):
            write_files(base, {f"bin/{name}": PROGRAM})
            (base / "bin" / name).chmod(0o755)
            command = [HANDRAIL, "wrap", *map(str, flags), "--", str(base / "bin" / name)]
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            process = subprocess.Popen(command, cwd=ws, env=os.environ | variables, text=True, **streams)
            started.enter_context(process)
            started.callback(process.kill)
            return Puppet(process)

        yield start
