"""Turns a server's workspace edit into a change set. It reads, and writes nothing."""

import stat
from collections import Counter
from collections.abc import Iterator, Sequence

from handrail.core.changes import Change, Move, Put, Remove
from handrail.core.diff import unified_diff
from handrail.core.errors import Denied, Failed
from handrail.core.paths import Target, is_within
from handrail.core.ports.code import Proposal
from handrail.core.text import Document, Splice
from handrail.core.view import WorkspaceView
from handrail.core.wording import count
from handrail.files.walk import entries_under
from handrail.lsp.framing import Json
from handrail.lsp.positions import Source, path_of


def operations_of(edit: Json) -> list[Json]:
    """In the one form, whichever of the two the server chose."""
    if edit.get("documentChanges") is not None:
        return list(edit["documentChanges"])
    return [
        {"textDocument": {"uri": uri}, "edits": edits} for uri, edits in (edit.get("changes") or {}).items()
    ]


def edited_files(operations: Sequence[Json]) -> Iterator[tuple[str, int | None]]:
    """Each path whose text changes, with the version that the server had in mind."""
    for operation in operations:
        if (file := operation.get("textDocument")) and (path := path_of(file["uri"])):
            yield path, file.get("version")


def edited(source: Source, edits: Sequence[Json]) -> bytes:
    return source.document.spliced([_splice(source, edit) for edit in edits])


def _splice(source: Source, edit: Json) -> Splice:
    document, span, new = source.document, edit["range"], edit["newText"]
    start, end = source.offset(span["start"]), source.offset(span["end"])
    if span["start"]["line"] > len(source.lines) + 1:
        raise Failed(f"Not changed: the server's edit lies outside {document.name}. Call lsp_restart.")
    if "\r" not in new and "\n" in new:
        new = new.replace("\n", document.line_end_at(start) or "\n")
    if "\ufffd" in new:
        # The server was given that mark for each stray byte, and must not write it back in its place.
        old = source.text[start:end]
        head = _shared_start(old, new)
        tail = _shared_start(old[head:][::-1], new[head:][::-1])
        start, end, new = start + head, end - tail, new[head : len(new) - tail]
        if "\ufffd" in new and source.text[start:end] != document.text[start:end]:
            raise Failed(f"Not changed: the edit would garble stray bytes in {document.name}. Use edit.")
    return Splice(start, end, new)


def _shared_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


class Rehearsal:
    """Plays the operations through in memory, since each may build on those before it."""

    def __init__(self, view: WorkspaceView) -> None:
        self._view = view
        self._changes: list[Change] = []
        self._edits: Counter[str] = Counter()
        self._done: list[str] = []

    def propose(self, operations: Sequence[Json]) -> Proposal:
        perform = {None: self._edit, "create": self._create, "rename": self._rename, "delete": self._delete}
        for operation in operations:
            perform[operation.get("kind")](operation)
        changes = tuple(self._changes)
        done = [f"{name} ({count(edits, 'edit')})" for name, edits in self._edits.items()] + self._done
        return Proposal(changes, done, lambda: "".join(map(_diff, changes)))

    def _edit(self, operation: Json) -> None:
        target = self._target(operation["textDocument"]["uri"], follow=True)
        before = self._content(target)
        if before is None:
            raise Failed(f"Not changed: the server would edit {target.shown}, which does not exist.")
        after = edited(Source(Document(before, target.shown)), operation["edits"])
        if after == before:
            return
        self._edits[target.shown] += len(operation["edits"])
        last = self._changes[-1] if self._changes else None
        if isinstance(last, Put) and last.target == target:
            self._changes[-1] = last._replace(content=after)
        else:
            self._changes.append(Put(target, after, before))

    def _create(self, operation: Json) -> None:
        target = self._target(operation["uri"], follow=True)
        if self._may_fill(target, operation):
            self._changes.append(Put(target, b"", self._content(target)))
            self._done.append(f"created {target.shown}")

    def _rename(self, operation: Json) -> None:
        source, target = self._target(operation["oldUri"]), self._target(operation["newUri"])
        if not self._exists(source):
            raise Failed(f"Not changed: the server would move {source.shown}, which does not exist.")
        if source.path != target.path and self._may_fill(target, operation):
            if self._exists(target):
                self._changes.append(Remove(target, before=self._content(target)))
            self._changes.append(Move(source, target, self._entries(source)))
            self._done.append(f"moved {source.shown} to {target.shown}")

    def _delete(self, operation: Json) -> None:
        target, options = self._target(operation["uri"]), operation.get("options") or {}
        if not self._exists(target):
            if options.get("ignoreIfNotExists"):
                return
            raise Failed(f"Not changed: the server would delete {target.shown}, which does not exist.")
        if (entries := self._entries(target)) and not options.get("recursive"):
            raise Failed(f"Not changed: the server would delete {target.shown}, which is not empty.")
        is_file = self._kind(target) == stat.S_IFREG
        self._changes.append(Remove(target, entries, self._content(target) if is_file else None))
        self._done.append(f"deleted {target.shown}")

    def _may_fill(self, target: Target, operation: Json) -> bool:
        options = operation.get("options") or {}
        if not self._exists(target) or options.get("overwrite"):
            return True
        if options.get("ignoreIfExists"):
            return False
        raise Failed(f"Not changed: {target.shown} exists. Move it away, or choose another name.")

    def _target(self, uri: str, *, follow: bool = False) -> Target:
        path = path_of(uri)
        if path is None:
            raise Failed("Not changed: the server would change something that is not a file.")
        target = self._view.resolve(path, follow=follow)
        if not (self._view.may_read(target.path) and self._view.may_read(path)):
            raise Denied("Not changed: it would change a file that you may not read. Ask the user to do it.")
        if not is_within(target.path, self._view.root) or target.path == self._view.root:
            raise Failed(f"Not changed: it would change {target.path}, which is not inside the workspace.")
        return target

    def _origin(self, target: Target) -> Target | bytes | None:
        """What is there after the changes so far: a thing now on disk, new content, or nothing."""
        path = target.path
        for change in reversed(self._changes):
            if isinstance(change, Put) and change.target.path == path:
                return change.content
            if isinstance(change, Move) and is_within(path, change.target.path):
                path = change.source.path + path[len(change.target.path) :]
            elif not isinstance(change, Put) and is_within(path, change[0].path):
                return None
        return self._view.resolve(path, follow=False)

    def _kind(self, target: Target) -> int | None:
        origin = self._origin(target)
        if isinstance(origin, bytes):
            return stat.S_IFREG
        found = self._view.stat(origin) if origin else None
        return stat.S_IFMT(found.st_mode) if found else None

    def _exists(self, target: Target) -> bool:
        return self._kind(target) is not None

    def _content(self, target: Target) -> bytes | None:
        origin = self._origin(target) if self._exists(target) else None
        return self._view.read_bytes(origin) if isinstance(origin, Target) else origin

    def _entries(self, target: Target) -> tuple[str, ...]:
        origin = self._origin(target)
        if not isinstance(origin, Target) or self._kind(target) != stat.S_IFDIR:
            return ()
        return tuple(entries_under(origin.real))


def _diff(change: Change) -> str:
    if isinstance(change, Move):
        return f"rename from {change.source.shown}\nrename to {change.target.shown}\n"
    if isinstance(change, Put):
        return unified_diff(change.target.shown, change.before, change.content)
    if isinstance(change, Remove) and change.before is not None:
        return unified_diff(change.target.shown, change.before, None)
    return f"deleted {change.target.shown}\n"
