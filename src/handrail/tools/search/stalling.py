"""ripgrep waits on an ignore file that is a pipe, and reads on in one that is a device or huge.

To look for those first would slow every search, so only a slow one does.
"""

import asyncio
from collections.abc import Coroutine
from itertools import chain
from typing import Any, TypeVar

from handrail.core.offload import offload, outlast
from handrail.core.paths import ancestors, join, name_of
from handrail.tools.search.ignoring import KINDS, LARGEST_FILE
from handrail.tools.search.walking import Scope

T = TypeVar("T")

_PATIENCE = 0.5
_STARTS = {kind.partition("/")[0]: kind for kind in KINDS}


async def unless_stalled(scope: Scope, search: Coroutine[Any, Any, T]) -> T | None:
    """None if it was ended because of such a file."""
    running = asyncio.ensure_future(search)
    try:
        await asyncio.wait([running], timeout=_PATIENCE)
        if not running.done() and scope.has_odd_ignore_file is None:
            scope.has_odd_ignore_file = await offload(lambda: _look(scope, running))
        return None if scope.has_odd_ignore_file and not running.done() else await running
    finally:
        running.cancel()
        await outlast(running)


def _look(scope: Scope, running: asyncio.Future[T]) -> bool:
    view, top = scope.view, scope.top

    def enter(prefix: str) -> bool:
        is_passed = running.done() or name_of(prefix[:-1]) == ".git"
        return not prefix or (not is_passed and scope.may_see(prefix[:-1], True))

    above = (join(folder, kind) for folder in ancestors(top.path) for kind in KINDS)
    below = (
        join(top.path, prefix + _STARTS[name])
        for prefix, entries in view.walk(top, enter, lambda prefix, error: None)
        for name, _ in entries
        if name in _STARTS
    )
    return any(view.is_endless(top, path, LARGEST_FILE) for path in chain(above, below))
