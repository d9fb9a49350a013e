"""Gets one reply from a model, through rate limits, dropped streams and requests that hold too much."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from itertools import count

from handrail.agent.budget import Run
from handrail.agent.model import (
    CallDelta,
    ContextFull,
    ImageRefused,
    Model,
    ModelError,
    ModelUnavailable,
    Reply,
    Request,
    RequestTooLarge,
    TextDelta,
    UserMessage,
)
from handrail.agent.updates import UpdateKind
from handrail.agent.window import ContextWindow
from handrail.core import wording

LONGEST_BACKOFF = 60
LONGEST_WAIT = 600


async def ask(
    model: Model,
    request: Request,
    window: ContextWindow,
    run: Run,
    draft: Callable[[CallDelta | None], Awaitable[None]],
) -> Reply:
    """`draft` is given the pieces of calls, and None when those so far are void."""

    async def stream(delta: TextDelta | CallDelta) -> None:
        if isinstance(delta, CallDelta):
            await draft(delta)
        elif delta.text:
            run.tell(UpdateKind.THINKING if delta.thinking else UpdateKind.TEXT, delta.text)

    retries = count()
    while True:
        fitted, remark = window.fit(request)
        if remark:
            run.tell(UpdateKind.NOTICE, remark)
        try:
            return _accepted(await model.reply(fitted, stream), fitted, window, run)
        except (ContextFull, RequestTooLarge, ImageRefused) as error:
            _send_less(error, request, window, run)
        except ModelUnavailable as error:
            await draft(None)
            await _back_off(error, next(retries), run)


def _send_less(error: ModelError, request: Request, window: ContextWindow, run: Run) -> None:
    if isinstance(error, ContextFull):
        is_less, remark = window.shrink(request), ""  # `fit` will say what it leaves out.
    elif isinstance(error, ImageRefused):
        is_less, remark = window.drop_images(request, str(error)), "Going on without it."
    else:
        is_less, remark = window.lighten(request), "Sending it again with less."
    if not is_less:
        raise ModelError(f"{error} Nothing more can be cleared, so start a new thread.") from None
    if remark:
        run.tell(UpdateKind.NOTICE, f"{error} {remark}")


def _accepted(reply: Reply, request: Request, window: ContextWindow, run: Run) -> Reply:
    window.calibrate(request, reply.usage.input_tokens)
    run.spend(reply.usage)
    if not reply.usage.tokens:
        # The limit has to hold on a server that reports no usage too.
        run.budget.tokens += window.estimate(request._replace(messages=[*request.messages, reply]))
    if reply.ending == "complete" and not (reply.text.strip() or reply.calls):
        # After its calls, a model may well have nothing to add. Before any, it has done nothing at all.
        if isinstance(request.messages[-1], UserMessage):
            raise ModelUnavailable("The model's reply was empty.")
        run.tell(UpdateKind.NOTICE, "The model ended its turn without a word.")
    if reply.ending == "refusal":
        return reply._replace(calls=(), native=None)
    return _with_distinct_ids(reply)


async def _back_off(error: ModelUnavailable, retries: int, run: Run) -> None:
    limits = run.budget.limits
    if retries >= limits.retries:
        raise ModelError(f"{error} Gave up after {wording.count(retries + 1, 'try', 'tries')}.")
    if (error.retry_after or 0) > LONGEST_WAIT:
        raise ModelError(f"{error} It asks for a wait of {error.retry_after:,.0f} s. Resume after that.")
    # The spread keeps sub-agents that met a limit together from coming back together.
    backoff = min(limits.retry_seconds * 2**retries, LONGEST_BACKOFF) * random.uniform(1, 1.25)
    wait = max(backoff, error.retry_after or 0)
    run.tell(UpdateKind.RETRY, f"{error} Trying again in {wait:.1f} s.", seconds=wait)
    await asyncio.sleep(wait)


def _with_distinct_ids(reply: Reply) -> Reply:
    """Some local servers give every call the same id, or none."""
    calls = {}
    for number, call in enumerate(reply.calls):
        name = call.id or f"call_{number}"
        while name in calls:
            name += f"_{number}"
        calls[name] = call._replace(id=name)
    return reply._replace(calls=tuple(calls.values()))
