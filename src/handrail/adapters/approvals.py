"""What the adapters share: frameworks end a run to ask, and come back later with the answer."""

import json
from hashlib import sha256
from typing import Any

from handrail.core.approval import ApprovalRequest


def call_key(*parts: object) -> str:
    """Models do repeat their ids, so the parts say all that a framework knows of a call."""
    return sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def request_to_dict(request: ApprovalRequest) -> dict[str, Any]:
    """Plain data, since frameworks store it."""
    return {
        "call_id": request.call_id,
        "tool": request.tool,
        "title": request.title,
        "diff": request.diff,
        "effects": [str(effect) for effect in request.effects[:100]],
        "reasons": list(request.reasons),
        "grants": list(request.grants),
    }
