"""What holds for a connection after its host was allowed: where the name leads, and what was escalated."""

from collections.abc import Container
from ipaddress import ip_address

from handrail.core.addresses import carried_address, classify, is_localhost
from handrail.core.decision import Verdict
from handrail.core.effects import Connect, Escalate
from handrail.policy.decide import Query, decide
from handrail.policy.facts import Facts
from handrail.policy.patterns.hosts import LOOPBACK, HostPattern, comparable, named_hosts
from handrail.policy.policy import Policy

PROXY = "proxy"
"""Stands where a tool's name would, in rules and in the audit log."""


def host_query(destination: Connect, by_person: bool = False) -> Query:
    return Query(PROXY, {"address": destination.address}, (destination,), by_person=by_person)


def objection_to_host(policy: Policy, destination: Connect) -> str:
    """Empty unless it is denied outright, which neither an escalation nor an earlier yes outranks."""
    decision = decide(policy, host_query(destination, by_person=True), Facts()).decision
    return " ".join((*decision.reasons, *decision.remedies)) if decision.verdict is Verdict.DENY else ""


def objection_to_address(
    policy: Policy, destination: Connect, address: str, approved: Container[Connect], widen: Escalate | None
) -> str:
    """Empty if this address of the destination may be dialled. `approved` is what a person said yes to."""
    parsed, port = ip_address(address), destination.port
    for spelling in filter(None, (parsed, carried_address(parsed))):
        if objection := objection_to_host(policy, Connect(str(spelling), port)):
            return objection
    if (kind := classify(parsed)) == "public":
        return ""
    # A rule on any other name does not count: whoever runs its DNS can point it anywhere.
    names = [reached := Connect(address, port)]
    if comparable(address) == LOOPBACK:
        names += [Connect("localhost", port), *[destination] * is_localhost(destination.host)]
    if any(name in approved or policy.names_host(name) or escalation_names(widen, name) for name in names):
        return ""
    subject = address if address == destination.host else f"{destination.host} leads to {address}, which"
    return (
        f"{subject} is not a public address ({kind}), so it needs a rule that names it. "
        f"To allow it, add the rule net({reached.address})."
    )


def escalated_hosts(widen: Escalate | None) -> list[HostPattern]:
    return list(filter(None, map(named_hosts, widen.hosts if widen else ())))


def escalation_covers(widen: Escalate, destination: Connect) -> bool:
    return widen.all_hosts or any(each.covers(destination) for each in escalated_hosts(widen))


def escalation_names(widen: Escalate | None, destination: Connect) -> bool:
    """Whether it spells out this very address, as a private one requires."""
    host = comparable(destination.host)
    return any(each.host == host and each.matches(host, destination.port) for each in escalated_hosts(widen))
