from collections.abc import Iterable
from dataclasses import replace
from posixpath import normpath

from pydantic import Field

from handrail.core.errors import Failed
from handrail.core.offload import offload
from handrail.core.plan import Plan
from handrail.core.ports.session import Skill, Skills
from handrail.core.result import Result
from handrail.core.tool import Kind, Tool, ToolInput, tool
from handrail.core.wording import clipped, did_you_mean, listed

LISTING_CHARACTERS = 3000
SHORTEST_LINE = 75
NAMES_CHARACTERS = 1500
NAMED_FILES = 30


class SkillInput(ToolInput):
    name: str
    file: str | None = Field(None, description="One of its other files, to read instead.")


@tool(kind=Kind.READ, feature="skills")
async def skill(args: SkillInput, skills: Skills) -> Plan:
    known = await offload(skills.all)
    if args.name not in known:
        others = (
            f"The skills are {listed(list(known), 200)}."
            if known
            else "Add one as .handrail/skills/NAME/SKILL.md."
        )
        raise Failed(
            f"There is no skill `{clipped(args.name, 80)}`.{did_you_mean(args.name, known)} {others}"
        )
    found = known[args.name]
    files = await offload(lambda: skills.files(found))
    if args.file is None:
        text = "\n\n".join(filter(None, (found.body, _note_on(found, files))))
    elif (file := normpath(args.file)) in files:
        text = await offload(lambda: skills.read(found, file))
    else:
        has = listed(files, NAMED_FILES) or "none"
        raise Failed(f"The skill has no file `{clipped(args.file, 80)}`. Its other files are: {has}.")
    return Plan.answering(f"Skill {found.name}", Result(text, {"name": found.name, "folder": found.folder}))


def listing(skills: Iterable[Skill]) -> Tool:
    """The tool as a model is shown it: with the skills' descriptions, or deferred if there are none."""
    skills = list(skills)
    if not skills:
        return replace(skill, deferred=True)
    described = skills[: LISTING_CHARACTERS // SHORTEST_LINE]
    room = LISTING_CHARACTERS // len(described)
    lines = [clipped(f"- {each.name}: {each.description}", room) for each in described]
    if others := [each.name for each in skills[len(described) :]]:
        lines.append(clipped(f"And: {', '.join(others)}", NAMES_CHARACTERS))
    return replace(skill, description="\n".join((skill.description, *lines)))


def _note_on(found: Skill, files: list[str]) -> str:
    if not files:
        return ""
    where = (
        f"They are in {found.folder}." if found.in_workspace else "Only this tool can read them: set file."
    )
    return f"(The skill's other files: {listed(files, NAMED_FILES)}. {where})"
