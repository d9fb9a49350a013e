"""Which calls may run together: reads overlap, a write runs alone, and calls keep their order."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from enum import IntEnum
from typing import TypeVar

T = TypeVar("T")


class Access(IntEnum):
    NONE = 0
    SHARED = 1
    EXCLUSIVE = 2


class _Line:
    """A first-come, first-served lock with shared and exclusive places."""

    def __init__(self) -> None:
        self._waiting: deque[_Place] = deque()
        self._admitted: set[_Place] = set()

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
            # An exclusive place is admitted alone, so any one of the admitted speaks for all.
            holder = next(iter(self._admitted), None)
            if holder and Access.EXCLUSIVE in (holder.access, self._waiting[0].access):
                return
            place = self._waiting.popleft()
            self._admitted.add(place)
            place.admitted.set()


class _Place:
    def __init__(self, line: _Line, access: Access) -> None:
        self.line = line
        self.access = access
        self.admitted = asyncio.Event()


class Scheduler:
    """Keeps two lines. A place in `order` lasts for a whole call; one in `lock` is given up for a prompt."""

    def __init__(self) -> None:
        self.order = _Line()
        self.lock = _Line()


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
    def _holding(self) -> bool:
        return self._nested or self._lock is not None

    def __enter__(self) -> "Turn":
        if self._access and not self._nested:
            self._order = self._scheduler.order.join(self._access)
        self._reset = _running.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _running.reset(self._reset)
        self._unlock()
        if self._order:
            self._order.line.leave(self._order)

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
        self._unlock()
        self._access = Access.EXCLUSIVE
        await self.wait()
        return True

    def share(self) -> None:
        """Let reads overlap from here on: the call has turned out to be one."""
        self._access = min(self._access, Access.SHARED)
        for place in filter(None, (self._lock, self._order)):
            place.access = Access.SHARED
            place.line.advance()

    async def aside(self, prompt: Callable[[], Awaitable[T]]) -> T:
        """Hold nothing during a prompt. Calls already queued stay behind this one; new ones go ahead."""
        self._unlock()
        if self._order:
            # Calls that were started together with this one join the line first.
            await asyncio.sleep(0)
            self._scheduler.order = _Line()
        answer = await prompt()
        await self.wait()
        return answer

    def _unlock(self) -> None:
        if self._lock:
            self._lock.line.leave(self._lock)
            self._lock = None
