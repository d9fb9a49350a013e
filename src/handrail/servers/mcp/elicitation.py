"""An approval as an MCP form, and the form's reply as an answer."""

import mcp_types as types

from handrail.core.approval import Answer, ApprovalRequest, Choice
from handrail.core.wording import visible
from handrail.servers.showing import commands_in, cut_arguments, escalations_in


def can_elicit(capabilities: types.ClientCapabilities | None) -> bool:
    elicitation = capabilities.elicitation if capabilities else None
    # A client that names no mode supports forms.
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


def form_for(request: ApprovalRequest) -> types.ElicitRequestFormParams:
    commands = commands_in(request)
    parts = [f"Allow {request.tool} to run this?" if commands else f"Allow this? {request.title}", *commands]
    parts += (*cut_arguments(request), *escalations_in(request))
    parts += [request.diff.replace("\r\n", "\n").rstrip("\n"), " ".join(request.reasons)]
    choices = list(Choice) if request.grants else [Choice.ONCE, Choice.DENY, Choice.NEVER]
    if request.grants:
        parts.append(f"`session` and `always` would allow: {', '.join(request.grants)}")
    decision = {"type": "string", "title": "Decision", "enum": list(map(str, choices)), "default": "once"}
    message = {"type": "string", "title": "Message to the agent, with a no"}
    return types.ElicitRequestFormParams(
        message=visible("\n\n".join(filter(None, parts))),
        requested_schema={"type": "object", "properties": {"decision": decision, "message": message}},
    )


def answer_from(reply: object) -> Answer:
    """Anything but an accepted form with a known decision is a no."""
    if not isinstance(reply, types.ElicitResult) or reply.action != "accept":
        return Answer(Choice.DENY)
    content = reply.content or {}
    decision = content.get("decision") or Choice.ONCE
    choice = Choice(str(decision)) if decision in tuple(Choice) else Choice.DENY
    return Answer(choice, str(content.get("message") or ""))
