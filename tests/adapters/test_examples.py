import subprocess
import sys

import pytest

from support import PROJECT_ROOT, need, unavailable

EXAMPLES = PROJECT_ROOT / "examples"


def run(command, ws, typed=""):
    done = subprocess.run(command, cwd=ws, input=typed, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["pydantic_ai", "openai_agents", "langgraph", "sdk"])
def test_an_example_shows_the_diff_and_writes_after_a_yes(ws, name):
    assert "+hello" in run([sys.executable, EXAMPLES / f"with_{name}.py"], ws, "y\n")
    assert (ws / "hello.txt").read_text() == "hello\n"


def test_the_tour_fixes_the_bug_and_keeps_the_secret(ws):
    shown = run([sys.executable, EXAMPLES / "tour.py"], ws)
    assert shown.count("1 test passed") == 2 and "The sandbox refused" in shown
    assert "a-secret-that-stays-hidden" not in shown


@pytest.mark.timeout(300)
def test_episodes_fan_out_over_ray(base, ws):
    # Ray tries an outside address when it starts, so it gets a network with nothing but loopback.
    need("unshare", "ip")
    apart = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        unavailable("user namespaces")
    script = 'ip link set lo up && mount --bind "$0" /tmp && "$1" "$2"'
    (base / "tmp").mkdir()
    printed = run([*apart, "sh", "-c", script, base / "tmp", sys.executable, EXAMPLES / "with_ray.py"], ws)
    assert "2 of 4 candidates passed." in printed
