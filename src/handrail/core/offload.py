"""Keeps slow work off the event loop without paying for a thread on quick work."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

QUICK_BYTES = 256 * 1024
"""Up to this much is read, hashed or searched faster than a thread would start on it."""


async def offload(work: Callable[[], T], *, slow: bool = True) -> T:
    """Run `work` here if it is quick, else in a thread.

    A thread cannot be stopped, so cancellation waits for it: the caller's locks cover all of the work.
    """
    if not slow:
        return work()
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await outlast(running)
        raise


async def outlast(future: "asyncio.Future[T]") -> None:
    """Wait until `future` is done, however often this task is cancelled meanwhile."""
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError:
            continue
    if not future.cancelled():
        future.exception()
