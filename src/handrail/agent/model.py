"""What the loop needs from a model, and the messages that pass between them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from handrail.core.errors import HandrailError
from handrail.core.result import Image, Status


class Usage(NamedTuple):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of the input that came from the provider's cache."""
    cost: float = 0
    """An estimate in US dollars, or 0 where no price is known."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, other: "Usage") -> "Usage":
        return Usage._make(mine + theirs for mine, theirs in zip(self, other, strict=True))


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str
    """JSON text as the model wrote it, which may be broken."""


class UserMessage(NamedTuple):
    text: str
    images: tuple[Image, ...] = ()
    request: str = ""
    """The part of the text that is a person's own words, and no attachment or model's."""


Ending = Literal["complete", "length", "refusal"]


class Reply(NamedTuple):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    ending: Ending = "complete"
    native: Any = None
    """JSON that the provider wants back with the reply, such as signed reasoning."""


class ToolMessage(NamedTuple):
    call_id: str
    name: str
    status: Status
    text: str
    images: tuple[Image, ...] = ()
    loaded: tuple[str, ...] = ()
    """The tools that joined the request's `tools` with this result."""


Message = UserMessage | Reply | ToolMessage


class Request(NamedTuple):
    system: str
    messages: Sequence[Message]
    tools: Sequence[Mapping[str, Any]] = ()
    """Each has `name`, `description` and `input_schema`."""


class TextDelta(NamedTuple):
    text: str
    thinking: bool = False


class CallDelta(NamedTuple):
    id: str
    name: str
    arguments: str
    """The next piece."""


Stream = Callable[[TextDelta | CallDelta], Awaitable[None]]


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def context_tokens(self) -> int | None:
        """The size of its window, if that is known."""

    async def reply(self, request: Request, stream: Stream) -> Reply:
        """The whole reply, whose pieces go to `stream` as they arrive. Raises `ModelError`."""


class ModelError(HandrailError):
    """The model gave no reply, and asking again would not help."""


class ModelUnavailable(ModelError):
    """A rate limit, an overloaded server or a dropped stream: worth another try."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ContextFull(ModelError):
    """The request does not fit the model's window."""


class RequestTooLarge(ModelError):
    """The request has more bytes than the server takes, which says nothing of the window."""


class ImageRefused(ModelError):
    """The server would not take one of the request's images."""
