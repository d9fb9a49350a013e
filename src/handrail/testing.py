"""A scripted model and a scripted approver, for your own tests. The tools and the sandbox stay real."""

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from handrail.agent.model import (
    CallDelta,
    ModelError,
    Reply,
    Request,
    Stream,
    TextDelta,
    ToolCall,
    ToolMessage,
    Usage,
)
from handrail.core.approval import Answer, ApprovalRequest
from handrail.pipeline.approvals import as_answer

__all__ = ["ScriptedApprover", "ScriptedModel", "call"]

Said = str | ToolCall | Sequence[str | ToolCall] | Reply | Exception
Turn = Said | Callable[[Request], Said | Awaitable[Said]]

PIECE = 16


def call(tool: str, arguments: Mapping[str, Any] | str | None = None, /, **more: Any) -> ToolCall:
    """A call for a script: `call("read", path="a.txt")`. Arguments given as text are sent as they are."""
    text = arguments if isinstance(arguments, str) else json.dumps({**(arguments or {}), **more})
    return ToolCall("", tool, text)


class ScriptedModel:
    """Gives its turns in order, streamed in small pieces, and keeps the `requests`.

    A turn is text, a `call`, a list of those, a whole `Reply`, an exception to raise, or a function from the
    request to one of these. Past the last turn it fails, unless it is told to `repeat` that one.
    """

    def __init__(
        self,
        *turns: Turn,
        repeat: bool = False,
        name: str = "scripted",
        context_tokens: int | None = None,
        usage: Usage = Usage(),  # noqa: B008
    ) -> None:
        self.name = name
        self.context_tokens = context_tokens
        self.requests: list[Request] = []
        self._turns = turns
        self._repeat = repeat
        self._usage = usage

    @property
    def results(self) -> list[ToolMessage]:
        """The results of calls, as the latest request held them."""
        messages = self.requests[-1].messages if self.requests else ()
        return [message for message in messages if isinstance(message, ToolMessage)]

    async def reply(self, request: Request, stream: Stream) -> Reply:
        self.requests.append(request._replace(messages=tuple(request.messages)))
        number = len(self.requests)
        if number > len(self._turns) and not (self._repeat and self._turns):
            raise ModelError(f"The script has no turn {number}. Add one, or set repeat=True.")
        turn = self._turns[min(number, len(self._turns)) - 1]
        said = turn(request) if callable(turn) else turn
        reply = self._as_reply(await said if inspect.isawaitable(said) else said, number)
        for piece in _pieces(reply.text):
            await stream(TextDelta(piece))
        for each in reply.calls:
            for piece in _pieces(each.arguments):
                await stream(CallDelta(each.id, each.name, piece))
        return reply

    def _as_reply(self, said: Said, number: int) -> Reply:
        if isinstance(said, Exception):
            raise said
        if isinstance(said, Reply):
            return said
        parts = [said] if isinstance(said, str | ToolCall) else said
        if strays := [part for part in parts if not isinstance(part, str | ToolCall)]:
            raise TypeError(f"{strays[0]!r} is neither text nor a call. Write call(TOOL, ARGUMENTS).")
        calls = [part for part in parts if isinstance(part, ToolCall)]
        named = tuple(
            each._replace(id=each.id or f"call_{number}_{place}") for place, each in enumerate(calls, 1)
        )
        return Reply("".join(part for part in parts if isinstance(part, str)), named, self._usage)


class ScriptedApprover:
    """Gives its answers in order, and keeps the `requests`. After the last it denies, or `repeat`s it."""

    def __init__(self, *answers: Answer | str, repeat: bool = False) -> None:
        self.requests: list[ApprovalRequest] = []
        self._answers = [as_answer(answer) for answer in answers]
        self._repeat = repeat

    async def __call__(self, request: ApprovalRequest) -> Answer:
        self.requests.append(request)
        number = len(self.requests)
        if number > len(self._answers) and not (self._repeat and self._answers):
            return Answer("deny", f"The script has no answer {number}.")
        return self._answers[min(number, len(self._answers)) - 1]


def _pieces(text: str) -> list[str]:
    size = max(PIECE, len(text) // 50)
    return [text[start : start + size] for start in range(0, len(text), size)]
