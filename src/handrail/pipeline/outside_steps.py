"""Divides what one long command changes into steps, by the calls that the agent in it announces.

The kernel tells what changed, and the announcements only when. An agent may never announce a call's end, so
two calls are known to have overlapped only once the earlier one does end.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from handrail.core.paths import is_within
from handrail.core.ports.history import StepKind
from handrail.core.wording import clipped
from handrail.history.history import History

_LONGEST_PART = 100
_QUIET_SECONDS, _QUIET_BETWEEN_SECONDS = 2, 0.2


@dataclass(eq=False)
class Span:
    """The time in which one call may change files."""

    id: str
    title: str
    targets: tuple[str, ...] = ()
    """The files that it names, if it changes no others."""
    first_part: int = 0
    step: int | None = None

    def may_have_changed(self, names: Collection[str]) -> bool:
        return not self.targets or any(
            is_within(each, name.rstrip("/")) for name in names for each in self.targets
        )


@dataclass
class _Part:
    """The time from one announcement to a later one."""

    spans: list[Span]
    title: str
    steps: dict[int, str] = field(default_factory=dict)
    """With their titles as stored. There are several if others have made steps meanwhile."""
    changed: dict[str, None] = field(default_factory=dict)


class OutsideSteps:
    """It blocks, and takes one caller at a time."""

    def __init__(self, history: History, title: str, between: str) -> None:
        """`title` is that of the open step, and `between` for changes that belong to no call."""
        self._history = history
        self._between = between
        self._parts = [_Part([], title)]
        self._together: list[Span] = []
        """Calls that began with no end between them, and have not ended."""
        self._has_ended_one = False
        self._written, self._written_at = 0, 0.0
        self.notes: list[str] = []

    @property
    def changed(self) -> list[str]:
        return list(dict.fromkeys(name for part in self._parts for name in part.changed))

    @property
    def steps(self) -> list[int]:
        return [step for part in self._parts for step in part.steps]

    @property
    def is_between_calls(self) -> bool:
        return not self._together

    def are_newest(self) -> bool:
        """Whether no work of others lies among or after them."""
        if not (own := set(self.steps)):
            return True
        first, newest = min(own), max((each.id for each in self._history.steps(1)), default=0)
        since = (
            each for each in self._history.steps(max(newest - first, 0)) if each.id > first and each.changed
        )
        return all(each.id in own or each.kind in (StepKind.UNDO, StepKind.REDO) for each in since)

    def begin(self, span: Span) -> None:
        self.record()
        self._start_part([span], span.title, span.id)
        span.first_part = len(self._parts) - 1
        if self._has_ended_one:
            self._together, self._has_ended_one = [], False
        self._together.append(span)

    def end(self, span: Span) -> None:
        self.record()
        for part in self._parts[span.first_part :]:
            part.spans += [span] * (span not in part.spans)
            self._name(part)
            if part.steps and span.may_have_changed(part.changed):
                span.step = max(part.steps)
        self._has_ended_one = True
        if span in self._together:
            self._together.remove(span)
        if not self._together:
            self._start_part([], self._between, "")

    def end_all(self) -> None:
        self.record()
        self._together = []
        self._start_part([], self._between, "")

    def leave_running(self, span: Span) -> None:
        self._between = f"Between calls, after starting: {span.title}"

    def record(self) -> None:
        step, part = self._history.step_so_far(), self._parts[-1]
        self._written = 0
        self.notes += step.notes
        if step.id is not None:
            part.steps.setdefault(step.id, part.title)
            part.changed |= dict.fromkeys(step.changed)
            self._name(part)

    def is_due(self) -> bool:
        """Whether there are changes to `record`, and no more have come for a while.

        Until then no other session can undo them, and the end of a call that the user stopped may never come.
        """
        if (written := self._history.unrecorded_bytes()) != self._written:
            self._written, self._written_at = written, time.monotonic()
        quiet = _QUIET_BETWEEN_SECONDS if self.is_between_calls else _QUIET_SECONDS
        return bool(written) and time.monotonic() - self._written_at > quiet

    def _start_part(self, spans: list[Span], title: str, call_id: str) -> None:
        self._history.hand_over(title, call_id)
        self._parts.append(_Part(spans, title))

    def _name(self, part: _Part) -> None:
        titles = [span.title for span in part.spans if span.may_have_changed(part.changed)]
        title = titles[0] if titles else part.title
        if titles[1:]:
            title = f"{len(titles)} calls in parallel: " + "; ".join(
                clipped(t, _LONGEST_PART) for t in titles
            )
        for step, stored in part.steps.items():
            if stored != title:
                self._history.retitle(step, title)
                part.steps[step] = title
