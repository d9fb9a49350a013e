"""What the tools that change text share."""

import os
import stat
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from handrail.core.changes import Put
from handrail.core.diff import unified_diff
from handrail.core.encodings import Encoding, codec_name, named_encoding
from handrail.core.errors import Invalid
from handrail.core.offload import QUICK_BYTES, offload
from handrail.core.os_names import for_os, from_os
from handrail.core.paths import Target
from handrail.core.plan import Plan
from handrail.core.text import Document
from handrail.core.view import WorkspaceView


def _codec(label: str | None) -> str | None:
    if label and not codec_name(label):
        raise ValueError("not an encoding of text files. Give one such as utf-8, cp1252, shift_jis or big5")
    return label and codec_name(label)


EncodingName = Annotated[
    str | None, AfterValidator(_codec), Field(description="The file's encoding, if the guess is in doubt.")
]


def resolve_file(view: WorkspaceView, path: str) -> Target:
    if path.endswith("/"):
        raise Invalid(f"{path} ends in a slash, so it names a folder. Give a file's path, or use mkdir.")
    return view.resolve(path)


def respelled(view: WorkspaceView, path: str, found: Target) -> Target:
    """The place that `path` spells, if `found` only looks like it. For a new name of `found` itself.

    Just the last name that differs is taken as typed: the folders above it may still be look-alikes.
    """
    typed, steps = os.path.normpath(os.path.expanduser(path)).split("/"), found.named.split("/")
    for back, (wanted, step) in enumerate(zip(reversed(typed), reversed(steps), strict=False), 1):
        if wanted not in ("", ".", "..") and from_os(wanted) != from_os(step):
            return view.resolve("/".join(steps[:-back]) or "/").child(for_os("/".join(typed[-back:])))
    return found


async def plan_rewrite(
    view: WorkspaceView,
    path: str,
    plan: Callable[[Target, bytes | None], Plan],
    weight: int,
    encoding: str | None,
    passes: int = 1,
) -> Plan:
    """Plan from what the file holds, or None if there is none.

    `weight` is the size of the arguments. With that of the file, it decides whether to use a thread.
    """
    target = resolve_file(view, path)
    found = view.stat(target)

    def work() -> Plan:
        if found is None:
            return plan(target, None)
        content = view.read_bytes(target)
        if b"\0" in content and not encoding:
            # A binary file cannot be read, so "read it first" would be no help.
            Document(content, target.shown)
        return plan(target, content)

    length = found.st_size if found and stat.S_ISREG(found.st_mode) else 0
    return await offload(work, slow=(length + weight) * passes > QUICK_BYTES)


def put_plan(put: Put, title: str, summary: str, data: Mapping[str, Any], encoding: Encoding) -> Plan:
    name = put.target.shown
    summary += encoding_remark(encoding)
    diff = partial(unified_diff, name, put.before, put.content, encoding=encoding)
    return Plan.changing(put, title=title, summary=summary, diff=diff, data={"path": name, **data})


def open_document(target: Target, content: bytes, encoding: str | None) -> Document:
    named = named_encoding(encoding, content, target.shown) if encoding else None
    return Document(content, target.shown, named)


def new_content(target: Target, text: str, encoding: str | None = None) -> bytes:
    empty = open_document(target, b"", encoding)
    return empty.encoding.bom + empty.encode(text)


def encoding_remark(encoding: Encoding) -> str:
    """A sentence to append where the encoding is only a guess, with its leading space."""
    return f" It stays in {encoding}." if encoding.guessed else ""
