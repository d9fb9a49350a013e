import stat
from dataclasses import dataclass, replace

from pydantic import Field

from handrail.core.changes import Change, Move, Put, Remove
from handrail.core.context import Context
from handrail.core.diff import unified_diff
from handrail.core.encodings import Encoding, marked_encoding
from handrail.core.errors import Failed
from handrail.core.offload import QUICK_BYTES, offload
from handrail.core.paths import Target, is_within, lineage, parent_of
from handrail.core.plan import Plan
from handrail.core.result import Result
from handrail.core.text import Document
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView
from handrail.core.wording import listed
from handrail.tools.files.drafts import draft_patch
from handrail.tools.files.patch.applying import apply_chunks
from handrail.tools.files.patch.model import Operation
from handrail.tools.files.patch.parsing import parse_patch
from handrail.tools.files.planning import (
    EncodingName,
    encoding_remark,
    new_content,
    open_document,
    resolve_file,
    respelled,
)
from handrail.tools.files.write import rewritten


class PatchInput(ToolInput):
    patch: str
    encoding: EncodingName = Field(None, description="For the files whose encoding is only a guess.")


@tool(kind=Kind.EDIT, draft=draft_patch)
async def apply_patch(args: PatchInput, view: WorkspaceView) -> Plan:
    plan = await offload(lambda: _Patching(view, args.encoding).plan(parse_patch(args.patch)))

    async def run(context: Context) -> Result:
        paths = [change.target.path for change in plan.changes]
        weight = sum(
            len(change.content) if isinstance(change, Put) else QUICK_BYTES for change in plan.changes
        )
        await offload(lambda: context.files.note_shown(args.patch, paths), slow=weight > QUICK_BYTES)
        return await plan.run(context)

    return replace(plan, run=run)


@dataclass
class _File:
    """One path, as it is and as the operations so far leave it. None stands for no file."""

    target: Target
    before: bytes | None
    after: bytes | None
    mode: int | None = None
    moved_from: "_File | None" = None
    encoding: Encoding | None = None
    """Found once, since a second guess at the changed bytes could differ."""
    replaces_folder: bool = False


