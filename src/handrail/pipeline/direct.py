"""A person's own actions, such as `handrail exec`: judged, audited and undoable, with no one to ask.

This road needs no event loop and no schemas, which would take longer to import than a command to run.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from typing import Any

from handrail.core.changes import ChangeSet, effects_of
from handrail.core.decision import Confinement, Decision, Finding, Verdict
from handrail.core.effects import Effect, Execute
from handrail.core.errors import Denied, HandrailError
from handrail.core.result import Result, Status
from handrail.core.wording import clipped
from handrail.history.history import History
from handrail.pipeline.audit import AuditLog, Caller
from handrail.pipeline.session_policy import SessionPolicy, refusal_text
from handrail.policy.decide import Query

PreHooks = Callable[[Mapping[str, Any], str], Finding | None]
"""From the arguments and the call's id, what the user's `pre_tool` hooks on `bash` say."""


class Direct:
    def __init__(
        self, session_id: str, policy: SessionPolicy, audit: AuditLog, history: History, hooks: PreHooks
    ) -> None:
        self._session_id = session_id
        self._policy = policy
        self._audit = audit
        self._history = history
        self._hooks = hooks

    def run(self, effect: Execute, run: Callable[[Confinement], Result]) -> Result:
        """Raises `Denied`. What the history has to say is added to the result's text."""
        arguments = {"command": effect.command}
        caller = self._caller()
        query = Query("bash", arguments, (effect,), self._hooks(arguments, caller.call_id), by_person=True)

        def checkpointed(decision: Decision) -> Result:
            confinement = Confinement(decision.read_only, decision.granted)
            if effect.preview or decision.read_only:
                self._history.recover()
                return run(confinement)
            self._history.start()
            checkpoint = self._history.begin(f"exec {clipped(effect.command, 200)}", caller.call_id)
            try:
                result = run(confinement)
            finally:
                step = self._history.finish(checkpoint)
            return result.extended(*step.notes, step=step.id, changed=list(step.changed))

        return self._audited(caller, query, checkpointed)

    def commit(self, changes: ChangeSet, title: str) -> Result:
        """Raises `Denied`."""
        caller = self._caller()
        effects = tuple(effect for change in changes for effect in effects_of(change))

        def commit(decision: Decision) -> Result:
            self._history.start()
            step = self._history.commit(changes, title, caller.call_id)
            return Result().extended(*step.notes, step=step.id, changed=list(step.changed))

        return self._audited(
            caller, Query("apply_preview", {"title": title}, effects, by_person=True), commit
        )

    def allows(self, effect: Effect) -> bool:
        return (
            self._policy.decide(Query("apply_preview", {}, (effect,), by_person=True)).verdict
            is Verdict.ALLOW
        )

    def _caller(self) -> Caller:
        return Caller(f"{self._session_id}-{os.urandom(4).hex()}", self._session_id)

    def _audited(self, caller: Caller, query: Query, act: Callable[[Decision], Result]) -> Result:
        started = time.monotonic()
        decision = self._policy.decide(query)
        self._audit.record_decision(caller, query.tool, query.arguments, decision)
        result = Result(status=Status.CANCELLED)
        try:
            if decision.verdict is not Verdict.ALLOW:
                raise Denied(refusal_text(decision))
            result = act(decision)
        except Exception as error:
            result = error.to_result() if isinstance(error, HandrailError) else Result(status=Status.FAILED)
            raise
        finally:
            self._audit.record_outcome(caller, result, time.monotonic() - started)
        return result
