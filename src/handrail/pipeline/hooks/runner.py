"""Runs hooks in their order, and folds their replies into one outcome."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, get_args

from handrail.core.decision import Finding, Layer, Verdict
from handrail.core.errors import ConfigError, HandrailError
from handrail.core.hooks import Hook, HookInput, HookReply
from handrail.core.offload import call_users_function
from handrail.core.settings import HookEvent

log = logging.getLogger(__name__)

_DOES = {Verdict.ALLOW: "allows", Verdict.ASK: "asks about", Verdict.DENY: "blocked"}


@dataclass
class HookOutcome:
    finding: Finding | None = None
    """The strictest verdict that a hook gave."""
    notes: list[str] = field(default_factory=list)
    halt: str = ""
    """Why the turn is to end, if it is."""


class Hooks:
    def __init__(self, hooks: Iterable[Hook], sandboxed: Iterable[Hook] = ()) -> None:
        self._hooks = tuple(hooks)
        self._sandboxed = tuple(sandboxed)
        for hook in self._hooks:
            if hook.event not in get_args(HookEvent):
                events = ", ".join(get_args(HookEvent))
                raise ConfigError(f"There is no hook event {hook.event!r}. Use one of: {events}.")

    def are_sandboxed(self, hooks: list[Hook]) -> bool:
        return all(hook in self._sandboxed for hook in hooks)

    def matching(self, event: HookEvent, tool: str, depth: int) -> list[Hook]:
        return [
            hook
            for hook in self._hooks
            if hook.event == event
            and (hook.sub_agents or not depth)
            and any(fnmatchcase(tool.lower(), glob.strip()) for glob in hook.match.lower().split("|"))
        ]


async def run_before(
    hooks: list[Hook], given: HookInput, validate: Callable[[Mapping[str, Any]], Mapping[str, Any]]
) -> HookOutcome:
    """Each hook sees the input as the one before it left it. The first denial ends the round."""
    outcome = HookOutcome()
    for hook in hooks:
        reply = await _reply_of(hook, given)
        _collect(outcome, hook, reply)
        if reply.arguments is not None:
            given = given._replace(arguments=validate(reply.arguments))
            if outcome.finding and outcome.finding.verdict is Verdict.ALLOW:
                outcome.finding = None  # That yes was for another input.
        if verdict := Verdict.DENY if reply.halt else reply.verdict and Verdict(reply.verdict):
            if not outcome.finding or verdict.strictness > outcome.finding.verdict.strictness:
                reason = f"The hook {_name(hook)} {_DOES[verdict]} this call" + _because(reply.reason)
                outcome.finding = Finding(verdict, Layer.HOOK, given.tool, reason)
            if verdict is Verdict.DENY:
                break
    return outcome


async def run_after(hooks: list[Hook], given: HookInput) -> HookOutcome:
    outcome = HookOutcome()
    for hook in hooks:
        reply = await _reply_of(hook, given)
        _collect(outcome, hook, reply)
        if reply.verdict == Verdict.DENY or reply.halt:
            outcome.notes.append(f"The hook {_name(hook)} objects" + _because(reply.reason))
    return outcome


async def _reply_of(hook: Hook, given: HookInput) -> HookReply:
    try:
        async with asyncio.timeout(hook.timeout):
            # A change made in place would reach the rules and the audit log, but not the tool.
            given = given._replace(arguments=deepcopy(given.arguments))
            reply = await call_users_function(hook.function, given) or HookReply()
        if not isinstance(reply, HookReply) or reply.verdict not in (None, *Verdict):
            raise HandrailError(f"it gave {reply!r}, not a HookReply with a verdict of allow, ask or deny")
        return reply
    except TimeoutError:
        problem = f"it did not finish within {hook.timeout:g} s"
    except (Exception, SystemExit) as error:
        problem = str(error) if isinstance(error, HandrailError) else f"it raised {error!r}"
    log.warning("The hook %s failed: %s", _name(hook), problem)
    if hook.event == "pre_tool" and hook.block_on_error:
        return HookReply(Verdict.DENY, f'{problem}. Mend the hook, or set its on_error to "continue".')
    return HookReply(context=f"The hook {_name(hook)} failed: {problem}.")


def _collect(outcome: HookOutcome, hook: Hook, reply: HookReply) -> None:
    if reply.context:
        outcome.notes.append(str(reply.context))
    if reply.halt:
        outcome.halt = reply.reason or f"The hook {_name(hook)} ended the turn."


def _name(hook: Hook) -> str:
    return f"`{hook.name or getattr(hook.function, '__name__', hook.event)}`"


def _because(reason: str) -> str:
    return f": {reason}" if reason else "."
