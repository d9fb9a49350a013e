"""Work that grows with the workspace stays off the event loop. Steps are counted, since time would vary."""

import sys
from collections import Counter

import pytest

from handrail import Toolbox
from support import bash, write_files

FILES = 1000


@pytest.fixture
async def box(ws):
    write_files(ws, {f"many/{number % 10}/{number}.txt": "word\n" for number in range(FILES)})
    async with Toolbox(ws, mode="accept_edits") as box:
        await bash(box, "touch ready")
        yield box


async def run_for_each_file(box, tool, arguments):
    """Those of our functions that this call runs on the loop at least once for each file."""
    calls = Counter()

    def count(frame, event, argument):
        # The kernel bounds its queue of events, and a bare `any(...)` takes next to no time.
        module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if event == "call" and module.startswith("handrail") and name not in ("events", "<genexpr>"):
            calls[module, name] += 1

    sys.setprofile(count)
    try:
        result = await box.call(tool, arguments)
    finally:
        sys.setprofile(None)
    assert result.ok, result.text
    assert calls
    return [function for function, times in calls.items() if times >= FILES]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("grep", {"pattern": "word"}),
        ("grep", {"pattern": "word", "output": "files"}),
        ("glob", {"pattern": "**/*.txt"}),
        ("move", {"source": "many", "destination": "moved"}),
        ("copy", {"source": "many", "destination": "copied"}),
        ("delete", {"path": "many"}),
        ("bash", {"command": "mv many moved"}),
    ],
)
async def test_a_call_on_many_files(box, tool, arguments):
    assert await run_for_each_file(box, tool, arguments) == []


async def test_an_undo_of_many_files(box):
    await bash(box, "rm -r many")
    assert await run_for_each_file(box, "undo", {}) == []


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("bash", {"command": "touch more"}),
        ("bash", {"command": "cat ready"}),
        ("write", {"path": "new", "content": ""}),
        ("grep", {"pattern": "word", "path": "ready"}),
    ],
)
async def test_a_small_call_after_the_user_has_moved_many_files(ws, box, tool, arguments):
    (ws / "many").rename(ws / "moved")
    assert await run_for_each_file(box, tool, arguments) == []
