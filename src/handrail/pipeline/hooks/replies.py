"""Reads a hook script's exit code and output as a reply."""

import json
import logging
import re
from contextlib import suppress
from typing import Any

from handrail.core.decision import Verdict
from handrail.core.errors import Failed
from handrail.core.hooks import HookReply
from handrail.core.ports.programs import Finished
from handrail.core.settings import HookSettings
from handrail.core.wording import clipped

log = logging.getLogger(__name__)

BLOCKING_EXIT_CODE = 2
LONGEST_MESSAGE = 10_000
# `defer` leaves the call for someone to take up later.
_OTHER_VERDICTS = {"approve": Verdict.ALLOW, "block": Verdict.DENY, "defer": Verdict.ASK}


def reply_of(finished: Finished, settings: HookSettings) -> HookReply:
    """Raises `Failed` or `TimeoutError` if the script failed."""
    if finished.timed_out:
        raise TimeoutError
    imported = settings.dialect == "claude"
    complaint = clipped(finished.stderr.decode(errors="replace").strip(), LONGEST_MESSAGE)
    if not finished.code:
        return _printed_reply(finished, imported) or HookReply()
    reply = None
    if imported:
        with suppress(Failed):
            reply = _printed_reply(finished, imported)
    if finished.code == BLOCKING_EXIT_CODE:
        reply = reply or HookReply()
        reason = reply.reason if reply.halt or reply.verdict is Verdict.DENY else ""
        return HookReply(Verdict.DENY, reason or complaint, context=reply.context, halt=reply.halt)
    if reply is not None and (reply.verdict is Verdict.DENY or reply.halt or not settings.blocks_on_error):
        return reply
    raise Failed(f"it exited with code {finished.code}" + (f" ({complaint})" if complaint else ""))


def _printed_reply(finished: Finished, imported: bool) -> HookReply | None:
    printed = finished.stdout.decode("utf-8-sig", errors="replace").strip()
    # A line of logging before or after a reply must not turn a no into silence.
    start = re.search(r'\A\{|^\{\s*"(hookSpecificOutput|decision|continue)"', printed, re.MULTILINE)
    if not start:
        return None
    try:
        fields, end = json.JSONDecoder().raw_decode(printed, start.start())
        reply = _from_json(fields)
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise Failed(f"it printed JSON that is not a hook's reply ({error})") from None
    if imported and (start.start(), end) != (0, len(printed)):
        # To Claude Code this is plain text, so its author may print what the model wrote.
        is_no = reply.halt or reply.verdict in (Verdict.ASK, Verdict.DENY)
        return reply._replace(arguments=None) if is_no else None
    return reply


def _from_json(printed: dict[str, Any]) -> HookReply:
    specific = printed.get("hookSpecificOutput") or {}
    halt = printed.get("continue") is False
    reason = specific.get("permissionDecisionReason") or printed.get("reason")
    reason = (halt and printed.get("stopReason")) or reason
    verdict = (
        specific.get("permissionDecision") or printed.get("permissionDecision") or printed.get("decision")
    )
    if not isinstance(arguments := specific.get("updatedInput"), dict | None):
        raise TypeError("updatedInput is not an object")
    if specific.keys() & {"updatedToolOutput", "updatedMCPToolOutput"}:
        log.warning("A hook gave a tool's output anew, which is not supported. The model got the original.")
    return HookReply(
        verdict=_OTHER_VERDICTS.get(verdict) or Verdict(verdict) if verdict else None,
        reason=clipped(str(reason or ""), LONGEST_MESSAGE),
        arguments=arguments,
        context=clipped(str(specific.get("additionalContext") or ""), LONGEST_MESSAGE),
        halt=halt,
    )
