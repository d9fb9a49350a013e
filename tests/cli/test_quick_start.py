"""What keeps a fresh `handrail exec` quick."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import handrail

HEAVY = {
    "asyncio",
    "pydantic",
    "click",
    "rich",
    "dataclasses",
    "logging",
    "subprocess",
    "pathlib",
    "tree_sitter",
}


def test_exec_loads_nothing_heavy(ws):
    script = "import sys; from handrail.cli.exec import main; main(['--', 'touch', 'f']); print(*sys.modules)"
    at_start = subprocess.check_output([sys.executable, "-c", "import sys; print(*sys.modules)"], text=True)
    loaded = subprocess.check_output(
        [sys.executable, "-c", script], cwd=ws, text=True, stdin=subprocess.DEVNULL
    )
    assert (ws / "f").exists()
    assert HEAVY & set(loaded.split()) - set(at_start.split()) == set()


def test_the_code_cache_follows_the_source_and_survives_damage(base, ws):
    copy = base / "copy/handrail"
    shutil.copytree(Path(handrail.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    env = os.environ | {"PYTHONPATH": str(copy.parent), "PYTHONDONTWRITEBYTECODE": "1"}

    def exit_code():
        command = [sys.executable, "-m", "handrail", "exec", "--deny", "bash(ls)", "--", "ls"]
        return subprocess.run(command, cwd=ws, env=env, capture_output=True).returncode

    assert exit_code() == 126
    (cache,) = base.glob("state/handrail/code.*")
    written = cache.stat().st_ino
    assert exit_code() == 126 and cache.stat().st_ino == written

    source = copy / "cli/exec.py"
    source.write_text(source.read_text().replace("DENIED = 126", "DENIED = 111"))
    assert exit_code() == 111
    cache.write_bytes(cache.read_bytes()[:1000])
    assert exit_code() == 111
