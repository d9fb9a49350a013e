"""Keeps slow work off the event loop without paying for a thread on quick work."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

QUICK_BYTES = 256 * 1024
"""Up to this much is read, hashed or searched faster than a thread would start on it."""


async def offload(work: Callable[[], T], *, slow: bool = True) -> T:
    """Run `work` here if it is quick, else in a thread.

    A thread cannot be stopped, so cancellation waits for it: the caller's locks cover all of the work.
    """
    if not slow:
        return work()
    running = asyncio.get_running_loop().run_in_executor(None, contextvars.copy_context().run, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await outlast(running)
        raise


async def outlast(future: asyncio.Future[T]) -> None:
    """Wait until `future` is done, however often this task is cancelled meanwhile."""
    while not future.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([future])
    if not future.cancelled():
        future.exception()


async def call_users_function(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Await a coroutine function, or run a plain one in a thread that never holds up the process's exit."""
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        return await function(*arguments, **keywords)
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(function(*arguments, **keywords))
        except Exception as error:
            outcome.set_exception(error)
        except BaseException as error:
            outcome.set_exception(RuntimeError(f"it raised {error!r}"))

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    value = await asyncio.wrap_future(outcome)
    return await value if inspect.isawaitable(value) else value
