from collections.abc import Iterable
from dataclasses import replace

from handrail.core.errors import Failed
from handrail.core.offload import offload
from handrail.core.plan import Plan
from handrail.core.ports.session import Skill, Skills
from handrail.core.result import Result
from handrail.core.tool import Kind, Tool, ToolInput, tool
from handrail.core.wording import clipped, did_you_mean, listed

LISTING_CHARACTERS = 3000


class SkillInput(ToolInput):
    name: str


@tool(kind=Kind.READ, feature="skills")
async def skill(args: SkillInput, skills: Skills) -> Plan:
    known = await offload(skills.all)
    if args.name not in known:
        others = (
            f"The skills are {listed(list(known), 50)}."
            if known
            else "Add one as .handrail/skills/NAME/SKILL.md."
        )
        raise Failed(
            f"There is no skill `{clipped(args.name, 80)}`.{did_you_mean(args.name, known)} {others}"
        )
    found = known[args.name]
    text = f"{found.body}\n\n(The skill's other files are in {found.folder}.)"
    return Plan.answering(f"Skill {found.name}", Result(text, {"name": found.name, "folder": found.folder}))


def listing(skills: Iterable[Skill]) -> Tool:
    """The tool as a model is shown it: with the skills' descriptions, or deferred if there are none."""
    skills = list(skills)
    if not skills:
        return replace(skill, deferred=True)
    room = max(LISTING_CHARACTERS // len(skills), 70)
    lines = [clipped(f"- {each.name}: {each.description}", room) for each in skills]
    return replace(skill, description="\n".join((skill.description, *lines)))
