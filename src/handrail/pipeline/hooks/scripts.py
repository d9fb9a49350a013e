"""Hook scripts. They speak Claude Code's protocol: JSON on stdin, and exit code 2 blocks."""

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from handrail.core.decision import Confinement, Verdict
from handrail.core.effects import Escalate
from handrail.core.errors import Failed
from handrail.core.hooks import Hook, HookInput, HookReply
from handrail.core.ports.programs import Finished, Programs
from handrail.core.settings import HookSettings
from handrail.core.wording import clipped
from handrail.files.resolver import follow_outer_links
from handrail.pipeline.hooks import claude
from handrail.protection.code_files import named_files

BLOCKING_EXIT_CODE = 2
LONGEST_MESSAGE = 10_000
_EVENT_NAMES = {"pre_tool": "PreToolUse", "post_tool": "PostToolUse", "post_decision": "PostDecision"}
_OLDER_VERDICTS = {"approve": Verdict.ALLOW, "block": Verdict.DENY}
_PROJECT_VARIABLES = ("HANDRAIL_WORKSPACE", "CLAUDE_PROJECT_DIR")
_REAL_HOME = "HANDRAIL_USER_HOME"


def script_hook(
    settings: HookSettings,
    programs: Programs,
    may_read: Callable[[str], bool],
    pristine: Callable[[], Mapping[str, str]],
) -> Hook:
    """`pristine` gives the variables that keep dotfiles, which the agent can plant, from bearing on it."""
    imported = settings.dialect == "claude"

    async def run(given: HookInput) -> HookReply | None:
        if imported and not claude.matches(settings.match, given.tool):
            return None
        replies = []
        # A patch reaches an imported hook as one edit per file, since that is all such a hook knows.
        for payload in claude.payloads(_payload(given), given) if imported else [_payload(given)]:
            finished = await programs.run(
                ("bash", "-c", _with_real_home(settings.command)),
                stdin=json.dumps(payload, default=str).encode(),
                env={
                    **(pristine() if settings.sandbox else {}),
                    **dict.fromkeys(_PROJECT_VARIABLES, given.workspace),
                    _REAL_HOME: os.path.expanduser("~"),
                },
                confinement=_confinement(settings, given.workspace, may_read),
                timeout=settings.timeout + 1,
            )
            replies.append(_reply(finished))
        reply = max(replies, key=_weight)
        if imported and reply.arguments is not None:
            return reply._replace(arguments=claude.own_arguments(given, reply.arguments))
        return reply

    return Hook(
        settings.event,
        run,
        match="*" if imported else settings.match,
        timeout=settings.timeout,
        sub_agents=settings.sub_agents,
        block_on_error=settings.on_error == "block" and not imported,
        name=clipped(settings.command, 80),
    )


def _with_real_home(command: str) -> str:
    """In the sandbox `~` is the private home, but a hook's author means their own."""
    command = re.sub(r"(?<![^\s;&|(])~(?=/)", f'"${_REAL_HOME}"', command)
    return re.sub(r"\$(HOME\b|\{HOME\})", f"${{{_REAL_HOME}}}", command)


def _confinement(settings: HookSettings, workspace: str, may_read: Callable[[str], bool]) -> Confinement:
    if not settings.sandbox:
        return Confinement(widen=Escalate(unsandboxed=True))
    # A script is protected, so a link there is the user's. The agent can aim the workspace's others.
    files = dict.fromkeys(
        os.path.realpath(file.path)
        if file.is_script
        else follow_outer_links(os.path.normpath(file.path), workspace)
        for file in named_files(settings.command, workspace)
    )
    closed = tuple(path for path in files if os.path.isfile(path) and _is_closed(path, may_read))
    return Confinement(widen=Escalate(read=closed) if closed else None)


def _is_closed(path: str, may_read: Callable[[str], bool]) -> bool:
    # To the policy /tmp is the private one, so it cannot speak for a script in the host's.
    return path == os.path.realpath(path) and (path.startswith("/tmp/") or not may_read(path))


def _payload(given: HookInput) -> dict[str, Any]:
    payload = {
        "hook_event_name": _EVENT_NAMES[given.event],
        "session_id": given.session_id,
        "turn_id": given.turn_id,
        "tool_use_id": given.call_id,
        "cwd": given.workspace,
        "permission_mode": given.mode,
        "depth": given.depth,
        "tool_name": given.tool,
        "tool_input": dict(given.arguments),
    }
    if given.decision:
        payload["decision"] = given.decision.to_dict()
    if given.result:
        payload["tool_response"] = given.result.to_dict()
    return payload


def _reply(finished: Finished) -> HookReply:
    complaint = clipped(finished.stderr.decode(errors="replace").strip(), LONGEST_MESSAGE)
    if finished.timed_out:
        raise TimeoutError
    if finished.code == BLOCKING_EXIT_CODE:
        return HookReply(Verdict.DENY, complaint)
    if finished.code:
        raise Failed(f"it exited with code {finished.code}" + (f" ({complaint})" if complaint else ""))
    printed = finished.stdout.decode("utf-8-sig", errors="replace").strip()
    # A line of logging before or after a reply must not turn a no into silence.
    start = re.search(r'\A\{|^\{\s*"(hookSpecificOutput|decision|continue)"', printed, re.MULTILINE)
    if not start:
        return HookReply()
    try:
        return _from_json(json.JSONDecoder().raw_decode(printed, start.start())[0])
    except (ValueError, AttributeError, TypeError) as error:
        raise Failed(f"it printed JSON that is not a hook's reply ({error})") from None


def _from_json(printed: dict[str, Any]) -> HookReply:
    specific = printed.get("hookSpecificOutput") or {}
    halt = printed.get("continue") is False
    reason = specific.get("permissionDecisionReason") or printed.get("reason")
    reason = (halt and printed.get("stopReason")) or reason
    verdict = (
        specific.get("permissionDecision") or printed.get("permissionDecision") or printed.get("decision")
    )
    return HookReply(
        verdict=_OLDER_VERDICTS.get(verdict) or Verdict(verdict) if verdict else None,
        reason=clipped(str(reason or ""), LONGEST_MESSAGE),
        arguments=specific.get("updatedInput"),
        context=clipped(str(specific.get("additionalContext") or ""), LONGEST_MESSAGE),
        halt=halt,
    )


def _weight(reply: HookReply) -> tuple[bool, int]:
    """Of several replies the most cautious counts, and silence is more cautious than a yes."""
    return reply.halt, (Verdict.ALLOW, None, Verdict.ASK, Verdict.DENY).index(reply.verdict)
