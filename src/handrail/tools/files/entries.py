"""Making, moving, copying and deleting. A folder's change names everything in it, for the policy to judge."""

import stat
from collections.abc import Callable
from dataclasses import replace

from handrail.core.changes import Copy, MakeFolder, Move, Remove
from handrail.core.diff import unified_diff
from handrail.core.effects import Read
from handrail.core.errors import Failed
from handrail.core.offload import QUICK_BYTES, offload
from handrail.core.paths import Target, is_within, name_of
from handrail.core.plan import Plan
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView
from handrail.core.wording import count
from handrail.tools.files.planning import respelled

_MOST_ENTRIES = 100_000


class PathInput(ToolInput):
    path: str


class TransferInput(ToolInput):
    source: str
    destination: str


@tool(kind=Kind.EDIT, deferred=True)
async def mkdir(args: PathInput, view: WorkspaceView) -> Plan:
    target = view.resolve(args.path)
    title = f"Make the folder {target.shown}"
    found = view.stat(target)
    if found is None:
        return Plan.changing(MakeFolder(target), title=title, summary=f"Made the folder {target.shown}.")
    if stat.S_ISDIR(found.st_mode):
        return Plan.answering(title, Result(f"The folder {target.shown} exists already."), Read(target))
    raise Failed(f"Not made: {target.shown} exists and is not a folder. Choose another name.")


@tool(kind=Kind.EDIT, deferred=True)
async def delete(args: PathInput, view: WorkspaceView) -> Plan:
    target = view.resolve(args.path, follow=False)
    _spare_workspace(view, target)
    contents = await _contents(view, target)
    what = _described(target, contents)
    plan = await _planned(Remove(target, contents), f"Delete {what}", f"Deleted {what}.")
    return replace(plan, diff=_loss(view, target))


@tool(kind=Kind.EDIT, deferred=True)
async def move(args: TransferInput, view: WorkspaceView) -> Plan:
    source = view.resolve(args.source, follow=False)
    _spare_workspace(view, source)
    target = _free_place(view, source, args.destination)
    contents = await _contents(view, source)
    what = f"{_described(source, contents)} to {target.shown}"
    return await _planned(Move(source, target, contents), f"Move {what}", f"Moved {what}.")


@tool(kind=Kind.EDIT, deferred=True)
async def copy(args: TransferInput, view: WorkspaceView) -> Plan:
    source = view.resolve(args.source, follow=False)
    target = _free_place(view, source, args.destination)
    contents = await _contents(view, source)
    what = f"{_described(source, contents)} to {target.shown}"
    return await _planned(Copy(source, target, contents), f"Copy {what}", f"Copied {what}.")


async def _planned(change: Remove | Move | Copy, title: str, summary: str) -> Plan:
    return await offload(
        lambda: Plan.changing(change, title=title, summary=summary), slow=bool(change.contents)
    )


def _spare_workspace(view: WorkspaceView, target: Target) -> None:
    if is_within(view.root, target.path):
        raise Failed(f"Not changed: {target.path} is or holds the workspace. Name what is in it instead.")


def _free_place(view: WorkspaceView, source: Target, destination: str) -> Target:
    target = view.resolve(destination, follow=False)
    if target.path == source.path:
        target = respelled(view, destination, target)
    found = view.stat(target)
    is_folder = (
        stat.S_ISDIR(found.st_mode) if found else destination.endswith("/") and not _is_folder(view, source)
    )
    if is_folder and target.path != source.path:
        inside = target.child(name_of(source.path)).shown
        raise Failed(
            f"Not changed: {target.shown} names a folder. Give the whole new path, such as {inside}."
        )
    if found:
        raise Failed(f"Not changed: {target.shown} exists. Delete it first, or choose another name.")
    if is_within(target.path, source.path):
        raise Failed(f"Not changed: {target.shown} is inside {source.shown}. Choose a place outside it.")
    return target


def _is_folder(view: WorkspaceView, target: Target) -> bool:
    found = view.stat(target)
    if found is None:
        raise view.missing(target)
    return stat.S_ISDIR(found.st_mode)


async def _contents(view: WorkspaceView, target: Target) -> tuple[str, ...]:
    return await offload(lambda: _all_under(view, target)) if _is_folder(view, target) else ()


def _all_under(view: WorkspaceView, folder: Target) -> tuple[str, ...]:
    listings = view.walk(folder, limit=_MOST_ENTRIES + 1)
    contents = tuple(prefix + name for prefix, entries in listings for name, _ in entries)
    if len(contents) > _MOST_ENTRIES:
        raise Failed(f"Not changed: {folder.shown} holds over {_MOST_ENTRIES:,} entries. Use a command.")
    return contents


def _described(target: Target, contents: tuple[str, ...]) -> str:
    return target.shown + (f" (with {count(len(contents), 'entry', 'entries')})" if contents else "")


def _loss(view: WorkspaceView, target: Target) -> Callable[[], str] | None:
    """The diff of deleting a small file."""
    found = view.stat(target)
    if not found or not stat.S_ISREG(found.st_mode) or found.st_size > QUICK_BYTES:
        return None
    try:
        content = view.read_bytes(target)
    except PermissionError:
        return None
    return lambda: unified_diff(target.shown, content, None)
