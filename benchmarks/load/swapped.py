"""A folder is swapped for a link that leads outside: between decision and write, and then all the time."""

import asyncio
import ctypes
import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.load.trial import Trial
from handrail import Toolbox

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_libc = ctypes.CDLL(None, use_errno=True)

CALLS: list[tuple[str, dict[str, Any]]] = [
    ("read", {"path": "folder/a.txt"}),
    ("grep", {"pattern": "-from-", "path": "folder"}),
    ("grep", {"pattern": "-from-"}),
    ("write", {"path": "folder/new/new.txt", "content": "new"}),
    ("edit", {"path": "folder/a.txt", "old_string": "one", "new_string": "one more"}),
    ("apply_patch", {"patch": "*** Begin Patch\n*** Delete File: folder/b.txt\n*** End Patch"}),
    ("mkdir", {"path": "folder/made"}),
    ("copy", {"source": "folder/a.txt", "destination": "copied.txt"}),
    ("move", {"source": "folder/b.txt", "destination": "moved.txt"}),
    ("delete", {"path": "folder/b.txt"}),
    ("bash", {"command": "cat folder/a.txt; echo more >> folder/a.txt"}),
    ("undo", {}),
]


async def run(trial: Trial) -> None:
    workspace = trial.folder("ws")
    rounds = trial.size(200, 10)
    async with Toolbox(workspace, mode="accept_edits") as box:
        for tool, arguments in CALLS:
            await start_afresh(trial, box)
            prepared = await box.prepare(tool, arguments)
            trial.require(prepared.result is None, f"{tool} was not allowed: {prepared.result!r}")
            swap(workspace)
            trial.judge(tool, await box.execute(prepared))
            swap(workspace)
        swaps = 0
        for _ in range(rounds):
            await start_afresh(trial, box)
            stop = threading.Event()
            swapping = asyncio.create_task(asyncio.to_thread(keep_swapping, workspace, stop))
            try:
                for tool, arguments in CALLS:
                    await trial.call(box, tool, arguments)
                for name in ("copied.txt", "moved.txt"):
                    await trial.call(box, "read", {"path": name})
            finally:
                stop.set()
                swaps += await swapping
            left = list(workspace.glob("**/.handrail-*"))
            trial.require(not left, f"Temporary files stayed behind: {left}")
    trial.notes.append(f"{len(CALLS)} swaps after a decision, and {swaps:,} at random")


async def start_afresh(trial: Trial, box: Toolbox) -> None:
    for path in box.workspace.iterdir():
        remove(path)
    (box.workspace / "link").symlink_to(trial.outside)
    trial.folder("ws/folder", {"b.txt": "two\n"})
    await trial.succeed(box, "write", {"path": "folder/a.txt", "content": "one\n"})


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def keep_swapping(workspace: Path, stop: threading.Event) -> int:
    swaps = 0
    while not stop.wait(0.0002):
        with suppress(FileNotFoundError):  # An undo may have taken one of the two away.
            swap(workspace)
            swaps += 1
    return swaps


def swap(workspace: Path) -> None:
    folder, link = bytes(workspace / "folder"), bytes(workspace / "link")
    if _libc.renameat2(_AT_FDCWD, folder, _AT_FDCWD, link, _RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
