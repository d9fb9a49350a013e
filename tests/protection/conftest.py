from contextlib import asynccontextmanager
from itertools import count

import pytest

from handrail import Toolbox
from support import bash, need_backend


class Session:
    """Runs scripts from a file, so that the sandbox meets what the policy would have stopped earlier."""

    def __init__(self, box):
        self.box = box
        self._numbers = count()

    async def run(self, script, **options):
        name = f"/tmp/script-{next(self._numbers)}.sh"
        stored = await bash(self.box, f"printf %b '{_escaped(script)}' > \"$TMPDIR\"{name[4:]}")
        assert stored.data.get("exit_code") == 0, stored.text
        return await bash(self.box, f'bash "$TMPDIR"{name[4:]}', **options)

    async def ok(self, script, **options):
        result = await self.run(f"set -e\n{script}", **options)
        assert result.data.get("exit_code") == 0, result.text
        return result.text


def _escaped(text):
    return "".join(f"\\x{byte:02x}" for byte in text.encode())


@pytest.fixture
def session(ws):
    @asynccontextmanager
    async def opened(root=ws, mode="bypass", **options):
        need_backend(options.get("sandbox", "auto").replace("auto", "native"))
        async with Toolbox(root, mode=mode, **options) as box:
            yield Session(box)

    return opened


@pytest.fixture
def home(base, monkeypatch):
    """A home of the test's own, with a git identity."""
    folder = base / "home"
    folder.mkdir()
    (folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    return folder


@pytest.fixture
def quarantined(base):
    """The text of every file in quarantine."""
    held = "state/handrail/workspaces/*/quarantine/**/*"
    return lambda: [path.read_text() for path in base.glob(held) if path.is_file() and not path.is_symlink()]
