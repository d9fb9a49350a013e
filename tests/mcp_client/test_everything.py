"""Against the protocol's own reference server."""

from mcp_support import box_with, node_program


async def test_the_reference_server(ws):
    events = []
    server = {"command": [*node_program("mcp-server-everything"), "stdio"], "start_timeout": 60}
    async with box_with(ws, {"all": server}) as box:

        async def call(tool, **arguments):
            result = await box.call(f"mcp__all__{tool}", arguments, on_event=events.append)
            assert result.ok and "set aside" not in result.text, result
            return result

        assert "hello" in (await call("echo", message="hello")).text
        assert "5" in (await call("get-sum", a=2, b="3")).text
        assert (await call("get-tiny-image")).images[0].media_type == "image/png"
        assert "temperature" in (await call("get-structured-content", location="Chicago")).data["structured"]
        assert "demo://" in (await call("get-resource-links", count=2)).text
        assert "Resource 1" in (await call("get-resource-reference", resourceType="Blob", resourceId=1)).text
        await call("trigger-long-running-operation", duration=0.2, steps=2)
        assert "1 of 2" in [event.text for event in events if event.kind == "progress"]

        listed = (await call("read_resource")).text.split()[0]
        assert (await call("read_resource", uri=listed)).data["contents"][0]["uri"] == listed
        assert "Oslo" in (await call("get_prompt", name="args-prompt", arguments={"city": "Oslo"})).text
        assert "The MCP server all has the tools mcp__all__*" in box.instructions()
        assert (await box.call("mcp__all__get-sum", {"a": 1})).status == "invalid"
