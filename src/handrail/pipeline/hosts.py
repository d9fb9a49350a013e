"""Answers the proxy's questions about hosts, which come from its threads while a command runs."""

import asyncio
import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager

from handrail.core.decision import Decision, Finding, Layer, Verdict
from handrail.core.effects import Connect
from handrail.core.ports.network import HostRuling
from handrail.core.result import Result, Status
from handrail.pipeline.asking import Question
from handrail.pipeline.audit import AuditLog, Caller
from handrail.pipeline.call import Call
from handrail.pipeline.session_policy import SessionPolicy
from handrail.policy.decide import Query

PROXY = "proxy"
"""Stands where a tool's name would, in rules and in the audit log."""


class HostGate:
    """A `HostJudge` that can prompt. One answer serves all of a command's connections to that host."""

    def __init__(
        self, policy: SessionPolicy, audit: AuditLog, session_id: str, background_call: Callable[[], Call]
    ) -> None:
        self._policy = policy
        self._audit = audit
        self._session_id = session_id
        self._background_call = background_call
        self._loop = asyncio.get_running_loop()
        self._command: Call | None = None
        self._running: frozenset[Call] = frozenset()
        self._answered: set[Connect] = set()
        self._asked: dict[Connect, asyncio.Task[HostRuling]] = {}

    @contextmanager
    def serving(self, call: Call) -> Iterator[None]:
        """While this command runs, questions go to its agent and its approver."""
        self.withdraw()
        self._command = call
        try:
            yield
        finally:
            self._command = None
            self.withdraw()

    @contextmanager
    def opened_by(self, call: Call) -> Iterator[None]:
        """A person who approved this very address has named it, as a private one requires."""
        self._running |= {call}
        try:
            yield
        finally:
            self._running -= {call}

    def names(self, destination: Connect) -> bool:
        approved = any(_person_approved(_decision_on(destination, call)) for call in self._running)
        return approved or destination in self._answered or self._policy.current.names_host(destination)

    def screen(self, destination: Connect) -> HostRuling:
        decision = self._policy.decide(_query(destination, by_person=True))
        refused = decision.verdict is Verdict.DENY
        return HostRuling(not refused, " ".join((*decision.reasons, *decision.remedies)) * refused)

    def note_refusal(self, destination: Connect, reason: str) -> None:
        finding = Finding(Verdict.DENY, Layer.BUILT_IN, str(destination), reason)
        self._record(destination, Decision(Verdict.DENY, (finding,)))

    def withdraw(self) -> None:
        for question in self._asked.values():
            question.cancel()
        self._asked.clear()
        self._answered.clear()

    def judge(self, destination: Connect) -> HostRuling:
        asking: Future[HostRuling] = asyncio.run_coroutine_threadsafe(self._judge(destination), self._loop)
        try:
            return asking.result()
        except CancelledError:
            return HostRuling(False, f"The question about {destination.address} was withdrawn. Try again.")

    async def _judge(self, destination: Connect) -> HostRuling:
        if destination not in self._asked:
            self._asked[destination] = asyncio.create_task(self._ask(destination))
        return await asyncio.shield(self._asked[destination])

    async def _ask(self, destination: Connect) -> HostRuling:
        call = self._command or self._background_call()
        question = Question(call, _query(destination), f"A command wants to connect to {destination.address}")
        decision = await question.decide()
        ruling = await question.without_a_person(decision) or await question.ask(decision)
        self._record(destination, ruling.decision)
        if _person_approved(ruling.decision):
            self._answered.add(destination)
        allowed = ruling.decision.verdict is Verdict.ALLOW
        return HostRuling(allowed, ruling.refusal.removeprefix("Denied. ").replace("\n", " "))

    def _record(self, destination: Connect, decision: Decision) -> None:
        caller = Caller(f"{self._session_id}-{os.urandom(4).hex()}", self._session_id)
        status = Status.OK if decision.verdict is Verdict.ALLOW else Status.DENIED
        self._audit.record_decision(caller, PROXY, {"address": destination.address}, decision)
        self._audit.record_outcome(caller, Result(status=status), 0)


def _query(destination: Connect, by_person: bool = False) -> Query:
    return Query(PROXY, {"address": destination.address}, (destination,), by_person=by_person)


def _decision_on(destination: Connect, call: Call) -> Decision | None:
    return call.decision if destination in call.plan.effects else call.later_decisions.get(destination)


def _person_approved(decision: Decision | None) -> bool:
    return bool(decision and decision.findings[-1][:2] == (Verdict.ALLOW, Layer.APPROVER))
