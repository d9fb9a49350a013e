"""What the adapters share: frameworks end a run to ask, and come back later with the answer."""

import json
from collections.abc import Hashable
from hashlib import sha256
from typing import Any

from handrail.core.approval import ApprovalRequest
from handrail.pipeline.pipeline import Prepared
from handrail.toolbox import Toolbox

MOST_KEPT = 1000


def call_key(call_id: str | None, tool: str, arguments: object) -> str:
    """An answer holds for these very arguments. Models do repeat their ids."""
    call = json.dumps([call_id, tool, arguments], sort_keys=True, default=repr)
    return sha256(call.encode()).hexdigest()[:32]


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


class KeptCalls(dict[Hashable, Prepared]):
    """Prepared calls by key. A framework never reports a refusal, so the oldest are given up."""

    def __init__(self, box: Toolbox) -> None:
        self._box = box

    def keep(self, key: Hashable, prepared: Prepared) -> None:
        self[key] = prepared
        if len(self) > MOST_KEPT:
            self._box.discard(self.pop(next(iter(self))))
