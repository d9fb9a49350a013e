"""An approval request as plain data, and back."""

from dataclasses import asdict, is_dataclass
from typing import Any

from handrail.core import effects
from handrail.core.approval import ApprovalRequest
from handrail.core.paths import Target


def request_to_data(request: ApprovalRequest) -> dict[str, Any]:
    return request._asdict() | {"effects": to_data(request.effects), "arguments": dict(request.arguments)}


def request_from_data(data: dict[str, Any]) -> ApprovalRequest:
    lists = {name: _from_data(data[name]) for name in ("effects", "reasons", "grants")}
    return ApprovalRequest(**data | lists)


def to_data(value: Any) -> Any:
    """Of effects and their fields. It is the same in every process, and after a trip through JSON."""
    if isinstance(value, frozenset):
        return {"set": sorted(value)}
    if hasattr(value, "_fields") or is_dataclass(value):
        fields = value._asdict() if isinstance(value, tuple) else asdict(value)  # type: ignore[attr-defined]
        return {
            "kind": type(value).__name__,
            "fields": {name: to_data(each) for name, each in fields.items()},
        }
    return [to_data(each) for each in value] if isinstance(value, tuple) else value


def _from_data(data: Any) -> Any:
    if not isinstance(data, dict):
        return tuple(map(_from_data, data)) if isinstance(data, list) else data
    if "set" in data:
        return frozenset(data["set"])
    kind = Target if data["kind"] == "Target" else getattr(effects, data["kind"])
    return kind(**{name: _from_data(each) for name, each in data["fields"].items()})
