"""What the front ends show of a call."""

import json
from typing import Any

from handrail.core.approval import ApprovalRequest
from handrail.core.effects import Escalate, Execute, External
from handrail.core.wording import encodable


def commands_in(request: ApprovalRequest) -> list[str]:
    """A title holds only the start of a command, and a yes is for all of it."""
    return [effect.command for effect in request.effects if isinstance(effect, Execute)]


def cut_arguments(request: ApprovalRequest) -> list[str]:
    """Those of an MCP server's tool, if the title has no room for them."""
    is_cut = request.title.endswith("…") and any(isinstance(effect, External) for effect in request.effects)
    return [json.dumps(request.arguments, ensure_ascii=False, indent=2)] if is_cut else []


def escalations_in(request: ApprovalRequest) -> list[str]:
    return [f"This would {effect}." for effect in request.effects if isinstance(effect, Escalate)]


def sendable(value: object) -> Any:
    """With only what JSON and UTF-8 can hold."""
    return json.loads(encodable(json.dumps(value, ensure_ascii=False, default=str)))
