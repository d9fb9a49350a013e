"""The three APIs that the agents speak: what a request says, and a reply as each would send it.

A reply is a text, or a list of `Call`. It goes out as a list of events, or whole as a dict.
"""

import json
from typing import NamedTuple
from uuid import uuid4

TOKENS = {"input_tokens": 1, "output_tokens": 1}


class Call(NamedTuple):
    id: str
    tool: str
    arguments: dict | str


class Conversation(NamedTuple):
    prompts: str
    """All that was said to the model, apart from the results of tools."""
    tools: list[str]
    results: dict[str, str]
    """By the id of the call."""


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(content):
    return "\n".join(block["text"] for block in _blocks(content) if "text" in block)


class Anthropic:
    @staticmethod
    def read(body):
        said = [
            block
            for each in body["messages"]
            if each["role"] != "assistant"
            for block in _blocks(each["content"])
        ]
        results = {each["tool_use_id"]: _text(each.get("content")) for each in said if "tool_use_id" in each}
        return Conversation(_text(said), [tool["name"] for tool in body.get("tools", ())], results)

    @staticmethod
    def write(reply, streamed):
        message = {"type": "message", "id": f"msg_{uuid4().hex}", "role": "assistant", "model": "scripted"}
        message["usage"] = TOKENS
        if isinstance(reply, str):
            ending, blocks = {"stop_reason": "end_turn"}, [{"type": "text", "text": reply}]
        else:
            ending = {"stop_reason": "tool_use"}
            blocks = [
                {"type": "tool_use", "id": id, "name": tool, "input": given} for id, tool, given in reply
            ]
        if not streamed:
            return message | ending | {"content": blocks}
        events = [{"type": "message_start", "message": message | {"content": []}}]
        for index, block in enumerate(blocks):
            if "text" in block:
                start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                start = block | {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            events += [
                {"type": "content_block_start", "index": index, "content_block": start},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        return [
            *events,
            {"type": "message_delta", "delta": ending, "usage": TOKENS},
            {"type": "message_stop"},
        ]


class OpenAI:
    """Write a tool of a namespace as `NAMESPACE.TOOL`. One that takes free text gets a string."""

    @staticmethod
    def read(body):
        items = body["input"]
        said = [_text(each.get("content")) for each in items if each.get("role") != "assistant"]
        tools = [tool for each in (body, *items) for tool in each.get("tools", ())]
        results = {each["call_id"]: _text(each["output"]) for each in items if "output" in each}
        return Conversation("\n".join(said), [tool.get("name", tool["type"]) for tool in tools], results)

    @staticmethod
    def write(reply, streamed):
        if isinstance(reply, str):
            items = [
                {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
            ]
        else:
            items = [OpenAI._item(call) for call in reply]
        response = {"id": f"resp_{uuid4().hex}", "usage": TOKENS | {"total_tokens": 2}}
        if not streamed:
            return response | {"output": items}
        done = [
            {"type": "response.output_item.done", "output_index": index, "item": item}
            for index, item in enumerate(items)
        ]
        return [
            {"type": "response.created", "response": response},
            *done,
            {"type": "response.completed", "response": response},
        ]

    @staticmethod
    def _item(call):
        item = {"call_id": call.id, "name": call.tool}
        if "." in call.tool:
            item["namespace"], item["name"] = call.tool.split(".")
        if isinstance(call.arguments, str):
            return item | {"type": "custom_tool_call", "input": call.arguments}
        return item | {"type": "function_call", "arguments": json.dumps(call.arguments)}


class Google:
    @staticmethod
    def read(body):
        said = [part for each in body["contents"] if each.get("role") != "model" for part in each["parts"]]
        tools = [
            tool["name"] for each in body.get("tools", ()) for tool in each.get("functionDeclarations", ())
        ]
        answers = [part["functionResponse"] for part in said if "functionResponse" in part]
        results = {
            each["id"]: "\n".join(str(value) for value in each["response"].values()) for each in answers
        }
        return Conversation(_text(said), tools, results)

    @staticmethod
    def write(reply, streamed):
        if isinstance(reply, str):
            parts = [{"text": reply}]
        else:
            parts = [{"functionCall": {"id": id, "name": tool, "args": given}} for id, tool, given in reply]
        response = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
        }
        return [response] if streamed else response


APIS = {
    "/messages": Anthropic,
    "/responses": OpenAI,
    ":generateContent": Google,
    ":streamGenerateContent": Google,
}
"""By the end of the path."""
