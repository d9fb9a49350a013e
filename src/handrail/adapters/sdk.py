"""For the plain OpenAI and Anthropic SDKs: from a reply's tool calls to the messages that answer them."""

import asyncio
from collections.abc import Iterable
from typing import Any

from handrail.core.result import Result
from handrail.toolbox import Toolbox

Data = dict[str, Any]


async def run_tool_calls(box: Toolbox, reply: Any) -> list[Data]:
    """Run the calls in a reply, and give what to append after it. That is nothing if it called no tool.

    `reply` is a chat completion or its message, a Responses API response, or an Anthropic message, as the
    SDK's object or as a dict. Approvals go to the toolbox's approver.
    """
    data: Data = reply if isinstance(reply, dict) else reply.model_dump(warnings=False)
    if data.get("output") is not None:
        return await _for_responses(box, [item for item in data["output"] if item["type"] == "function_call"])
    message = data["choices"][0]["message"] if "choices" in data else data
    if message.get("tool_calls"):
        return await _for_chat(box, message["tool_calls"])
    blocks = message["content"] if isinstance(message.get("content"), list) else []
    return await _for_anthropic(box, [block for block in blocks if block["type"] == "tool_use"])


async def _run(box: Toolbox, calls: Iterable[tuple[str, str, Any]]) -> list[tuple[str, Result]]:
    async def run(call_id: str, name: str, arguments: Any) -> tuple[str, Result]:
        return call_id, await box.call(name, arguments, call_id=call_id)

    return await asyncio.gather(*(run(*call) for call in calls))


async def _for_chat(box: Toolbox, calls: list[Data]) -> list[Data]:
    functions = ((call.get("id", ""), call.get("function") or {}) for call in calls)
    results = await _run(box, ((id_, f.get("name", ""), f.get("arguments")) for id_, f in functions))
    messages: list[Data] = [{"role": "tool", "tool_call_id": id_, "content": r.text} for id_, r in results]
    # This API takes images only from the user.
    urls = [image.data_url for _, result in results for image in result.images]
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [*messages, {"role": "user", "content": images}] if images else messages


async def _for_responses(box: Toolbox, calls: list[Data]) -> list[Data]:
    def output(result: Result) -> object:
        images = [{"type": "input_image", "image_url": image.data_url} for image in result.images]
        return [{"type": "input_text", "text": result.text}, *images] if images else result.text

    results = await _run(box, ((call["call_id"], call["name"], call["arguments"]) for call in calls))
    return [
        {"type": "function_call_output", "call_id": id_, "output": output(result)} for id_, result in results
    ]


async def _for_anthropic(box: Toolbox, calls: list[Data]) -> list[Data]:
    def block(call_id: str, result: Result) -> Data:
        sources = ({"type": "base64", "media_type": i.media_type, "data": i.base64} for i in result.images)
        images = [{"type": "image", "source": source} for source in sources]
        content = [{"type": "text", "text": result.text}, *images] if images else result.text
        return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": not result.ok}

    results = await _run(box, ((call["id"], call["name"], call["input"]) for call in calls))
    return [{"role": "user", "content": [block(*each) for each in results]}] if results else []
