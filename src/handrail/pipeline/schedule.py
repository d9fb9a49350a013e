"""Which calls may run together: reads overlap, a write runs alone, and calls keep their order."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from enum import IntEnum
from typing import TypeVar

T = TypeVar("T")

PATIENCE_SECONDS = 0.1
"""An answer within this time is a program's, and no reason to let a later call pass an earlier one."""


class Access(IntEnum):
    NONE = 0
    SHARED = 1
    UNDECIDED = 2
    """It may be planned beside earlier reads. Later calls wait until it turns out shared or exclusive."""
    EXCLUSIVE = 3


class _Line:
    """A first-come, first-served lock with shared and exclusive places."""

    def __init__(self) -> None:
        self._waiting: deque[_Place] = deque()
        self._admitted: list[_Place] = []

    def join(self, access: Access) -> "_Place":
        place = _Place(self, access)
        self._waiting.append(place)
        self.advance()
        return place

    def leave(self, place: "_Place") -> None:
        if place in self._admitted:
            self._admitted.remove(place)
        elif place in self._waiting:
            self._waiting.remove(place)
        self.advance()

    def advance(self) -> None:
        while self._waiting:
            # No one is admitted after a place that is not shared, so the last one speaks for all.
            if self._admitted and (
                self._admitted[-1].access is not Access.SHARED or self._waiting[0].access is Access.EXCLUSIVE
            ):
                return
            place = self._waiting.popleft()
            self._admitted.append(place)
            place.admitted.set()

    def split_off_latecomers(self) -> "_Line":
        """A new line, of those who have waited here since they came during a prompt."""
        line = _Line()
        for place in self._waiting:
            if place.came_late:
                place.line, place.came_late = line, False
                line._waiting.append(place)
        self._waiting = deque(place for place in self._waiting if place.line is self)
        line.advance()
        self.advance()
        return line

    def make_exclusive(self, place: "_Place") -> bool:
        """An undecided place stays ahead of those who wait. Gives whether it is alone at once."""
        place.access = Access.EXCLUSIVE
        if len(self._admitted) == 1:
            return True
        self._admitted.remove(place)
        self._waiting.appendleft(place)
        place.admitted.clear()
        return False


class _Place:
    def __init__(self, line: _Line, access: Access) -> None:
        self.line = line
        self.access = access
        self.admitted = asyncio.Event()
        self.came_late = False


class Scheduler:
    """Keeps two lines. A place in `order` lasts for a whole call; one in `lock` is given up for a prompt."""

    def __init__(self) -> None:
        self.order = _Line()
        self.lock = _Line()
        self.open_prompts = 0

    async def during(self, prompt: Callable[[], Awaitable[T]]) -> T:
        # Calls that were started together with the one that asks join the line first.
        await asyncio.sleep(0)
        self.open_prompts += 1
        patience = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._let_latecomers_pass)
        try:
            return await prompt()
        finally:
            patience.cancel()
            self.open_prompts -= 1

    def _let_latecomers_pass(self) -> None:
        self.order = self.order.split_off_latecomers()


_running: ContextVar["Turn | None"] = ContextVar("running", default=None)


class Turn:
    """One call's place in line, taken on entering."""

    def __init__(self, scheduler: Scheduler, access: Access) -> None:
        self._scheduler: Scheduler = scheduler
        outer = _running.get()
        # A call made by a running tool or hook would wait for its own caller for ever.
        self._nested = bool(outer and outer._scheduler is scheduler and outer._holding)
        self._access = access
        self._order: _Place | None = None
        self._lock: _Place | None = None

    @property
    def undecided(self) -> bool:
        return self._access is Access.UNDECIDED

    @property
    def _places(self) -> list[_Place]:
        return [place for place in (self._lock, self._order) if place]

    @property
    def _holding(self) -> bool:
        return self._nested or self._lock is not None

    def __enter__(self) -> "Turn":
        if self._access and not self._nested:
            self._order = self._scheduler.order.join(self._access)
            self._order.came_late = self._scheduler.open_prompts > 0
        self._reset = _running.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _running.reset(self._reset)
        self._nested = False  # A task that the call started may outlive it, and must then queue.
        self.leave()

    def leave(self) -> None:
        self._unlock()
        if order := self._order:
            self._order = None
            order.line.leave(order)

    async def wait(self) -> None:
        if self._order:
            await self._order.admitted.wait()
        if self._access and not self._holding:
            self._lock = self._scheduler.lock.join(self._access)
            await self._lock.admitted.wait()

    async def exclude_others(self) -> bool:
        """Run alone from here on. Gives whether other calls may have run in between."""
        if self._access is Access.EXCLUSIVE:
            return False
        undecided, self._access = self.undecided, Access.EXCLUSIVE
        if undecided:
            alone = [place.line.make_exclusive(place) for place in self._places]
            if all(alone):
                return False
        # An earlier read may need the lock again after its prompt, so it is not held while waiting for one.
        self._unlock()
        await self.wait()
        return True

    def share(self) -> None:
        """Let reads overlap from here on: the call has turned out to be one."""
        self._access = Access.SHARED
        for place in self._places:
            place.access = Access.SHARED
            place.line.advance()

    async def aside(self, prompt: Callable[[], Awaitable[T]]) -> T:
        """Hold nothing during a prompt. Calls already queued stay behind this one; new ones go ahead."""
        self._unlock()
        answer = await (self._scheduler.during(prompt) if self._order else prompt())
        await self.wait()
        return answer

    def _unlock(self) -> None:
        if self._lock:
            self._lock.line.leave(self._lock)
            self._lock = None
