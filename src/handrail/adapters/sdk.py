"""For the plain OpenAI and Anthropic SDKs: from a reply's tool calls to the messages that answer them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

from handrail.agent.endings import ending_of, not_run
from handrail.agent.model import Ending
from handrail.core.images import without_oversize
from handrail.core.result import Result
from handrail.toolbox import Toolbox

Data = dict[str, Any]
Run = Callable[[Iterable[tuple[str, str, Any]]], Awaitable[list[tuple[str, Result]]]]

ANTHROPIC_IMAGE_BYTES = 5 * 1024 * 1024 * 3 // 4
"""What makes 5 MB of base64, which all of its platforms take."""


async def run_tool_calls(box: Toolbox, reply: Any) -> list[Data]:
    """Run the calls in a reply, and give what to append after it. That is nothing if it called no tool.

    `reply` is a chat completion or its message, a Responses API response, or an Anthropic message, as the
    SDK's object or as a dict. Approvals go to the toolbox's approver. The calls of a reply that was cut
    off or refused are answered, and not run. A chat completion tells that, and its message alone does not.
    """
    data: Data = reply if isinstance(reply, dict) else reply.model_dump(warnings=False)
    run = partial(_run, box, _ending(data if data is reply else _as_sent(reply)))
    if data.get("output") is not None:
        return await _for_responses(run, [item for item in data["output"] if item["type"] == "function_call"])
    message = data["choices"][0]["message"] if "choices" in data else data
    if message.get("tool_calls"):
        return await _for_chat(run, message["tool_calls"])
    blocks = message["content"] if isinstance(message.get("content"), list) else []
    return await _for_anthropic(run, [block for block in blocks if block["type"] == "tool_use"])


def _as_sent(reply: Any) -> Data:
    sent: Data = reply.model_dump(warnings=False, exclude_unset=True)
    return sent


def _ending(data: Data) -> Ending | None:
    """A reply that says nothing of how it ended is taken for whole."""
    choice = data["choices"][0] if "choices" in data else data
    items = data.get("output") or ()
    messages = (item for item in items if item.get("type") == "message")
    parts = [
        choice.get("message") or data,
        *(part for each in messages for part in each.get("content") or ()),
    ]
    if any(part.get("refusal") for part in parts):
        return "refusal"
    if choice.get("finish_reason", "") is None or data.get("stop_reason", "") is None:
        return None  # What a stream has gathered before its last event.
    reasons = (
        choice.get("finish_reason"),
        data.get("stop_reason"),
        (data.get("incomplete_details") or {}).get("reason"),
        data.get("status"),
        *(item.get("status") for item in items if item.get("type") == "function_call"),
    )
    endings = (ending_of(str(reason)) for reason in reasons if reason)
    return next((ending for ending in endings if ending != "complete"), "complete")


async def _run(
    box: Toolbox, ending: Ending | None, calls: Iterable[tuple[str, str, Any]]
) -> list[tuple[str, Result]]:
    async def run(call_id: str, name: str, arguments: Any) -> tuple[str, Result]:
        if ending != "complete":
            return call_id, not_run(ending)
        return call_id, without_oversize(await box.call(name, arguments, call_id=call_id))

    return await asyncio.gather(*(run(*call) for call in calls))


async def _for_chat(run: Run, calls: list[Data]) -> list[Data]:
    functions = ((call.get("id", ""), call.get("function") or {}) for call in calls)
    results = await run((id_, f.get("name", ""), f.get("arguments")) for id_, f in functions)
    messages: list[Data] = [{"role": "tool", "tool_call_id": id_, "content": r.text} for id_, r in results]
    # This API takes images only from the user.
    urls = [image.data_url for _, result in results for image in result.images]
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [*messages, {"role": "user", "content": images}] if images else messages


async def _for_responses(run: Run, calls: list[Data]) -> list[Data]:
    def output(result: Result) -> object:
        images = [{"type": "input_image", "image_url": image.data_url} for image in result.images]
        return [{"type": "input_text", "text": result.text}, *images] if images else result.text

    results = await run((call["call_id"], call["name"], call["arguments"]) for call in calls)
    return [
        {"type": "function_call_output", "call_id": id_, "output": output(result)} for id_, result in results
    ]


async def _for_anthropic(run: Run, calls: list[Data]) -> list[Data]:
    def block(call_id: str, result: Result) -> Data:
        result = without_oversize(result, ANTHROPIC_IMAGE_BYTES)
        sources = ({"type": "base64", "media_type": i.media_type, "data": i.base64} for i in result.images)
        images = [{"type": "image", "source": source} for source in sources]
        content = [{"type": "text", "text": result.text}, *images] if images else result.text
        return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": not result.ok}

    results = await run((call["id"], call["name"], call["input"]) for call in calls)
    return [{"role": "user", "content": [block(*each) for each in results]}] if results else []
