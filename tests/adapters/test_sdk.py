# ruff: noqa: E402
import base64
import json

import pytest

from handrail import Toolbox
from support import Answers, need_modules, write_files

need_modules("openai", "anthropic")

from anthropic.types import Message
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from handrail.adapters.sdk import run_tool_calls

PIXEL = "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="
CALLS = {"a": ("read", {"path": "dot.gif"}), "b": ("write", {"path": "f", "content": "x"})}


@pytest.fixture
async def box(ws):
    write_files(ws, {"dot.gif": base64.b64decode(PIXEL)})
    async with Toolbox(ws, sandbox="off", approver=Answers("deny")) as box:
        yield box


async def test_chat_completions(box):
    calls = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for id_, (name, arguments) in CALLS.items()
    ]
    reply = ChatCompletion.construct(choices=[{"message": {"role": "assistant", "tool_calls": calls}}])
    first, second, images = await run_tool_calls(box, reply)
    assert (first["tool_call_id"], second["tool_call_id"], second["role"]) == ("a", "b", "tool")
    assert images["content"][0]["image_url"]["url"] == f"data:image/gif;base64,{PIXEL}"
    assert await run_tool_calls(box, {"role": "assistant", "content": "Done."}) == []


async def test_responses(box):
    calls = [
        {"type": "function_call", "call_id": id_, "name": name, "arguments": json.dumps(arguments)}
        for id_, (name, arguments) in CALLS.items()
    ]
    first, second = await run_tool_calls(box, Response.construct(output=calls))
    assert first["output"][1]["type"] == "input_image"
    assert second["call_id"] == "b" and "said no" in second["output"]
    assert box.schemas("openai_responses")[0].keys() == {
        "type",
        "name",
        "description",
        "parameters",
        "strict",
    }


async def test_anthropic_messages(box):
    calls = [
        {"type": "tool_use", "id": id_, "name": name, "input": given} for id_, (name, given) in CALLS.items()
    ]
    (message,) = await run_tool_calls(
        box, Message.construct(content=[{"type": "text", "text": "So."}, *calls])
    )
    first, second = message["content"]
    assert first["content"][1]["source"] == {"type": "base64", "media_type": "image/gif", "data": PIXEL}
    assert (message["role"], first["is_error"], second["is_error"]) == ("user", False, True)


async def test_calls_with_no_id_or_broken_arguments_are_answered(box):
    calls = [{"function": {"name": "ls", "arguments": each}} for each in ("", {"path": "."}, '{"path')]
    said = [message["content"] for message in await run_tool_calls(box, {"tool_calls": calls})]
    assert ["dot.gif" in text for text in said] == [True, True, False]


ARGUMENTS = {"path": "f", "content": "The first ha"}
FUNCTION = {"name": "write", "arguments": json.dumps(ARGUMENTS)}
CHAT = {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": FUNCTION}]}
ITEM = {"type": "function_call", "call_id": "a", **FUNCTION}
BLOCK = {"type": "tool_use", "id": "a", "name": "write", "input": ARGUMENTS}


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (ChatCompletion.construct(choices=[{"message": CHAT, "finish_reason": "length"}]), "cut off"),
        ({"choices": [{"message": CHAT, "finish_reason": "content_filter"}]}, "refusal"),
        ({"choices": [{"message": CHAT, "finish_reason": "error"}]}, "broke off"),
        (CHAT | {"refusal": "No."}, "refusal"),
        (Response.construct(output=[ITEM], incomplete_details={"reason": "max_output_tokens"}), "cut off"),
        ({"output": [ITEM], "status": "failed"}, "broke off"),
        ({"output": [ITEM | {"status": "incomplete"}]}, "broke off"),
        ({"output": [{"type": "message", "content": [{"refusal": "No."}]}, ITEM]}, "refusal"),
        (Message.construct(content=[BLOCK], stop_reason="max_tokens"), "cut off"),
        ({"content": [BLOCK], "stop_reason": "model_context_window_exceeded"}, "cut off"),
        ({"content": [BLOCK], "stop_reason": "refusal"}, "refusal"),
        ({"choices": [{"message": CHAT, "finish_reason": "tool_calls"}]}, "Created"),
        ({"output": [ITEM | {"status": "completed"}], "status": "completed"}, "Created"),
        ({"content": [BLOCK], "stop_reason": "tool_use"}, "Created"),
    ],
)
async def test_only_the_calls_of_a_whole_reply_run(ws, box, reply, said):
    box.mode = "accept_edits"
    [answer] = await run_tool_calls(box, reply)
    assert said in str(answer) and (ws / "f").exists() == (said == "Created")


@pytest.mark.parametrize(
    ("height", "padding", "said"), [(8001, 0, "1 by 8001 pixels"), (1, 4_000_000, "may have")]
)
async def test_an_image_that_the_api_would_refuse_is_replaced_by_the_reason(ws, box, height, padding, said):
    write_files(ws, {"big.gif": b"GIF89a\1\0" + height.to_bytes(2, "little") + bytes(padding + 3)})
    [message] = await run_tool_calls(
        box, {"content": [BLOCK | {"name": "read", "input": {"path": "big.gif"}}]}
    )
    assert said in message["content"][0]["content"]


async def test_the_calls_of_a_stream_that_broke_off_are_not_run(box):
    use = {"type": "tool_use", "id": "a", "name": "ls", "input": {}}
    [answer] = await run_tool_calls(box, Message.construct(content=[use], stop_reason=None))
    assert "broke off" in answer["content"][0]["content"]
    message = {"tool_calls": [{"id": "a", "function": {"name": "ls", "arguments": "{}"}}]}
    [answer] = await run_tool_calls(box, {"choices": [{"message": message, "finish_reason": None}]})
    assert "broke off" in answer["content"]
