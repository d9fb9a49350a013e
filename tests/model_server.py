"""A scripted model on loopback, in the wire formats of OpenAI and Anthropic."""

import json
import re
import threading

from handrail.agent.model import ToolCall
from loopback import Site


class ModelServer(Site):
    """A turn is what `ScriptedModel` takes, a raw (status, headers, body), or a function of the handler.

    The last turn repeats. The format follows the path that is asked for.
    """

    def __init__(self, *turns):
        self.turns, self.requests, self.over = turns, [], threading.Event()
        super().__init__(self.answer)
        self.flags = ("--model", "m", "--base-url", f"{self.url}/v1")

    def answer(self, request):
        self.requests.append(json.loads(request.body))
        turn = self.turns[min(len(self.requests), len(self.turns)) - 1]
        if callable(turn):
            reply = turn(request)
        elif type(turn) is tuple:
            reply = turn
        else:
            reply = 200, {"Content-Type": "text/event-stream"}, b"".join(events_for(request, turn))
        # The site closes each connection. Left unsaid, a client may reuse one and lose a try.
        return reply and (reply[0], {"Connection": "close", **reply[1]}, reply[2])

    def results(self):
        """The tool messages of the latest chat completions request, by call id."""
        messages = self.requests[-1]["messages"]
        return {each["tool_call_id"]: each["content"] for each in messages if each["role"] == "tool"}

    def __exit__(self, *error):
        self.over.set()
        super().__exit__(*error)


def refusal(status, message, code=None, **headers):
    body = {"type": "error", "error": {"message": message, "type": code or "error", "code": code}}
    return status, {"Content-Type": "application/json", **headers}, json.dumps(body).encode()


def cut_off(turn, *, abruptly):
    """The start of a stream. It ends as a broken connection does, or as if that were all."""

    def respond(request):
        body = b"".join(events_for(request, turn)[:3])
        return 200, {"Content-Type": "text/event-stream", "Content-Length": len(body) + 99 * abruptly}, body

    return respond


def ended(turn, reason):
    """A stream that is whole, of a reply that stopped for this reason."""

    def respond(request):
        body = b"".join(events_for(request, turn)).decode()
        body = re.sub(r'("(?:stop|finish)_reason": )"\w+"', rf'\1"{reason}"', body)
        details = f'"status": "incomplete", "incomplete_details": {{"reason": "{reason}"}}'
        body = body.replace("response.completed", "response.incomplete").replace(
            '"status": "completed"', details
        )
        return 200, {"Content-Type": "text/event-stream"}, body.encode()

    return respond


def never(request):
    request.server.over.wait()


def events_for(request, turn):
    parts = [turn] if isinstance(turn, str | ToolCall) else turn
    number = len(request.server.requests)
    parts = [p._replace(id=f"c{number}_{i}") if isinstance(p, ToolCall) else p for i, p in enumerate(parts)]
    speak = (
        _anthropic if "/messages" in request.path else _responses if "/responses" in request.path else _chat
    )
    return [
        ((f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n").encode()
        for event in speak(parts)
    ]


def _pieces(text):
    return [text[start : start + 8] for start in range(0, len(text), 8)]


def _chat(parts):
    def chunk(delta, finish=None, **more):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {
            "id": "r",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": "m",
            "choices": [choice],
            **more,
        }

    for index, part in enumerate(parts):
        if isinstance(part, str):
            yield from (chunk({"content": piece}) for piece in _pieces(part))
            continue
        start = {"index": index, "id": part.id, "type": "function", "function": {"name": part.name}}
        yield chunk({"tool_calls": [start]})
        for piece in _pieces(part.arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    finish = "tool_calls" if any(isinstance(part, ToolCall) for part in parts) else "stop"
    yield chunk({}, finish, usage={"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050})


def _anthropic(parts):
    usage = {"input_tokens": 1000, "output_tokens": 0}
    message = {"id": "r", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    for index, part in enumerate(parts):
        if isinstance(part, str):
            block, deltas = (
                {"type": "text", "text": ""},
                [{"type": "text_delta", "text": p} for p in _pieces(part)],
            )
        elif isinstance(part, dict):
            block = {"type": "thinking", "thinking": "", "signature": ""}
            deltas = [{"type": f"{name}_delta", name: value} for name, value in part.items()]
        else:
            block = {"type": "tool_use", "id": part.id, "name": part.name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in _pieces(part.arguments)]
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if any(isinstance(part, ToolCall) for part in parts) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 50}}
    yield {"type": "message_stop"}


def _responses(parts):
    response = {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": []}
    yield {"type": "response.created", "response": {**response, "status": "in_progress"}}
    for index, part in enumerate(parts):
        place = {"output_index": index, "item_id": f"item_{index}"}
        if isinstance(part, str):
            item = {"type": "message", "role": "assistant", "content": []}
            kind, text = "response.output_text.delta", part
        else:
            item = {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": ""}
            kind, text = "response.function_call_arguments.delta", part.arguments
        yield {"type": "response.output_item.added", **place, "item": {"id": place["item_id"], **item}}
        yield from ({"type": kind, **place, "content_index": 0, "delta": piece} for piece in _pieces(text))
    usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
    yield {"type": "response.completed", "response": {**response, "status": "completed", "usage": usage}}
