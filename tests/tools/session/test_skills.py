import json

import pytest

from handrail import Toolbox
from support import write_files


@pytest.mark.parametrize("folder", ["ws/.claude", "config/handrail"])
async def test_the_other_files_of_a_skill_can_be_read_and_no_more(base, ws, outside, folder):
    skill = base / folder / "skills/release"
    write_files(
        skill, {"SKILL.md": "Tag it.", "references/tags.md": "Use v1.", ".env": "KEY=1", "../x.md": "X"}
    )
    (skill / "link.md").symlink_to(outside / "private.txt")
    (skill / "linked").symlink_to(outside)
    async with Toolbox(ws, sandbox="off") as box:
        text = (await box.call("skill", {"name": "release"})).text
        assert "other files: references/tags.md." in text and (str(skill) in text) == folder.startswith("ws")
        assert (
            await box.call("skill", {"name": "release", "file": "./references/tags.md"})
        ).text == "Use v1."
        for file in (".env", "link.md", "linked/private.txt", "../x.md", str(outside / "private.txt")):
            assert (await box.call("skill", {"name": "release", "file": file})).status == "failed"


async def test_a_rule_on_reading_holds_for_the_files_of_a_skill(ws):
    write_files(ws / ".claude/skills/release", {"SKILL.md": "Tag it.", "signing.key": "secret"})
    async with Toolbox(ws, sandbox="off", deny=["read(*.key)"]) as box:
        assert (await box.call("skill", {"name": "release"})).text == "Tag it."
        assert (await box.call("skill", {"name": "release", "file": "signing.key"})).status == "failed"


async def test_many_skills_leave_the_core_schemas_small(ws):
    write_files(ws, {f".claude/skills/task-{number:03}/SKILL.md": "word " * 200 for number in range(200)})
    async with Toolbox(ws, sandbox="off") as box:
        listing = json.dumps(box.schemas("openai"))
        assert (await box.call("skill", {"name": "task-199"})).ok
    assert len(listing) < 16_000 and "task-100" in listing


async def test_a_skill_can_be_kept_from_the_model(base, ws):
    closed = ["true", "Yes", "1", "true\nhint: not: yaml"]
    opened = ["false", "OFF", "'no' # for now\nhint: not: yaml"]
    for at, value in enumerate(closed + opened):
        text = f"---\ndisable-model-invocation: {value}\n---\nSteps."
        write_files(
            ws, {f".claude/skills/job{at}/SKILL.md": text, f".claude/skills/job{at}/more.md": "More."}
        )
    write_files(base, {"config/handrail/skills/job0/SKILL.md": "Of the same name."})
    async with Toolbox(ws, sandbox="off") as box:
        listing = json.dumps(box.schemas("openai"))
        for at in range(len(closed + opened)):
            loads = [(await box.call("skill", {"name": f"job{at}", "file": f})).ok for f in (None, "more.md")]
            assert [*loads, f"job{at}" in listing] == [at >= len(closed)] * 3


async def test_a_skill_can_name_its_folder_and_the_project(ws):
    body = "${CLAUDE_SKILL_DIR}/run ${CLAUDE_PROJECT_DIR} ${CLAUDE_OTHER} ${HOME}"
    write_files(ws, {".claude/skills/go/SKILL.md": body})
    async with Toolbox(ws, sandbox="off") as box:
        text = (await box.call("skill", {"name": "go"})).text
    assert text == f"{ws}/.claude/skills/go/run {ws} ${{CLAUDE_OTHER}} ${{HOME}}"
