"""Titles and diffs for a call whose arguments are still arriving. Nothing here writes or asks."""

import time

from handrail.core.errors import Denied, HandrailError
from handrail.core.events import EventKind
from handrail.core.offload import offload
from handrail.core.partial_json import parse_partial
from handrail.core.paths import Target
from handrail.pipeline.call import Call
from handrail.pipeline.dialects.translation import sketch

REST_FACTOR = 10
"""After each look it rests this many times as long as the look took, so long inputs cost a tenth."""


class Draft:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._pieces: list[str] = []
        self._length = 0
        self._shown = {EventKind.TITLE: "", EventKind.DIFF: ""}
        self._resting_until = 0.0

    async def feed(self, piece: str) -> None:
        """Add the next piece of the arguments' JSON text."""
        self._length += len(piece)
        if self._length > self._call.session.settings.limits.argument_bytes or not self._call.watched:
            return
        self._pieces.append(piece)
        started = time.monotonic()
        if started < self._resting_until:
            return
        for kind, text in zip(self._shown, await offload(self._look), strict=True):
            if text and text != self._shown[kind]:
                self._shown[kind] = text
                self._call.emit(kind, text, draft=True)
        took = time.monotonic() - started
        self._resting_until = started + took * REST_FACTOR if self._length > 2000 else 0

    def _look(self) -> tuple[str, str]:
        agent = self._call.agent
        try:
            arguments = parse_partial("".join(self._pieces))
            form = agent.catalog.form_named(self._call.name)
            form = form.choose(arguments, agent.view) if form and form.choose else form
            tool = agent.catalog.find(form.tool if form else self._call.name)
            draft = None if agent.catalog.denial_of(tool) else tool.draft
            arguments = sketch(tool, form, arguments)
            return draft(arguments, agent.view.guarded(self._ensure_readable)) if draft else ("", "")
        except (HandrailError, OSError):
            return "", ""  # Half an input is often a wrong one. The call itself will say what is.

    def _ensure_readable(self, target: Target) -> None:
        if not all(map(self._call.agent.policy.may_read, (target.path, target.named))):
            raise Denied(f"{target.shown} may not be read without a prompt.")
