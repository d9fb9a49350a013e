"""What the rules alone say about a host that a command connects to."""

import os
from dataclasses import replace

from handrail.core.decision import Decision, Finding, Layer, Verdict
from handrail.core.effects import Connect
from handrail.core.ports.network import HostRuling
from handrail.core.result import Result, Status
from handrail.pipeline.audit import AuditLog, Caller
from handrail.pipeline.session_policy import SessionPolicy
from handrail.policy.decide import Query

PROXY = "proxy"
"""Stands where a tool's name would, in rules and in the audit log."""


def host_query(destination: Connect) -> Query:
    return Query(PROXY, {"address": destination.address}, (destination,))


class HostRules:
    """A `HostJudge` with no one to ask."""

    def __init__(self, policy: SessionPolicy, audit: AuditLog, session_id: str) -> None:
        self._policy = policy
        self._audit = audit
        self._session_id = session_id

    def judge(self, destination: Connect) -> HostRuling:
        decision = self._policy.decide(host_query(destination))
        self.record(destination, decision)
        return _ruling(decision, decision.verdict is Verdict.ALLOW)

    def screen(self, destination: Connect) -> HostRuling:
        decision = self._policy.decide(replace(host_query(destination), by_person=True))
        return _ruling(decision, decision.verdict is not Verdict.DENY)

    def names(self, destination: Connect) -> bool:
        return self._policy.current.names_host(destination)

    def note_refusal(self, destination: Connect, reason: str) -> None:
        finding = Finding(Verdict.DENY, Layer.BUILT_IN, str(destination), reason)
        self.record(destination, Decision(Verdict.DENY, (finding,)))

    def record(self, destination: Connect, decision: Decision) -> None:
        caller = Caller(f"{self._session_id}-{os.urandom(4).hex()}", self._session_id)
        status = Status.OK if decision.verdict is Verdict.ALLOW else Status.DENIED
        self._audit.record_decision(caller, PROXY, {"address": destination.address}, decision)
        self._audit.record_outcome(caller, Result(status=status), 0)


def _ruling(decision: Decision, allowed: bool) -> HostRuling:
    return HostRuling(allowed, "" if allowed else " ".join((*decision.reasons, *decision.remedies)))
