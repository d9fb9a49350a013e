"""What a call comes back with."""

from base64 import b64encode
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple


class Status(StrEnum):
    OK = "ok"
    INVALID = "invalid"
    DENIED = "denied"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"


class Image(NamedTuple):
    media_type: str
    content: bytes

    @property
    def base64(self) -> str:
        return b64encode(self.content).decode()

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class Result:
    """The one answer to a call: `text` and `images` are for the model, `data` is for programs."""

    __slots__ = ("data", "images", "status", "text")

    def __init__(
        self,
        text: str = "",
        data: Mapping[str, Any] | None = None,
        status: Status | str = Status.OK,
        images: tuple[Image, ...] = (),
    ) -> None:
        self.text = text
        self.data: dict[str, Any] = dict(data or {})
        self.status = Status(status)
        self.images = images

    @property
    def ok(self) -> bool:
        return self.status is Status.OK

    def extended(self, *notes: str, **data: Any) -> "Result":
        """This result with further paragraphs of text and further data."""
        text = "\n\n".join(filter(None, (self.text.rstrip("\n"), *notes))) if any(notes) else self.text
        return Result(text, {**self.data, **data}, self.status, self.images)

    def to_dict(self) -> dict[str, Any]:
        return {"status": self.status.value, "text": self.text, "data": self.data}

    def __repr__(self) -> str:
        return f"Result(status={self.status.value!r}, text={self.text!r}, data={self.data!r})"
