"""Answers the proxy's questions about hosts, which come from its threads while a command runs."""

import asyncio
import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import dataclass, field

from handrail.core.decision import Decision, Finding, Layer, Verdict
from handrail.core.effects import Connect, Escalate, KeyUse
from handrail.core.ports.network import HostRuling
from handrail.core.result import Result, Status
from handrail.pipeline.asking import Question, Ruling
from handrail.pipeline.audit import AuditLog, Caller
from handrail.pipeline.call import Call
from handrail.pipeline.session_policy import SessionPolicy
from handrail.policy.connections import PROXY, host_query, objection_to_address, objection_to_host
from handrail.policy.decide import Query


@dataclass(eq=False)
class HostGate:
    """A `HostJudge` that can prompt. One answer serves all of a command's connections to that host."""

    _policy: SessionPolicy
    _audit: AuditLog
    _session_id: str
    _background_call: Callable[[], Call]
    _loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    _command: Call | None = None
    _running: frozenset[Call] = frozenset()
    _answered: set[Connect] = field(default_factory=set)
    _asked: dict[Connect, asyncio.Task[HostRuling]] = field(default_factory=dict)
    _other_questions: set[Future[Ruling]] = field(default_factory=set)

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
    def beside_others(self) -> Iterator[None]:
        """The session's approvers are asked for it. Answers end with it, and open questions stay."""
        self._forget_answers()
        try:
            yield
        finally:
            self._forget_answers()

    @contextmanager
    def opened_by(self, call: Call) -> Iterator[None]:
        """A person who approved this very address has named it, as a private one requires."""
        self._running |= {call}
        try:
            yield
        finally:
            self._running -= {call}

    def names(self, destination: Connect) -> bool:
        return destination in self._approved() or self._policy.current.names_host(destination)

    def screen(self, destination: Connect) -> HostRuling:
        objection = objection_to_host(self._policy.current, destination)
        return HostRuling(not objection, objection)

    def objection(self, destination: Connect, address: str, widen: Escalate | None) -> str:
        return objection_to_address(self._policy.current, destination, address, self._approved(), widen)

    def note_refusal(self, destination: Connect, reason: str) -> None:
        finding = Finding(Verdict.DENY, Layer.BUILT_IN, str(destination), reason)
        self._record(host_query(destination), Decision(Verdict.DENY, (finding,)))

    def withdraw(self) -> None:
        for question in self._asked.values():
            question.cancel()
        for other in self._other_questions.copy():
            other.cancel()
        self._asked.clear()
        self._answered.clear()

    def judge(self, destination: Connect) -> HostRuling:
        asking: Future[HostRuling] = asyncio.run_coroutine_threadsafe(self._judge(destination), self._loop)
        try:
            return asking.result()
        except CancelledError:
            return HostRuling(False, f"The question about {destination.address} was withdrawn. Try again.")

    def judge_key_use(self, use: KeyUse, title: str, shown: str) -> HostRuling:
        ruling = self.rule_on(Query(PROXY, {"use": str(use)}, (use,)), title, shown)
        return _for_proxy(ruling) if ruling else HostRuling(False, "The question was withdrawn. Try again.")

    def rule_on(self, query: Query, title: str, diff: str = "") -> Ruling | None:
        """Judge and audit what else a running command wants. It blocks, and gives None if withdrawn."""
        asking = asyncio.run_coroutine_threadsafe(self._rule_on(query, title, diff), self._loop)
        self._other_questions.add(asking)
        try:
            return asking.result()
        except CancelledError:
            return None
        finally:
            self._other_questions.discard(asking)

    def _forget_answers(self) -> None:
        self._asked = {host: question for host, question in self._asked.items() if not question.done()}
        self._answered.clear()

    async def _rule_on(self, query: Query, title: str, diff: str = "") -> Ruling:
        question = Question(self._command or self._background_call(), query, title, lambda: diff)
        decision = await question.decide()
        ruling = await question.without_a_person(decision) or await question.ask(decision)
        self._record(query, ruling.decision)
        return ruling

    async def _judge(self, destination: Connect) -> HostRuling:
        if destination not in self._asked:
            self._asked[destination] = asyncio.create_task(self._ask(destination))
        return await asyncio.shield(self._asked[destination])

    async def _ask(self, destination: Connect) -> HostRuling:
        title = f"A command wants to connect to {destination.address}"
        ruling = await self._rule_on(host_query(destination), title)
        if _person_approved(ruling.decision):
            self._answered.add(destination)
        return _for_proxy(ruling)

    def _approved(self) -> set[Connect]:
        """The destinations to which a person has said yes, for the calls that are running."""
        approved = set(self._answered)
        for call in self._running:
            planned = dict.fromkeys((e for e in call.plan.effects if type(e) is Connect), call.decision)
            decided = (call.later_decisions | planned).items()
            approved |= {e for e, decision in decided if type(e) is Connect and _person_approved(decision)}
        return approved

    def _record(self, query: Query, decision: Decision) -> None:
        caller = Caller(f"{self._session_id}-{os.urandom(4).hex()}", self._session_id)
        status = Status.OK if decision.verdict is Verdict.ALLOW else Status.DENIED
        self._audit.record_decision(caller, query.tool, dict(query.arguments), decision)
        self._audit.record_outcome(caller, Result(status=status), 0)


def _for_proxy(ruling: Ruling) -> HostRuling:
    allowed = ruling.decision.verdict is Verdict.ALLOW
    return HostRuling(allowed, ruling.refusal.removeprefix("Denied. ").replace("\n", " "))


def _person_approved(decision: Decision | None) -> bool:
    return bool(decision and decision.findings[-1][:2] == (Verdict.ALLOW, Layer.APPROVER))
