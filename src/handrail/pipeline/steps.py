"""Puts what a call changes into the history, as one step."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from handrail.core.changes import ChangeSet, Link, MakeFolder, Put, Remove
from handrail.core.effects import Escalate
from handrail.core.offload import QUICK_BYTES, offload
from handrail.core.os_names import from_os
from handrail.core.outline import by_folder, is_in_cache
from handrail.core.paths import is_within, outermost
from handrail.core.wording import count, listed, on_one_line
from handrail.history.following import Checkpoint
from handrail.history.history import Step
from handrail.pipeline.call import Call
from handrail.pipeline.masking import check_real_values_stay

QUICK_CHANGES = 8
MOST_NAMES = 12


@asynccontextmanager
async def checkpointed(call: Call, *, list_changes: bool) -> AsyncIterator[Checkpoint]:
    """What the call's commands and commits change inside this block is one step, however the block ends."""
    history = call.session.history
    no_undo = any(isinstance(effect, Escalate) and effect.no_undo for effect in call.plan.effects)
    opened = list(filter(None, [history.begin_if_quick(call.title, call.id, no_undo)]))

    def note(step: Step) -> None:
        if list_changes and (changed := [name for name in step.changed if not is_in_cache(name)]):
            call.notes.append(f"Changed {changed_paths(changed)}.")
        call.notes += step.notes
        _note_step(call, step)

    try:
        if not opened:
            slow = call.session.settings.history.enabled
            await offload(lambda: opened.append(history.begin(call.title, call.id, no_undo)), slow=slow)
        yield opened[0]
    finally:
        if opened and (step := history.finish_if_quick(opened[0])):
            note(step)
        elif opened:
            await offload(lambda: note(history.finish(opened[0])), slow=call.session.settings.history.enabled)


async def scan_from_now(call: Call, checkpoint: Checkpoint) -> None:
    """For what no listener sees: the workspace, and the places outside that the call is known to write."""
    runner, workspace = call.session.runner, call.session.workspace

    def start() -> None:
        declared = call.writes if call.plan.writes_directly else []
        named = [
            each.path for each in declared if each.real == each.path and not is_within(each.path, workspace)
        ]
        opened = runner.writable_elsewhere(call.confinement) if call.runs_commands else ()
        call.session.history.start_scan(checkpoint, outermost((*opened, *named)))

    await offload(start)


@asynccontextmanager
async def swept_afterwards(call: Call) -> AsyncIterator[None]:
    """What file tools put together piece by piece, such as a bare repository, is swept as a command's is."""
    runner = call.session.runner
    visits: list[object] = []

    def sweep() -> None:
        runner.leave(visits[0])
        call.notes += runner.sweep()

    try:
        await offload(lambda: visits.append(runner.enter()), slow=runner.would_block(to_spawn=False))
        yield
    finally:
        if visits:
            await offload(sweep, slow=runner.would_block(to_spawn=False))


async def commit(call: Call, changes: ChangeSet) -> list[str]:
    """Gives the committer's remarks."""
    for guard in call.session.change_guards:
        await guard(call.id, changes)
    history = call.session.history

    def write() -> list[str]:
        check_real_values_stay(call, changes)
        puts = (change for change in changes if isinstance(change, Put))
        call.session.runner.secrets.announce({put.target.path: put.content for put in puts})
        step = history.commit(changes, call.title, call.id)
        call.committed = True
        if not call.variant:  # The model has not seen what a program writes.
            call.agent.view.note_committed(changes)
        _note_step(call, step)
        return list(step.notes)

    slow = not _is_small(changes) or history.commit_would_block(changes)
    return await offload(write, slow=slow)


def changed_paths(changed: list[str]) -> str:
    """Such as `2 paths: a and b`."""
    groups = [
        f"{len(positions):,} {f'in {name}' if name else 'others'}" if positions[1:] else name
        for name, positions in by_folder(changed, MOST_NAMES)
    ]
    names = on_one_line(from_os(listed(groups, MOST_NAMES)))
    return f"{count(len(changed), 'path')}: {names}"


def _note_step(call: Call, step: Step) -> None:
    if step.id is not None:
        call.data["step"] = step.id
    if step.changed:
        call.data["changed"] = list(
            dict.fromkeys((*call.data.get("changed", ()), *map(from_os, step.changed)))
        )


def _is_small(changes: ChangeSet) -> bool:
    def size(change: object) -> int:
        if isinstance(change, Put):
            return len(change.content) + len(change.before or b"")
        if isinstance(change, Remove) and change.before is not None:
            return len(change.before)
        return 0 if isinstance(change, Link | MakeFolder) else QUICK_BYTES

    return len(changes) <= QUICK_CHANGES and sum(map(size, changes)) < QUICK_BYTES
