"""The tools as each dialect lists them."""

import json

import pytest
from jsonschema import Draft202012Validator

from handrail import ConfigError, Toolbox
from handrail.pipeline.dialects.listing import DIALECTS
from support import run_cli

NAMES = {
    "claude": ({"Bash", "Read", "Write", "Edit", "Glob", "Grep"}, {"bash", "read", "edit", "grep", "Task"}),
    "codex": ({"exec_command", "write_stdin", "apply_patch"}, {"bash", "job_input", "shell"}),
    "gemini": ({"run_shell_command", "read_file", "replace", "glob", "grep_search"}, {"bash", "edit", "ls"}),
    "anthropic": ({"bash", "str_replace_based_edit_tool", "grep"}, {"read", "write", "edit"}),
}


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_dialect_stands_in_for_our_tools_and_leaves_the_rest(open_box, dialect):
    box = await open_box()
    listed = box.schemas("mcp", dialect=dialect, everything=True)
    names, (present, absent) = [each["name"] for each in listed], NAMES[dialect]
    assert len(set(names)) == len(names) and present | {"undo"} <= set(names) and absent.isdisjoint(names)
    assert present <= {each["name"] for each in box.schemas("mcp", dialect=dialect)}
    for each in listed:
        Draft202012Validator.check_schema(each["inputSchema"])
    assert "read" in [each["name"] for each in box.schemas("mcp")]


async def test_a_denied_tool_is_not_listed_under_another_name(open_box):
    box = await open_box(deny=["tool(bash)"], dialect="claude")
    assert {"Bash", "bash"}.isdisjoint(each.name for each in box.tools())
    assert "Read" in (await box.call("nonesuch")).text


async def test_anthropics_own_tools_are_given_by_type_to_that_api_alone(open_box):
    box = await open_box(dialect="anthropic")
    assert {"type": "bash_20250124", "name": "bash"} in box.schemas("anthropic")
    assert {"type": "text_editor_20250728", "name": "str_replace_based_edit_tool"} in box.schemas("anthropic")
    [editor] = [each for each in box.schemas("mcp") if "old_str" in each["inputSchema"]["properties"]]
    assert not editor["annotations"]["readOnlyHint"]


def test_an_unknown_dialect_is_refused(ws):
    with pytest.raises(ConfigError, match="claude, codex, gemini, anthropic"):
        Toolbox(ws, dialect="klingon")


def test_the_command_line_takes_a_dialect(ws):
    (ws / "sub").mkdir()
    lines = [json.dumps({"tool": "bash", "arguments": {"command": each}}) for each in ("cd sub", "pwd")]
    done = run_cli("call", "--dialect", "anthropic", cwd=ws, stdin="\n".join(lines))
    assert json.loads(done.stdout.splitlines()[1])["text"] == f"{ws}/sub\n"
