"""The policy's answer, with the reason for each part of it."""

from enum import StrEnum
from typing import Any, NamedTuple

from handrail.core.effects import Escalate


class Verdict(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"

    @property
    def strictness(self) -> int:
        return (Verdict.ALLOW, Verdict.ASK, Verdict.DENY).index(self)


class Mode(StrEnum):
    PLAN = "plan"
    DEFAULT = "default"
    ACCEPT_EDITS = "accept_edits"
    AUTO = "auto"
    DONT_ASK = "dont_ask"
    BYPASS = "bypass"


class Layer(StrEnum):
    """Who gave a verdict."""

    FLOOR = "floor"
    CEILING = "ceiling"
    RULE = "rule"
    HOOK = "hook"
    GRANT = "grant"
    BUILT_IN = "built_in"
    MODE = "mode"
    """The mode's default. Only such an ask may be answered by the classifier."""
    CLASSIFIER = "classifier"
    APPROVER = "approver"


class Finding(NamedTuple):
    """The verdict on one part of a call."""

    verdict: Verdict
    layer: Layer
    subject: str
    """The part, such as `modify src/app.py` or one command of a pipeline."""
    reason: str
    """A sentence. It names the deciding rule and the file that it came from."""
    remedy: str = ""
    """A sentence on how to get a yes, where there is a way."""
    rule: str = ""
    source: str = ""


class Confinement(NamedTuple):
    """The sandbox that an allowed command runs in."""

    read_only: bool = False
    widen: Escalate | None = None

    @property
    def opened(self) -> tuple[str, ...]:
        return (*self.widen.read, *self.widen.write) if self.widen else ()


class Decision(NamedTuple):
    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    read_only: bool = False
    """Its commands belong in the read-only sandbox."""
    opens: Escalate | None = None
    """What a person's yes opens for this command. A yes from the classifier opens nothing."""
    granted: Escalate | None = None
    """What is open for this command without anyone's yes."""
    commands_only_read: bool = False
    """The analysis found that they write nothing, not even in /tmp."""

    @property
    def deciding(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict is self.verdict]

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(finding.reason for finding in self.deciding))

    @property
    def remedies(self) -> list[str]:
        return list(dict.fromkeys(finding.remedy for finding in self.deciding if finding.remedy))

    def to_dict(self) -> dict[str, Any]:
        findings = [finding._asdict() for finding in self.findings]
        return {"verdict": self.verdict.value, "reasons": self.reasons, "findings": findings}
