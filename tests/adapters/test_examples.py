import subprocess
import sys

import pytest

from support import PROJECT_ROOT, need_modules

EXAMPLES = PROJECT_ROOT / "examples"


def run(command, ws, typed=""):
    done = subprocess.run(command, cwd=ws, input=typed, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("pydantic_ai", ["pydantic_ai"]),
        ("openai_agents", ["agents"]),
        ("openai_executors", ["agents"]),
        ("langgraph", ["langgraph"]),
        ("sdk", []),
    ],
)
def test_an_example_shows_the_diff_and_writes_after_a_yes(ws, name, needs):
    need_modules(*needs)
    assert "+hello" in run([sys.executable, EXAMPLES / f"with_{name}.py"], ws, "y\n")
    assert (ws / "hello.txt").read_text() == "hello\n"


def test_the_tour_fixes_the_bug_and_keeps_the_secret(ws):
    shown = run([sys.executable, EXAMPLES / "tour.py"], ws)
    assert "1 test passed" in shown and "The sandbox refused" in shown
    assert "The bank got the real key." in shown and "1,95" in shown
    assert "a-secret-that-stays-hidden" not in shown
