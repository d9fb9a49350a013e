import json
from base64 import b64encode

from mcp_support import box_with, mcp_names, plain
from support import until

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def encoded(content):
    return b64encode(content).decode()


async def test_every_kind_of_reply(ws):
    def blocks(*content, **more):
        return {"content": list(content), **more}

    def image(content):
        return {"type": "image", "data": encoded(content), "mimeType": "image/jpeg"}

    def embedded(**body):
        return {"type": "resource", "resource": {"uri": "note://a", **body}}

    cases = [
        (blocks({"type": "text", "text": "no"}, isError=True), "failed", "no"),
        (blocks(), "ok", "empty"),
        (blocks({"type": "text", "text": "cut \ud83d"}), "ok", "cut \ufffd"),
        (
            blocks({"type": "audio", "data": encoded(b"\0\1"), "mimeType": "audio/wav"}),
            "ok",
            "audio/wav, 2 bytes",
        ),
        (blocks(image(b"\0 not an image")), "ok", "not shown"),
        (blocks(embedded(text="inside")), "ok", "note://a]\ninside"),
        (blocks(embedded(blob=encoded(b"decoded"))), "ok", "decoded"),
        (blocks({"type": "resource_link", "uri": "note://b", "name": "bee"}), "ok", "note://b (bee)"),
        ({"content": "not a list"}, "failed", "not valid MCP"),
    ]
    async with box_with(ws, {"s": plain()}) as box:

        async def reply(given):
            return await box.call("mcp__s__reply", {"json": json.dumps(given)})

        for given, status, part in cases:
            result = await reply(given)
            assert result.status == status and part in result.text and not result.images, result
        assert (await reply(blocks(image(PNG)))).images == (("image/png", PNG),)
        structured = await reply(blocks(structuredContent={"sum": 3}))
        assert structured.data["structured"] == json.loads(structured.text) == {"sum": 3}
        long = await box.call("mcp__s__echo", {"text": "line\n" * 300_000})
        assert long.ok and len(long.text) < 200_000


async def test_progress_becomes_events(ws):
    events = []
    async with box_with(ws, {"s": plain()}) as box:
        await box.call("mcp__s__count", on_event=events.append)
    assert [event.text for event in events if event.kind == "progress"] == ["1 of 2", "2 of 2"]


async def test_all_pages_are_listed_and_changes_are_followed(ws):
    async with box_with(ws, {"s": plain(), "quiet": plain()}) as box:
        assert (await box.call("mcp__s__grow")).ok and "mcp__s__refuse" in mcp_names(box)
        await until(lambda: "mcp__s__grown" in mcp_names(box))
        assert (await box.call("mcp__s__echo")).status == "invalid"
        await box.call("mcp__quiet__grow", {"silently": True})
        assert (await box.call("mcp__quiet__grown")).ok


async def test_prompts_and_resources_are_tools_too(ws):
    async with box_with(ws, {"s": plain()}) as box:
        assert (await box.call("mcp__s__read_resource")).text == "note://first (first note)"
        assert "Buy milk." in (await box.call("mcp__s__read_resource", {"uri": "note://first"})).text
        assert (await box.call("mcp__s__get_prompt")).text == "greet(who)"
        greeting = await box.call("mcp__s__get_prompt", {"name": "greet", "arguments": {"who": "the team"}})
        assert greeting.text == "user: Greet the team."
        assert "mcp__s__get_prompt" in (await box.call("tool_search", {"query": "greet"})).data["tools"]


async def test_a_bad_schema_costs_only_its_own_tool(ws):
    schemas = {
        "untyped": {"properties": {"$filter": {"type": "string"}}, "required": ["$filter"]},
        "scalar": {"type": "string"},
        "garbled": {"type": "object", "properties": {"a": "string"}},
    }
    tools = json.dumps([{"name": name, "inputSchema": schema} for name, schema in schemas.items()])
    async with box_with(ws, {"s": plain("--tools", tools)}) as box:
        text = (await box.call("mcp__s__untyped", {"_filter": "x"})).text
        assert '"$filter": "x"' in text and "set aside: scalar (" in text and "garbled (" in text
        assert "adapted for model providers: untyped." in text
        assert not {"mcp__s__scalar", "mcp__s__garbled"} & set(mcp_names(box))
        assert (await box.call("mcp__s__untyped", {})).status == "invalid"
