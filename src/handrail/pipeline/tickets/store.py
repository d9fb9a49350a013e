"""Makes, finds and uses up tickets. A ticket is only the random name of a record in the workspace's state."""

import secrets
from dataclasses import asdict, dataclass
from typing import Any

from handrail.core.approval import ApprovalRequest
from handrail.core.errors import Invalid
from handrail.files.sealed import KEEP_DAYS, SealedRecords
from handrail.pipeline.tickets.binding import Shown
from handrail.pipeline.tickets.requests import request_from_data, request_to_data

_PREFIX = "ticket-"


@dataclass(frozen=True)
class Sent:
    """A call before a dialect or a hook has changed it."""

    tool: str
    arguments: Any
    call_id: str


@dataclass(frozen=True)
class Ticketed:
    sent: Sent
    request: ApprovalRequest | None
    shown: Shown | None
    """Like `request`, None if no one had to be asked."""
    made: float


def issue(records: SealedRecords, sent: Sent, request: ApprovalRequest | None, shown: Shown | None) -> str:
    arguments = sent.arguments.decode() if isinstance(sent.arguments, bytes) else sent.arguments
    stored = {
        "sent": vars(sent) | {"arguments": arguments},
        "request": request and request_to_data(request),
        "shown": shown and asdict(shown),
    }
    ticket = _PREFIX + secrets.token_hex(16)
    records.put(ticket, stored)
    return ticket


def find(records: SealedRecords, ticket: object) -> Ticketed:
    """Raises `Invalid` unless it is good."""
    record = records.get(ticket) if isinstance(ticket, str) and ticket.startswith(_PREFIX) else None
    if not record:
        raise Invalid(
            f"Nothing was done: the ticket is unknown. It was altered, is over {KEEP_DAYS} days old, or "
            "belongs to another workspace or state folder. Make the call again."
        )
    if record.value is None:
        raise _used()
    sent, request, shown = (record.value[part] for part in ("sent", "request", "shown"))
    return Ticketed(
        Sent(**sent), request and request_from_data(request), shown and Shown(**shown), record.made
    )


def use_up(records: SealedRecords, ticket: str) -> None:
    """Before anything runs, so that a process that dies in the call cannot have it run twice."""
    if not records.empty(ticket):
        raise _used()


def _used() -> Invalid:
    return Invalid(
        "Nothing was done now: this call has had its answer before, and may have run then. "
        "Check whether it did before you make it again."
    )
