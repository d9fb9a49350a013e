"""Keeps a change on disk from running over text that the user has not saved."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import acp
from acp import RequestError, schema

from handrail.core.changes import ChangeSet, Move, Put, PutFrom, Remove
from handrail.core.errors import Denied, Failed
from handrail.core.offload import offload
from handrail.core.paths import Target
from handrail.core.text import Document, with_line_feeds
from handrail.core.wording import encodable
from handrail.files.disk import read_small

MOST_ENTRIES = 500
"""Of a folder. The editor has to open each file that it is asked for."""
LARGEST_FILE = 16 * 1024 * 1024

Choose = Callable[[str, str, list[schema.PermissionOption]], Awaitable[str | None]]
"""Puts a question about a call to the user, and gives the id of the option chosen."""

_SAVE = schema.PermissionOption(option_id="save", name="Save my text first", kind="allow_once")
_DISCARD = schema.PermissionOption(option_id="discard", name="Discard my text", kind="allow_once")
_KEEP = schema.PermissionOption(
    option_id="keep", name="Keep my text, and skip this change", kind="reject_once"
)


@dataclass
class UnsavedText:
    """The protocol has no flag for it, so the editor's text is compared with the file's."""

    _client: acp.Client
    _session_id: str
    _can_write: bool
    _editor_path: Callable[[str], str]
    _choose: Choose
    _replaced: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    """Hashes of what each file held before our changes, which the editor may be slow to let go of."""

    async def guard(self, call_id: str, changes: ChangeSet) -> None:
        """Nothing is discarded until every file's question has been answered."""
        discarded: dict[str, str] = {}
        on_disk: dict[str, str] = {}
        for target in _touched(changes):
            path = self._editor_path(target.path)
            saved = await offload(partial(_text_of, target))
            if saved is None:
                continue
            on_disk[path] = saved
            held = await self._read(path)
            if held is not None and _digest(held) not in {_digest(saved), *self._replaced[path]}:
                await self._ask(call_id, target, path, held)
                discarded[path] = saved
        for path, saved in discarded.items():
            await self._write(path, saved)
        for path, saved in on_disk.items():
            self._replaced[path].add(_digest(saved))

    def end_turn(self) -> None:
        self._replaced.clear()

    async def _ask(self, call_id: str, target: Target, path: str, held: str) -> None:
        """Returns only if the text is to be discarded."""
        options = [_SAVE, _DISCARD, _KEEP] if self._can_write else [_DISCARD, _KEEP]
        choice = await self._choose(call_id, f"{target.shown} has unsaved changes", options)
        if choice == _SAVE.option_id:
            await self._write(path, held)
            raise Failed(
                f"Not changed: the user has just saved their own edits to {target.shown}. "
                "Read it again, and make your change on top of theirs."
            )
        if choice != _DISCARD.option_id:
            raise Denied(
                f"Not changed: the user is keeping unsaved edits to {target.shown}. "
                "Do not change it another way; ask them how to go on."
            )

    async def _read(self, path: str) -> str | None:
        try:
            return (await self._client.read_text_file(session_id=self._session_id, path=path)).content
        except RequestError:
            return None  # It cannot open the file, so it holds no text for it.

    async def _write(self, path: str, text: str) -> None:
        try:
            if self._can_write:
                await self._client.write_text_file(session_id=self._session_id, path=path, content=text)
        except RequestError as error:
            raise Failed(
                f"Not changed: the editor could not save {path} ({error}). Ask the user to."
            ) from None


def _touched(changes: ChangeSet) -> Iterator[Target]:
    for change in changes:
        if isinstance(change, Put | PutFrom):
            yield change.target
        elif isinstance(change, Remove | Move):
            top = change.source if isinstance(change, Move) else change.target
            yield from (top, *map(top.child, change.contents[:MOST_ENTRIES]))


def _text_of(target: Target) -> str | None:
    """None for what an editor would not hold as this path's text."""
    raw = read_small(target.real, LARGEST_FILE) if target.real == target.path else None
    try:
        return None if raw is None else encodable(Document(raw, target.shown).text)
    except Failed:
        return None


def _digest(text: str) -> int:
    """Editors hand out text with their own line ends, and with or without a BOM."""
    return hash(with_line_feeds(text).removeprefix("\ufeff"))
