"""Runs a hook that was written for Claude Code: for the calls that it chooses, a part at a time."""

import os
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

from handrail.core.addresses import canonical_host
from handrail.core.decision import Verdict
from handrail.core.errors import HandrailError
from handrail.core.hooks import HookInput, HookReply
from handrail.core.settings import HookSettings
from handrail.pipeline.hooks import claude
from handrail.pipeline.hooks.claude import PatchReader, View
from handrail.policy.claude.conditions import Condition, Fit
from handrail.policy.claude.tools import matcher_takes

Ask = Callable[[dict[str, Any], HookInput], Awaitable[HookReply]]
_NO_REWRITE = "it rewrites the input, which it can do only for `edit` and `write`. Use one of those."


class ImportedHook:
    def __init__(self, settings: HookSettings, ask: Ask, read_patch: PatchReader) -> None:
        """`ask` runs the script on a payload."""
        self._matcher = settings.match
        self._condition = None if settings.when is None else Condition(settings.when)
        self._blocks_on_error = settings.blocks_on_error
        self._ask = ask
        self._read_patch = read_patch

    async def run(self, payload: dict[str, Any], given: HookInput) -> HookReply:
        # A command that failed belongs to another event there.
        if _has_failed(given):
            return HookReply()
        parts = claude.parts_of(given, self._read_patch)
        replies, failure = [], None
        for at, views in enumerate((*parts, *claude.side_effects_of(given))):
            try:
                reply = await self._reply_on(views, payload, given, may_rewrite=at < len(parts))
            except HandrailError as error:
                failure = error  # It must not hide a no to another part.
                continue
            if at < len(parts) or _objects(reply):
                replies.append(reply)
            if given.event == "pre_tool" and reply.verdict is Verdict.DENY:
                return reply
        joined = _joined(replies or [HookReply()])
        if failure and (self._blocks_on_error or not _objects(joined)):
            raise failure
        return joined

    async def _reply_on(
        self, views: list[View], payload: dict[str, Any], given: HookInput, may_rewrite: bool
    ) -> HookReply:
        taken = [(self._fit(view, given), view) for view in views if matcher_takes(self._matcher, view.tool)]
        # A matcher that spells out a tool is written for that tool's fields.
        fit, view = max(
            taken,
            key=lambda each: (each[0], each[1].is_whole and each[1].tool in self._matcher),
            default=(Fit.NO, views[0]),
        )
        if fit is Fit.NO:
            return HookReply()
        reply = await self._ask(claude.payload_for(view, payload, given), given)
        if fit is Fit.PERHAPS and reply.verdict is Verdict.ALLOW:
            reply = reply._replace(verdict=None)
        if reply.arguments in (None, view.fields) or given.event != "pre_tool" or not may_rewrite:
            return reply._replace(arguments=None)
        if not view.is_whole:
            return HookReply(Verdict.DENY, _NO_REWRITE)
        return reply._replace(arguments=claude.own_arguments(given, view, reply.arguments or {}))

    def _fit(self, view: View, given: HookInput) -> Fit:
        if self._condition is None:
            return Fit.YES
        places = _places(view, given)
        return self._condition.fit(view.tool, view.fields, places, given.workspace, os.path.expanduser("~"))


def _places(view: View, given: HookInput) -> list[str]:
    if given.mcp_tool:
        return []
    if view.tool == "WebFetch":
        try:
            url = urlsplit(view.fields["url"].strip())
            # Parsers disagree on the host of such an address.
            return [] if set(url.netloc) & set("@\\%") else [canonical_host(url.hostname or "")]
        except (ValueError, HandrailError):
            return []
    path = claude.absolute(given, str(view.fields.get("file_path") or view.fields.get("path") or "."))
    return [path] if "\0" in path else [path, os.path.realpath(path)]


def _has_failed(given: HookInput) -> bool:
    result = given.result
    return result is not None and (not result.ok or bool(result.data.get("exit_code")))


def _objects(reply: HookReply) -> bool:
    return reply.halt or reply.verdict in (Verdict.ASK, Verdict.DENY)


def _joined(replies: list[HookReply]) -> HookReply:
    """The most cautious one counts, and silence is more cautious than a yes."""
    order = (Verdict.ALLOW, None, Verdict.ASK, Verdict.DENY)
    chosen = max(replies, key=lambda reply: (reply.halt, order.index(reply.verdict)))
    reasons = (reply.reason for reply in replies if reply.verdict == chosen.verdict)
    return chosen._replace(
        reason="\n".join(filter(None, dict.fromkeys(reasons))),
        context="\n".join(filter(None, dict.fromkeys(reply.context for reply in replies))),
    )
