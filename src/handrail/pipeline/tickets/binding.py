"""What a person's yes rests on, and whether that still holds."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256

from handrail.core.changes import Copy, Move, Put
from handrail.core.decision import Decision, Verdict
from handrail.core.effects import JobInput, Read, Write
from handrail.core.errors import Failed, HandrailError
from handrail.core.paths import Target
from handrail.pipeline.call import Call
from handrail.pipeline.rechecking import changed_lines
from handrail.pipeline.tickets.requests import to_data

_LONGEST_CHAIN = 1000


@dataclass(frozen=True)
class Shown:
    plan: str
    """A digest of what the call would do."""
    files: dict[str, str]
    """The version of each file that it would change, move or copy."""
    asked: list[str]
    opens: object
    read_only: bool

    @classmethod
    def of(cls, call: Call, decision: Decision) -> "Shown":
        asked = [finding.subject for finding in decision.deciding]
        return cls(_digest(call), _versions(call), asked, to_data(decision.opens), decision.read_only)

    def covers(self, decision: Decision) -> bool:
        """Whether the policy asks about nothing more than it did."""
        asked = {finding.subject for finding in decision.findings if finding.verdict is Verdict.ASK}
        return asked <= set(self.asked) and to_data(decision.opens) in (None, self.opens)


@dataclass
class Resumption:
    """Implements `Resumed`."""

    call: Call
    shown: Shown
    since: float
    _before: dict[str, str] = field(default_factory=dict)

    def ensure_as_shown(self) -> None:
        self._before = _versions(self.call)
        self.ensure_same_files()
        if _digest(self.call) != self.shown.plan:
            raise not_as_shown()

    def ensure_same_files(self) -> None:
        call = self.call
        for path, then in self.shown.files.items():
            target = call.agent.view.resolve(path, follow=False)
            now = self._before.get(path) or _version(call, target)
            if now not in _approved_after(call, path, then, self.since):
                raise Failed(
                    f"Nothing was done: {target.shown} has changed since the user was asked. "
                    "Read it, and call again."
                )

    def note_changes(self) -> None:
        """Two edits of a file are often shown together, and the first must not void the yes to the second."""
        with suppress(HandrailError, OSError):  # Without the note, that second edit is refused.
            for target in _targets(self.call):
                if (now := _version(self.call, target)) != (then := self._before[target.path]):
                    self.call.session.records.put(f"after {then} {target.path}", now)


def not_as_shown() -> Failed:
    return Failed("Nothing was done: the call would no longer do what the user was shown. Make it again.")


def _approved_after(call: Call, path: str, version: str, since: float) -> Iterator[str]:
    """This version, and those that approved calls have made of it since."""
    for _ in range(_LONGEST_CHAIN):
        yield version
        change = call.session.records.get(f"after {version} {path}")
        if not change or change.made <= since:
            return
        version, since = change.value, change.made


def _digest(call: Call) -> str:
    plan = call.plan
    # Another session's job of that name is another program.
    session = call.session.id if any(isinstance(each, JobInput) for each in plan.effects) else ""
    said = [call.name, call.arguments, call.agent.label, session, plan.title, changed_lines(plan)]
    # Each session has its private /tmp in another place.
    effects = [
        each._replace(target=each.target._replace(real="")) if isinstance(each, Read | Write) else each
        for each in plan.effects
    ]
    text = json.dumps([said, to_data(tuple(effects))], sort_keys=True, default=repr)
    return sha256(text.encode()).hexdigest()


def _targets(call: Call) -> list[Target]:
    changes = call.plan.changes
    sources = [change.source for change in changes if isinstance(change, Move | Copy)]
    return [*sources, *(change.target for change in changes)] if changes else call.writes


def _versions(call: Call) -> dict[str, str]:
    """What a plan has read counts, not what is there a moment later."""
    puts = (change for change in call.plan.changes if isinstance(change, Put))
    read = {put.target.path: sha256(put.before).hexdigest() for put in puts if put.before is not None}
    return {target.path: read.get(target.path) or _version(call, target) for target in _targets(call)}


def _version(call: Call, target: Target) -> str:
    view = call.agent.view
    found = view.stat(target)
    if found is None or stat.S_ISDIR(found.st_mode):
        return "folder" if found else "nothing"  # The effects name all that is in a folder.
    if stat.S_ISLNK(found.st_mode):
        return f"link to {os.readlink(target.real)}"
    with suppress(Failed, OSError):  # It is too large, unreadable or special.
        return sha256(view.read_bytes(target)).hexdigest()
    return f"{found.st_size} bytes at {found.st_mtime_ns}"
