"""What an agent's hooks say, and the answers that each agent takes. Nothing here does I/O."""

import json
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from handrail.core.decision import Verdict
from handrail.wrapping import tables

_FOLLOWS_THE_HOOK = ("default", "acceptEdits", "auto")
"""Claude Code's modes in which a yes from us only spares a prompt. In others the user has chosen more."""
_OUTPUTS = ("stdout", "stderr", "llmContent", "error")


class Moment(Enum):
    BEFORE = auto()
    AFTER = auto()
    IDLE = auto()
    OTHER = auto()


_MOMENTS = {
    **dict.fromkeys(("PreToolUse", "BeforeTool"), Moment.BEFORE),
    **dict.fromkeys(("PostToolUse", "PostToolUseFailure", "AfterTool"), Moment.AFTER),
    **dict.fromkeys(("Stop", "AfterAgent"), Moment.IDLE),
}


@dataclass(frozen=True)
class HookEvent:
    fields: dict[str, Any]

    @classmethod
    def parse(cls, sent: bytes) -> "HookEvent":
        """Raises `ValueError`."""
        if not isinstance(fields := json.loads(sent), dict) or "hook_event_name" not in fields:
            raise ValueError("It names no event.")
        return cls(fields)

    def text(self, name: str) -> str:
        return value if isinstance(value := self.fields.get(name), str) else ""

    @property
    def moment(self) -> Moment:
        """An event with a new name is judged if it looks like one that comes before a call."""
        is_call = "tool_input" in self.fields and not self.fields.keys() & {"tool_response", "error"}
        return _MOMENTS.get(self.text("hook_event_name"), Moment.BEFORE if is_call else Moment.OTHER)

    @property
    def tool(self) -> str:
        return self.text("tool_name")

    @property
    def input(self) -> dict[str, Any]:
        given = self.fields.get("tool_input")
        return given if isinstance(given, dict) else {"input": given}

    @property
    def mcp_tool(self) -> tuple[str, str] | None:
        if isinstance(context := self.fields.get("mcp_context"), dict):
            return str(context.get("server_name")), str(context.get("tool_name"))
        found = re.fullmatch(r"mcp__(.+?)__(.+)", self.tool)
        return (found[1], found[2]) if found else None

    @property
    def output(self) -> str:
        response = self.fields.get("tool_response")
        if isinstance(response, dict):
            # Beside these it may have a diff, whose lines are no errors.
            response = [response[key] for key in _OUTPUTS if key in response] or response
        said = [response, self.fields.get("error")]
        return "\n".join(dict.fromkeys(text for _, text in tables.texts(said)))

    @property
    def has_failed(self) -> bool:
        response = self.fields.get("tool_response")
        return bool(self.fields.get("error") or (isinstance(response, dict) and response.get("error")))

    def verdict_for(self, hooks: str, verdict: Verdict | None, reason: str) -> dict[str, Any]:
        """Without a verdict, or where it takes none such, the agent decides as it would have."""
        spares_prompt = hooks == "claude" and self.text("permission_mode") in _FOLLOWS_THE_HOOK
        if verdict is None or (verdict is Verdict.ALLOW and not spares_prompt):
            return {}
        if hooks == "gemini":
            return {"decision": verdict, "systemMessage" if verdict is Verdict.ASK else "reason": reason}
        return self._specific(permissionDecision=verdict, permissionDecisionReason=reason)

    def context_for(self, note: str) -> dict[str, Any]:
        return self._specific(additionalContext=f"Handrail: {note}") if note else {}

    def _specific(self, **fields: str) -> dict[str, Any]:
        return {"hookSpecificOutput": {"hookEventName": self.text("hook_event_name"), **fields}}
