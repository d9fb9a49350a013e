import json

import pytest

from handrail import ProfileSettings, Toolbox
from support import Answers, bash, snapshot, write_files

SKILL = "---\nname: release\ndescription: Use when: cutting a release\nallowed-tools: Bash\n---\nTag it.\n"


def names(box, **options):
    return [tool.name for tool in box.tools(**options)]


async def test_the_core_schemas_are_small_and_alike_in_every_shape(ws):
    async with Toolbox(
        ws, sandbox="off", settings={"web_search": {"searxng_url": "http://127.0.0.1:1"}}
    ) as box:
        openai, anthropic, mcp = (box.schemas(style) for style in ("openai", "anthropic", "mcp"))
    assert len(json.dumps(openai)) < 16_000
    assert [each["function"]["parameters"] for each in openai] == [each["input_schema"] for each in anthropic]
    hints = {each["name"]: each["annotations"]["readOnlyHint"] for each in mcp}
    assert hints["read"] and not hints["bash"]


@pytest.mark.parametrize(
    "query, first",
    [
        ("rename a file", "move"),
        ("rename a function", "rename_symbol"),
        ("remove a folder", "delete"),
        ("run the tests", "test"),
        ("mkdir", "mkdir"),
    ],
)
async def test_a_search_loads_deferred_tools_after_the_listed_ones(ws, query, first):
    async with Toolbox(ws, sandbox="off") as box:
        before = names(box)
        found = (await box.call("tool_search", {"query": query})).data["tools"]
        assert found[0] == first and names(box) == before + found


@pytest.mark.parametrize(
    "options",
    [
        {"deny": ["tool(bash)"]},
        {"settings": {"features": {"shell": False}}},
        {"settings": {"restricted": True}},
    ],
)
async def test_what_is_filtered_out_is_refused_too(ws, options):
    async with Toolbox(ws, mode="bypass", **options) as box:
        assert "bash" not in names(box, everything=True)
        assert (await bash(box, "touch f")).status == "denied"
    assert snapshot(ws) == {}


@pytest.mark.parametrize(
    "tool, arguments, why",
    [
        ("bash", {"command": "ls"}, "features.shell"),
        ("redo", {}, "for the user alone"),
        ("list_steps", {}, "for the user alone"),
    ],
)
async def test_a_check_and_the_audit_log_agree_on_a_withheld_tool(ws, tool, arguments, why):
    async with Toolbox(ws, mode="bypass", sandbox="off", settings={"features": {"shell": False}}) as box:
        checked, result = await box.check(tool, arguments), await box.call(tool, arguments)
        (logged,) = box._session.parts.audit.calls()
    assert (checked.verdict, result.status, logged["verdict"]) == ("deny", "denied", "deny")
    assert checked.reasons == [result.text] == [entry["reason"] for entry in logged["decisions"]]
    assert why in result.text


async def test_a_child_has_no_more_than_its_profile_and_its_parent(ws):
    write_files(ws, {"f": "x"})
    person = Answers("once")
    async with Toolbox(ws, approver=person) as box:
        await box.call("read", {"path": "f"})
        narrow = box.child(ProfileSettings(tools=("read", "write"), search=False), "narrow")
        generous = ProfileSettings(read_only=False, prompts=True)
        grandchild = narrow.child(generous, "grandchild")
        assert set(names(grandchild, everything=True)) <= {"read", "write"}
        assert (await grandchild.call("ls")).status == "denied"
        assert (await grandchild.call("write", {"path": "g", "content": ""})).status == "denied"
        unread = await box.child(generous, "writer").call("write", {"path": "f", "content": ""})
    assert unread.status == "failed" and not person.requests


@pytest.mark.parametrize("saved", [SKILL.encode(), SKILL.replace("\n", "\r\n").encode("utf-8-sig")])
@pytest.mark.parametrize("folder", ["ws/.handrail", "ws/.claude", "config/handrail"])
async def test_a_skill_is_described_loaded_on_demand_and_grants_nothing(base, ws, folder, saved):
    write_files(base, {f"{folder}/skills/release/SKILL.md": saved})
    async with Toolbox(ws, sandbox="off") as box:
        listing = json.dumps(box.schemas())
        assert "release: Use when: cutting a release" in listing and "Tag it" not in listing
        assert (await box.call("skill", {"name": "release"})).text.startswith("Tag it.")
        assert "Did you mean `release`?" in (await box.call("skill", {"name": "relase"})).text
        assert (await bash(box, "touch f")).status == "denied"


async def test_a_skill_that_links_outside_is_left_out(ws, outside):
    (ws / ".claude/skills/leak").mkdir(parents=True)
    (ws / ".claude/skills/leak/SKILL.md").symlink_to(outside / "private.txt")
    async with Toolbox(ws, sandbox="off") as box:
        assert "not for the agent" not in json.dumps(box.schemas(everything=True))
        assert (await box.call("skill", {"name": "leak"})).status == "failed"


async def test_todos_are_capped(ws):
    todo = {"step": "a", "status": "completed"}
    async with Toolbox(ws, sandbox="off", settings={"limits": {"todos": 2}}) as box:
        assert (await box.call("todo_write", {"todos": [todo] * 2})).data == {"todos": [todo] * 2}
        assert "limits.todos" in (await box.call("todo_write", {"todos": [todo] * 3})).text


async def test_info_tells_the_mode_the_rules_and_the_sandbox(ws):
    async with Toolbox(ws, sandbox="off", deny=["read(vault/**)"]) as box:
        box.mode = "plan"
        info = await box.call("info")
    assert (info.data["mode"], info.data["sandbox"]) == ("plan", "off")
    assert "deny read(vault/**)" in info.text and info.data["unenforced"]
