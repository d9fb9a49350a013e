"""What the pipeline works with: the parts that a session's agents share, and those that each has."""

from collections import deque
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from handrail.commands.runner import Runner
from handrail.core.changes import ChangeGuard
from handrail.core.events import Listener
from handrail.core.kept import KeptShell
from handrail.core.ports.review import Reviewer
from handrail.core.settings import Settings
from handrail.core.view import WorkspaceView
from handrail.files.sealed import SealedRecords
from handrail.history.history import History
from handrail.pipeline.approvals import Approvals
from handrail.pipeline.audit import AuditLog
from handrail.pipeline.catalog import Catalog
from handrail.pipeline.hooks.runner import Hooks
from handrail.pipeline.schedule import Scheduler
from handrail.pipeline.session_policy import SessionPolicy
from handrail.secrets.known import SessionSecrets

Ports = dict[object, Any]
"""The implementation of each port that tools ask for, by its type."""


@dataclass
class SessionParts:
    id: str
    workspace: str
    outputs: str
    settings: Settings
    audit: AuditLog
    records: SealedRecords
    history: History
    runner: Runner
    secrets: SessionSecrets
    hooks: Hooks
    approvals: Approvals
    notices: deque[str]
    """Sentences that wait for the next result."""
    scheduler: Scheduler = field(default_factory=Scheduler)
    listeners: list[Listener] = field(default_factory=list)
    change_guards: list[ChangeGuard] = field(default_factory=list)
    serial: "count[int]" = field(default_factory=lambda: count(1))


@dataclass
class Agent:
    """The main agent, or a sub-agent."""

    policy: SessionPolicy
    view: WorkspaceView
    catalog: Catalog
    ports: Ports
    reviewer: Reviewer | None = None
    label: str = ""
    turn_id: str = ""
    user_request: str = ""
    """What the user asked for in this turn. Only the classifier sees it."""
    shell: KeptShell = field(default_factory=KeptShell)
    was_given_masked_bytes: bool = False
    """By `exec` or `read_bytes`. A program takes those for exact, and reads no note."""

    @property
    def depth(self) -> int:
        return len(self.policy.profiles)
