"""A file tool's writes to protected paths, which are judged by content as a command's are."""

import os
import stat
from contextlib import suppress
from dataclasses import replace

from handrail.core.changes import Change, Copy, Link, Move, Put, Remove, Version
from handrail.core.effects import Write
from handrail.core.errors import Denied
from handrail.core.offload import offload
from handrail.core.paths import is_within
from handrail.core.plan import Plan
from handrail.files.disk import version_at
from handrail.pipeline.asking import QUICK_EFFECTS
from handrail.pipeline.call import Call
from handrail.policy.effects.reversals import without_whole_repositories
from handrail.protection.proposals import Proposal, is_plain_text
from handrail.protection.vouching import Edit


async def with_protected_writes(call: Call, plan: Plan) -> Plan:
    """Sets `call.protected`. The plan's diff gains all that a yes would put in force."""
    runner = call.session.runner
    # The user may have just named new hooks. A person's undo has to work without a sandbox.
    if any(isinstance(each, Write) for each in plan.effects) and (plan.changes or not call.by_person):
        await offload(runner.masks, slow=runner.would_block(to_spawn=False))
    paths = await offload(lambda: _protected_in(call, plan), slow=len(plan.effects) > QUICK_EFFECTS)
    if not paths:
        call.protected = {}
        return plan
    await offload(runner.record_users_commits)
    edits = await offload(lambda: _edits_of(plan, paths))
    # An undo puts a config back whole, as git does.
    whole = frozenset(paths if plan.outcome else ())
    vouched = await offload(lambda: runner.protected.vouching.vouched(edits, whole))
    call.protected = {path: path in vouched for path in paths}

    versions = {path: after for path, (_, after) in edits.items()}
    proposal = await offload(lambda: Proposal(call.session.workspace, versions))
    if why := await offload(
        lambda: proposal.why_unsafe(proposal.edits, call.agent.policy.current.places.own)
    ):
        raise Denied(why)

    def diff() -> str:
        unshown = [path for path, edit in proposal.edits.items() if not (plan.diff and is_plain_text(edit))]
        led_to = proposal.led_to(proposal.edits, call.agent.policy.may_read)
        return (plan.diff() if plan.diff else "") + proposal.diff(unshown, led_to)

    return replace(plan, diff=diff)


def _protected_in(call: Call, plan: Plan) -> list[str]:
    effects = (
        without_whole_repositories(call.session.workspace, plan.effects) if plan.outcome else plan.effects
    )
    return call.session.runner.protected.among(
        [each.target.path for each in effects if isinstance(each, Write)]
    )


def announce_writes(call: Call) -> None:
    """They were approved, so no sweep may take them back."""
    runner, edits = call.session.runner, _edits_of(call.plan, list(call.protected))
    contents = {path: after.content if after else b"" for path, (_, after) in edits.items()}
    runner.protected.expected.announce({path: contents.get(path) for path in call.protected})
    for path, edit in edits.items():
        runner.protected.vouching.note_landed(path, edit, call.by_person)


def _edits_of(plan: Plan, paths: list[str]) -> dict[str, Edit]:
    """For those of the paths whose new content is known."""
    edits = {}
    for path in paths:
        with suppress(LookupError, OSError):
            before = version_at(path)
            edits[path] = before, plan.outcome(path) if plan.outcome else _outcome(plan, path, before)
    return edits


def _outcome(plan: Plan, path: str, before: Version | None) -> Version | None:
    def touches(change: Change) -> bool:
        return is_within(path, change.target.path) or (
            type(change) is Move and is_within(path, change.source.path)
        )

    match list(filter(touches, plan.changes)):
        case [Put(content=content, mode=mode)]:
            return Version(stat.S_IFREG | stat.S_IMODE(mode or (before.mode if before else 0o644)), content)
        case [Link(points_to=aim)]:
            return Version(stat.S_IFLNK, os.fsencode(aim))
        case [Move(source, target) | Copy(source, target)] if is_within(path, target.path):
            return version_at(source.real + path[len(target.path) :])
        case [Remove() | Move()]:
            return None
    raise LookupError(path)
