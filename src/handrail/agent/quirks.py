"""Mends the replies of servers that follow OpenAI's chat completions only loosely, as local ones do."""

import json
import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx2
from openai import DefaultAsyncHttpxClient

Json = dict[str, Any]


class MendingClient(DefaultAsyncHttpxClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        if not response.is_success:
            return response
        headers = {"Content-Type": "text/event-stream"}
        return httpx2.Response(200, headers=headers, stream=_MendedStream(response), request=request)


class _MendedStream(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        mender = _Mender()
        async for data in _events(self._response.aiter_bytes()):
            chunks = mender.end() if data.strip() == b"[DONE]" else [mender.mend(_parsed(data))]
            for chunk in chunks:
                yield f"data: {json.dumps(chunk)}\n\n".encode()

    async def aclose(self) -> None:
        await self._response.aclose()


async def _events(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The data of each event. A server that ignores `stream` sends one whole completion instead."""
    rest = b""
    async for piece in pieces:
        rest += piece
        if not rest.lstrip().startswith(b"{"):
            *events, rest = re.split(rb"\r?\n\r?\n", rest)
            for data in filter(None, map(_data_of, events)):
                yield data
    if rest.lstrip().startswith(b"{"):
        yield rest
        yield b"[DONE]"
    elif rest.lstrip().startswith(b"<"):
        raise ValueError("It is a web page.")
    elif rest.endswith((b"\n", b"[DONE]")) and (data := _data_of(rest)):
        yield data


def _parsed(data: bytes) -> Any:
    try:
        return json.loads(data)
    except ValueError:
        raise httpx2.RemoteProtocolError("It holds broken JSON.") from None


def _data_of(event: bytes) -> bytes:
    return b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:")).strip()


class _Mender:
    """For the chunks of one reply."""

    def __init__(self) -> None:
        self._calls: list[Json] = []
        """Each has the `index` and `id` that the server gave it, its `name`, and its `arguments` so far."""
        self._finished = False
        self._counted: dict[str, Any] = {}

    def mend(self, chunk: Json) -> Json:
        if usage := chunk.get("usage"):
            chunk["usage"] = _increase(usage, self._counted)
        for choice in chunk.get("choices") or ():
            delta = choice["delta"] = choice.get("delta") or choice.pop("message", None) or {}
            delta["tool_calls"] = [self._mend_call(call) for call in delta.get("tool_calls") or ()]
            self._finished |= bool(choice.get("finish_reason"))
        return chunk

    def end(self) -> Iterator[Json]:
        """The server has said that it is done, so the reply is whole even without a finish reason."""
        if not self._finished:
            yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}

    def _mend_call(self, piece: Json) -> Json:
        """Some give every call the index 0, or none, and some repeat the name with each piece."""
        function = piece.get("function") or {}
        name, arguments = function.get("name"), function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        index, given_id = piece.get("index"), piece.get("id")
        places = [place for place, call in enumerate(self._calls) if call["index"] == index]
        if places and not _starts_another(self._calls[places[-1]], given_id, name, arguments):
            call = self._calls[places[-1]]
            name, call["name"] = None if name == call["name"] else name, call["name"] or name
            call["arguments"] += arguments
            place, own_id = places[-1], None
        else:
            repeated = any(call["id"] == given_id for call in self._calls)
            place, own_id = len(self._calls), None if repeated else given_id and str(given_id)
            self._calls.append({"index": index, "id": given_id, "name": name, "arguments": arguments})
        return piece | {"index": place, "id": own_id, "function": {"name": name, "arguments": arguments}}


def _starts_another(call: Json, given_id: object, name: str | None, arguments: str) -> bool:
    if not name or not call["name"]:
        return False
    if given_id and call["id"] and given_id != call["id"]:
        return True
    return bool(arguments or name != call["name"]) and _is_whole(call["arguments"])


def _is_whole(text: str) -> bool:
    try:
        return text.rstrip().endswith("}") and isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _increase(usage: Json, counted: Json) -> Json:
    """Some repeat the totals so far in every chunk, and the library adds up whatever it is given."""
    increase: Json = {}
    for name, value in usage.items():
        if isinstance(value, dict):
            increase[name] = _increase(value, counted.setdefault(name, {}))
        elif isinstance(value, int):
            increase[name] = max(value - counted.get(name, 0), 0)
            counted[name] = counted.get(name, 0) + increase[name]
    return increase
