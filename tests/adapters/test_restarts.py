"""The process is killed between each question and its answer."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import need_modules

FRAMEWORKS = {
    "pydantic_ai": "pydantic_ai",
    "openai_agents": "agents",
    "openai_executors": "agents",
    "langgraph": "langgraph.checkpoint.sqlite",
}


@pytest.mark.parametrize("is_changed", [False, True])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_nothing_unseen_is_written_and_nothing_runs_twice(ws, tmp_path, framework, is_changed):
    need_modules(FRAMEWORKS[framework])
    command = [sys.executable, Path(__file__).with_name("restart_driver.py"), framework, tmp_path / "saved"]

    def run(expected):
        done = subprocess.run(command, cwd=ws, text=True, capture_output=True)
        assert done.returncode == expected, done.stderr
        return done.stdout

    (ws / "a.txt").write_text("one\n")
    shown = run(-signal.SIGKILL)
    if is_changed:
        (ws / "a.txt").write_text("mine\none\n")
    if framework == "langgraph":  # It asks one question at a time.
        shown += run(-signal.SIGKILL)
    told = run(0)
    if not is_changed:
        run(0)  # The same answers come again.

    assert "+two" in shown and "asked.log" in shown
    assert ("a.txt has changed since" in told) is is_changed
    assert (ws / "a.txt").read_text() == ("mine\none\n" if is_changed else "two\n")
    assert (ws / "free.log").read_text() == (ws / "asked.log").read_text() == "ran\n"