class _Patching:
    """Plays the operations through in memory, so that each path changes once, or nothing does."""

    def __init__(self, view: WorkspaceView, encoding: str | None) -> None:
        self._view = view
        self._encoding = encoding
        self._files: dict[str, _File] = {}
        self._unread_removals: list[Remove] = []
        self._leaving: dict[str, str] = {}
        """The files that the patch deletes or renames, each with the name that it gives them."""

    def plan(self, operations: list[Operation]) -> Plan:
        leaving = (each.path for each in operations if each.action == "delete" or each.move_to)
        self._leaving = {self._view.resolve(path, follow=False).path: path for path in leaving}
        perform = {"add": self._add, "delete": self._delete, "update": self._update}
        done = [perform[operation.action](operation) for operation in operations]
        changes = self._changes()
        if not changes:
            raise Failed(
                "Not applied: the patch would leave every file as it is. Check its `-` and `+` lines."
            )
        files = list(self._files.values())
        paths = [file.target.shown for file in files] + [gone.target.shown for gone in self._unread_removals]
        return Plan.changing(
            *changes,
            title=f"Patch {listed(paths, 3)}",
            summary="\n".join(done),
            diff=lambda: "".join(
                unified_diff(file.target.shown, file.before, file.after, encoding=file.encoding)
                for file in files
            ),
            data={"paths": paths},
        )

    def _file(self, target: Target) -> _File:
        if target.path not in self._files:
            content = self._view.read_bytes(target) if self._view.stat(target) else None
            self._files[target.path] = _File(target, content, content)
        return self._files[target.path]

    def _document(self, file: _File, content: bytes) -> Document:
        """A patch spans files, so its `encoding` leaves alone those that are plainly in another."""
        document = Document(content, file.target.shown, file.encoding)
        if document.encoding.guessed and self._encoding:
            document = open_document(file.target, content, self._encoding)
        file.encoding = document.encoding
        return document

    def _destination(self, path: str) -> Target:
        """A new name does not stand for its look-alike if that is what the patch takes away."""
        target = resolve_file(self._view, path)
        return target if self._leaving.get(target.path, path) == path else respelled(self._view, path, target)

    def _overwritable(self, path: str) -> _File:
        target = self._destination(path)
        if (found := self._view.stat(target)) and stat.S_ISDIR(found.st_mode):
            # git puts the new file before the deletions that make room for it.
            self._files.setdefault(target.path, _File(target, None, None, replaces_folder=True))
        file = self._file(target)
        if file.after is not None and file.before is not None:
            self._view.ensure_current(file.target, file.before)
        return file

    def _add(self, operation: Operation) -> str:
        file = self._overwritable(operation.path)
        text = "".join(f"{line}\n" for chunk in operation.chunks for line in chunk.new)
        if operation.chunks and operation.chunks[-1].final_newline is False:
            text = text.removesuffix("\n")
        file.mode = operation.mode
        if file.after is None:
            file.after = new_content(file.target, text)
            return f"Created {file.target.shown}."
        file.after = rewritten(self._document(file, file.after), text)
        return f"Replaced {file.target.shown}."

    def _delete(self, operation: Operation) -> str:
        target = self._view.resolve(operation.path, follow=False)
        found = self._view.stat(target)
        if found and stat.S_ISDIR(found.st_mode):
            raise Failed(f"Not applied: {target.shown} is a folder. Remove it with the delete tool.")
        if found and (not stat.S_ISREG(found.st_mode) or found.st_size > self._view.limits.edit_bytes):
            self._unread_removals.append(Remove(target))
            return f"Deleted {target.shown}."
        file = self._file(target)
        if file.after is None:
            raise self._view.missing(target)
        if operation.chunks:
            document = self._document(file, file.after)
            if apply_chunks(document, operation.chunks)[0] not in (b"", document.encoding.bom):
                raise Failed(f"Not applied: {target.shown} holds more than the diff deletes. Read it again.")
        file.after = file.moved_from = file.encoding = None
        return f"Deleted {target.shown}."

    def _update(self, operation: Operation) -> str:
        file = self._file(resolve_file(self._view, operation.path))
        name = file.target.shown
        if file.after is None and operation.fills_an_empty_file:
            return self._add(operation)
        if file.after is None:
            raise self._view.missing(file.target)
        remarks = ""
        if operation.chunks:
            document = self._document(file, file.after)
            file.after, steps = apply_chunks(document, operation.chunks)
            if marked_encoding(file.after).bom != document.encoding.bom:
                file.encoding = None
            remarks = (f" Matched {listed(steps)}." if steps else "") + encoding_remark(document.encoding)
        file.mode = operation.mode or file.mode
        if operation.move_to is None or self._destination(operation.move_to).path == file.target.path:
            return f"Updated {name}.{remarks}"
        if self._view.resolve(operation.path, follow=False).path != file.target.path:
            raise Failed(f"Not applied: {operation.path} is a symbolic link. Rename it with the move tool.")
        moved = self._overwritable(operation.move_to)
        moved.after, moved.mode, moved.moved_from = file.after, file.mode, file.moved_from or file
        moved.encoding = file.encoding
        file.after = file.moved_from = file.encoding = None
        return f"Moved {name} to {moved.target.shown}.{remarks}"

    def _changes(self) -> list[Change]:
        """A file that leaves its place for good is renamed, so that it keeps its mode and owner."""
        renames = {
            file.target.path: source
            for file in self._files.values()
            if (source := self._origin(file)) and not _are_nested(source.target, file.target)
        }
        leaving = {source.target.path for source in renames.values()}
        first: list[Change] = list(dict.fromkeys(self._unread_removals))
        last: list[Change] = []
        for path, file in self._files.items():
            source = renames.get(path, file)
            # Where a folder becomes a file, or a file a folder, the old has to go first.
            waits = file.replaces_folder or any(above in self._files for above in lineage(parent_of(path)))
            changes = last if waits and file.after is not None else first
            if file.replaces_folder and file.after is not None:
                changes.append(self._emptied(file.target))
            if file.after is not None and (file.after != source.before or file.mode):
                mode = file.mode or (self._carried_mode(file) if source is file else None)
                changes.append(Put(source.target, file.after, source.before, mode))
            if file.before is not None and path not in leaving and (file.after is None or source is not file):
                changes.append(Remove(file.target, before=file.before))
            if source is not file:
                changes.append(Move(source.target, file.target))
        return first + last

    def _origin(self, file: _File) -> _File | None:
        source = file.moved_from
        return source if source and source.before is not None and source.after is None else None

    def _carried_mode(self, file: _File) -> int | None:
        """For a file that cannot be renamed, since it takes the place of its own folder or the reverse."""
        found = (source := self._origin(file)) and self._view.stat(source.target)
        return found.st_mode & 0o777 if found else None

    def _emptied(self, folder: Target) -> Remove:
        """The removal of a folder in which the patch leaves nothing but folders."""
        gone = {removal.target.path for removal in self._unread_removals}
        gone |= {path for path, file in self._files.items() if file.after is None}
        folders = []
        for prefix, entries in self._view.walk(folder):
            for name, kind in entries:
                if kind == "folder":
                    folders.append(prefix + name)
                elif folder.child(prefix + name).path not in gone:
                    raise Failed(
                        f"Not applied: {folder.shown} is a folder, and the patch does not delete all that "
                        "is in it. Delete the rest too, or give the file another name."
                    )
        return Remove(folder, tuple(folders))


def _are_nested(one: Target, other: Target) -> bool:
    return is_within(one.path, other.path) or is_within(other.path, one.path)
