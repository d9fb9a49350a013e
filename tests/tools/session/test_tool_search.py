from handrail import Toolbox

BEST = {
    "create a directory": "mkdir",
    "duplicate a file": "copy",
    "rm": "delete",
    "rename a variable": "rename_symbol",
    "who calls this function": "references",
    "go to definition": "definition",
    "quick fix for an import": "code_actions",
    "revert my last change": "undo",
    "compile the project": "build",
    "save an image from a URL": "download",
    "send input to a running process": "job_input",
    "which permissions do I have": "info",
}


async def test_plain_words_find_the_right_tool_first(ws):
    async with Toolbox(ws, sandbox="off") as box:
        found = {query: (await box.call("tool_search", {"query": query})).data["tools"][0] for query in BEST}
    assert found == BEST


async def test_a_search_for_a_listed_tool_points_to_it(ws):
    async with Toolbox(ws, sandbox="off") as box:
        result = await box.call("tool_search", {"query": "kill a job"})
    assert result.text.startswith("Among the tools that you have: job_kill") and not result.data["tools"]
