import os

import pytest
from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult

from mcp_support import config_with, plain
from support import HANDRAIL, run_cli


@pytest.mark.parametrize("era", ["auto", "legacy"])
async def test_tools_prompts_and_resources_pass_the_gate(base, ws, era):
    answers, questions = ["accept", "accept", "decline", "accept"], []

    async def person(context, params):
        questions.append(params.message)
        return ElicitResult(action=answers.pop(0))

    flags = ["--config", config_with(base, "s", plain()["command"]), "--deny", "mcp(s:die)"]
    server = StdioServerParameters(command=HANDRAIL, args=["mcp", *flags], cwd=ws, env=dict(os.environ))
    async with Client(server, mode=era, elicitation_callback=person) as client:
        assert (await client.call_tool("mcp__s__die", {})).meta["handrail/status"] == "denied"
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert "mcp__s__echo" in names and "mcp__s__die" not in names
        echoed = await client.call_tool("mcp__s__echo", {"text": "x" * 500, "last": "shown in full"})
        assert not echoed.is_error and "shown in full" in questions[0]

        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["s:greet"]
        assert (await client.get_prompt("s:greet", {"who": "all"})).messages[0].content.text == "Greet all."

        assert [resource.uri for resource in (await client.list_resources()).resources] == ["note://first"]
        with pytest.raises(MCPError, match="Denied"):
            await client.read_resource("note://first")
        assert (await client.read_resource("note://first")).contents[0].text == "Buy milk."
        with pytest.raises(MCPError, match="No server has"):
            await client.read_resource("other://first")
    assert not answers and "mcp__s__read_resource" in run_cli("audit", "--json", cwd=ws).stdout
