"""LangGraph runs a resumed node again from its start, perhaps in another process.

So each call's ticket or result is stored, and its effect happens once.
"""

import asyncio
from base64 import b64decode
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NoReturn
from weakref import WeakKeyDictionary, WeakValueDictionary

from handrail.adapters.approvals import call_key, request_to_dict
from handrail.adapters.langchain.answers import Place, answer_to, pause
from handrail.core.effects import Effect
from handrail.core.errors import HandrailError
from handrail.core.result import Image, Result, Status
from handrail.toolbox import Toolbox

_BEGUN = (
    "Not run again: this call began before the graph was resumed, and its result is lost. "
    "Check what it did before you make it again."
)
_passes = WeakKeyDictionary[object, dict[str, "Pass"]]()
_locks = WeakValueDictionary[tuple[str, str], asyncio.Lock]()


def current_pass(box: Toolbox, place: Place) -> "Pass | None":
    """None where there is no graph to pause."""
    if not (place.get("checkpoint_ns") and (scratchpad := place.get("__pregel_scratchpad"))):
        return None
    # Each pass has a new scratchpad. That cannot be referred to weakly, but its function can.
    return _passes.setdefault(scratchpad.get_null_resume, {}).setdefault(box.session_id, Pass(box))


class Pass:
    """Through a node, from its start to its end or its next pause."""

    def __init__(self, box: Toolbox) -> None:
        self._box, self._kept = box, box.kept_calls
        self._made = Counter[str]()
        self._questions: dict[str, dict[str, Any] | None] = {}
        """A place for each call's question, in the order of the calls."""
        self._under_way: set[asyncio.Task[Any]] = set()

    async def call(self, place: Place, tool: str, arguments: dict[str, Any], call_id: str | None) -> Result:
        """Pauses the graph until it has the answer that it needs."""
        # Within one pass, the same call made twice is meant to run twice.
        self._made[call := call_key(call_id, tool, arguments)] += 1
        key = f"{call}-{self._made[call]}"
        name = f"langgraph {place['checkpoint_ns']} {key}"
        if any(self._questions.values()) and not self._kept.records.get(name):
            await self._pause(place)

        async def advance() -> Result | None:
            async with _locks.setdefault((self._box.session_id, name), asyncio.Lock()):
                if self._kept.records.add(name):
                    return await self._begin(name, key, tool, arguments, call_id)
                return await self._go_on(name, key, place)

        self._questions[key] = None
        self._under_way.add(task := asyncio.create_task(advance()))
        task.add_done_callback(self._under_way.discard)
        return await task or await self._pause(place)

    async def _begin(
        self, name: str, key: str, tool: str, arguments: dict[str, Any], call_id: str | None
    ) -> Result | None:
        prepared = await self._box.attempt(tool, arguments, call_id=call_id)
        if not prepared.request:
            result = await self._box.execute(prepared)
            return self._keep(name, result, prepared.call.plan.effects if result.ok else ())
        self._questions[key] = question = {**request_to_dict(prepared.request), "key": key}
        self._kept.records.put(name, {"ticket": prepared.ticket, "question": question})
        self._kept.hand_over(prepared)
        return None

    async def _go_on(self, name: str, key: str, place: Place) -> Result | None:
        """From where an earlier pass has left it."""
        if not (kept := record.value if (record := self._kept.records.get(name)) else None):
            return Result(_BEGUN, status=Status.FAILED)
        if "result" in kept:
            if kept["session"] != self._box.session_id:
                self._kept.restore_reads(kept["reads"])
            images = tuple(Image(media_type, b64decode(content)) for media_type, content in kept["images"])
            return Result(**kept["result"], images=images)
        if answer := await answer_to(place, key):
            request = self._box.request_for(kept["ticket"])
            result = await self._box.resume(kept["ticket"], answer)
            return self._keep(name, result, request.effects if request and result.ok else ())
        self._questions[key] = kept["question"]
        return None

    def _keep(self, name: str, result: Result, effects: Iterable[Effect]) -> Result:
        with suppress(HandrailError):  # A later pass then says that it is lost.
            kept = {
                "result": result.to_dict(),
                "images": [[image.media_type, image.base64] for image in result.images],
                "session": self._box.session_id,
                "reads": self._kept.reads_of(effects),
            }
            self._kept.records.put(name, kept, expendable=True)
        return result

    async def _pause(self, place: Place) -> NoReturn:
        """The program may close the toolbox once the graph has paused, so other calls end first."""
        while self._under_way:
            await asyncio.wait(self._under_way)
        await pause(place, next(filter(None, self._questions.values())))
