"""Asks through LangGraph, and takes an answer only for the question that was shown.

`interrupt()` cannot do that. It hands out answers by position, to whichever tool of the node calls first,
and hands the last one out again after `invoke(None)`. So this looks at the checkpoint, through keys that
LangGraph does not document. Where they are missing, no answer counts.
"""

import asyncio
from typing import Any, NoReturn

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from handrail.adapters.approvals import call_key
from handrail.core.approval import Answer, Choice

Place = dict[str, Any]
"""The `configurable` part of a running node's config."""

_NO_TASK = "00000000-0000-0000-0000-000000000000"
_RESUME, _INTERRUPT = "__resume__", "__interrupt__"


async def pause(place: Place, question: dict[str, Any]) -> NoReturn:
    if any(channel == _RESUME and task == _NO_TASK for task, channel, _ in await _writes(place)):
        await _on_checkpoint(place, "put_writes", [(_RESUME, None)], _NO_TASK)
    raise GraphInterrupt((Interrupt(question, id=_id_of(place, question["key"])),))


async def answer_to(place: Place, key: str) -> Answer | None:
    ours, peek = _id_of(place, key), place["__pregel_scratchpad"].get_null_resume
    if by_id := place.get("__pregel_resume_map"):
        given = by_id.get(ours)
    elif (given := peek(False)) is not None:
        shown = (value for _, channel, value in await _writes(place) if channel == _INTERRUPT)
        given = peek(True) if any(each.id == ours for interrupts in shown for each in interrupts) else None
    if given is None or (isinstance(given, dict) and given.get("key", key) != key):
        return None
    return _as_answer(given)


def _id_of(place: Place, key: str) -> str:
    return call_key(place["checkpoint_ns"], key)


async def _writes(place: Place) -> list[tuple[str, str, Any]]:
    saved = await _on_checkpoint(place, "get_tuple") if place.get("__pregel_checkpointer") else None
    return list(saved.pending_writes or ()) if saved else []


async def _on_checkpoint(place: Place, method: str, *arguments: Any) -> Any:
    """Some savers have only the plain methods, and some only the async ones."""
    saver, graph = place["__pregel_checkpointer"], place["checkpoint_ns"].rpartition("|")[0]
    config = {
        "configurable": place | {"checkpoint_ns": graph, "checkpoint_id": place["checkpoint_map"][graph]}
    }
    try:
        return await asyncio.to_thread(getattr(saver, method), config, *arguments)
    except NotImplementedError:
        return await getattr(saver, f"a{method}")(config, *arguments)


def _as_answer(given: object) -> Answer:
    """Whatever is not plainly a yes is a no, and other text goes to the model."""
    fields = given if isinstance(given, dict) else {"answer": given}
    choice, message = fields.get("answer"), str(fields.get("message", ""))
    if choice is True:
        return Answer(Choice.ONCE)
    if choice in tuple(Choice):
        return Answer(Choice(str(choice)), message)
    return Answer(Choice.DENY, choice if isinstance(choice, str) else message)
