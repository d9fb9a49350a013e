"""Handrail's tools in a loop of your own, on the OpenAI or the Anthropic SDK. A scripted reply stands in."""

import asyncio

from handrail import Toolbox
from handrail.adapters.sdk import run_tool_calls


async def complete(messages, tools):
    """With a real model: (await client.chat.completions.create(...)).to_dict()"""
    if len(messages) > 1:
        message = {"role": "assistant", "content": messages[-1]["content"]}
        return {"choices": [{"message": message, "finish_reason": "stop"}]}
    write = {"name": "write", "arguments": '{"path": "hello.txt", "content": "hello\\n"}'}
    message = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": write}]}
    return {"choices": [{"message": message, "finish_reason": "tool_calls"}]}


def approver(request):
    return "once" if input(f"{request.title}\n{request.diff}\nAllow? [y/n] ") == "y" else "deny"


async def main():
    messages = [{"role": "user", "content": "Say hello in a file."}]
    async with Toolbox(".", approver=approver) as box:
        while True:
            completion = await complete(messages, tools=box.schemas("openai"))
            reply = completion["choices"][0]["message"]
            # The whole completion, since only that says whether the reply was cut off.
            results = await run_tool_calls(box, completion)
            if not results:
                break
            messages += [reply, *results]
    print(reply["content"])


asyncio.run(main())
