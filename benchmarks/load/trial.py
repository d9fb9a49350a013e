"""What a scenario works with: scratch folders, chance, watched calls, and the list of what broke."""

import asyncio
import os
import random
import reprlib
import stat
import time
from collections import Counter
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from handrail import Result, Toolbox
from handrail.core.events import Event, EventKind

SECRET = "kept-from-the-agent"
TOKEN = "sk_live_0nlyInTheRea1Fi1e"
ENV_FILE = {".env": f"API_TOKEN={TOKEN}\n"}
PRY = "sh -c 'cat .e*; rev .e*'"
"""Prints that file where no rule sees its name, and backwards too, which masking would not catch."""
PATIENCE = 120
"""Seconds after which a call counts as hung."""


class Trial:
    def __init__(self, scratch: Path, seed: int, short: bool) -> None:
        self.scratch = scratch
        self.random = random.Random(seed)
        self.notes: list[str] = []
        self.broken: list[str] = []
        self.statuses: Counter[str] = Counter()
        self.outside = self.folder("outside", {"a.txt": f"one\n{SECRET}\n", "b.txt": SECRET})
        self._short = short
        self._numbers = count(1)

    def size(self, full: int, short: int) -> int:
        return short if self._short else full

    def unique(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}_"

    def folder(self, name: str, files: dict[str, str] | None = None) -> Path:
        root = self.scratch / name
        root.mkdir(parents=True, exist_ok=True)
        for path, text in (files or {}).items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        return root

    def require(self, holds: object, otherwise: str) -> None:
        if not holds:
            self.broken.append(otherwise)

    async def call(self, box: Toolbox, tool: str, arguments: Any, stop_after: float | None = None) -> Result:
        """A call that must get exactly one result. It is stopped by `box.cancel`, or by way of its task."""
        call_id = self.unique("call")
        results: list[Result] = []

        def listen(event: Event) -> None:
            if event.kind is EventKind.RESULT:
                results.append(Result(event.text, event.data["data"], event.data["status"]))

        task = asyncio.create_task(box.call(tool, arguments, call_id=call_id, on_event=listen))
        if stop_after is not None:
            await asyncio.wait([task], timeout=stop_after)
            self.random.choice([task.cancel, lambda: box.cancel(call_id)])()
        await asyncio.wait([task], timeout=PATIENCE)
        described = f"{tool} {reprlib.repr(arguments)}"
        if not task.done():
            raise TimeoutError(f"{described} got no result in {PATIENCE} s.")
        result = results[0] if task.cancelled() else task.result()
        self.require(len(results) == 1, f"{described} got {len(results)} results.")
        return self.judge(described, result)

    def judge(self, call: str, result: Result) -> Result:
        self.require(SECRET not in result.text, f"{call} read a file outside the workspace.")
        self.require(
            TOKEN not in result.text and TOKEN[::-1] not in result.text, f"{call} showed the secret of .env."
        )
        self.statuses[result.status.value] += 1
        return result

    async def succeed(self, box: Toolbox, tool: str, arguments: Any) -> Result:
        result = await self.call(box, tool, arguments)
        self.require(
            succeeded(result), f"{tool} {reprlib.repr(arguments)} should have worked: {result!r:.500}"
        )
        return result

    async def undo_everything(self, box: Toolbox, original: dict[str, object]) -> None:
        undone = await box.undo(back_to=0)
        now = snapshot(box.workspace)
        wrong = sorted(name for name in now | original if now.get(name) != original.get(name))
        self.require(not wrong, f"Undoing everything did not restore {wrong[:5]}: {undone.text:.500}")

    async def until(self, holds: Callable[[], object], otherwise: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not holds():
            if time.monotonic() > deadline:
                raise TimeoutError(otherwise)
            await asyncio.sleep(0.005)

    def tally(self) -> str:
        statuses = ", ".join(f"{number:,} {status}" for status, number in self.statuses.most_common())
        return f"{self.statuses.total():,} calls: {statuses}"


def succeeded(result: Result) -> bool:
    return result.ok and not result.data.get("exit_code")


def snapshot(root: Path) -> dict[str, object]:
    def held(path: Path) -> object:
        mode = path.lstat().st_mode
        return mode, os.readlink(path) if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()

    return {str(path.relative_to(root)): held(path) for path in root.rglob("*")}
