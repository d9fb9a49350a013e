"""What the tools that change text share."""

import stat
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from handrail.core.changes import Put
from handrail.core.diff import unified_diff
from handrail.core.errors import Invalid
from handrail.core.offload import QUICK_BYTES, offload
from handrail.core.paths import Target
from handrail.core.plan import Plan
from handrail.core.text import Document, Encoding
from handrail.core.view import WorkspaceView


def resolve_file(view: WorkspaceView, path: str) -> Target:
    if path.endswith("/"):
        raise Invalid(f"{path} ends in a slash, so it names a folder. Give a file's path, or use mkdir.")
    return view.resolve(path)


async def plan_with_content(
    view: WorkspaceView, target: Target, plan: Callable[[bytes | None], Plan], weight: int, passes: int = 1
) -> Plan:
    """Plan from what the file holds (None if there is none), which the agent must have read.

    `weight` is the size of the arguments. With that of the file, it decides whether to use a thread.
    """
    found = view.stat(target)

    def work() -> Plan:
        if found is None:
            return plan(None)
        content = view.read_bytes(target)
        if b"\0" in content:
            # A binary file cannot be read, so "read it first" would be no help.
            Document(content, target.shown)
        view.ensure_current(target, content)
        return plan(content)

    length = found.st_size if found and stat.S_ISREG(found.st_mode) else 0
    return await offload(work, slow=(length + weight) * passes > QUICK_BYTES)


def put_plan(put: Put, title: str, summary: str, data: Mapping[str, Any]) -> Plan:
    name = put.target.shown
    diff = partial(unified_diff, name, put.before, put.content)
    return Plan.changing(put, title=title, summary=summary, diff=diff, data={"path": name, **data})


def new_content(target: Target, text: str) -> bytes:
    return Document(b"", target.shown).encode(text)


def encoding_remark(encoding: Encoding) -> str:
    """A sentence to append where the encoding is only a guess, with its leading space."""
    return f" It stays in {encoding}." if encoding.guessed else ""
