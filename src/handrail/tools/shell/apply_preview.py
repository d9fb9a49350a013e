from handrail.core.errors import Failed
from handrail.core.plan import Plan
from handrail.core.ports.shell import Shell
from handrail.core.tool import Kind, ToolInput, tool


class ApplyPreviewInput(ToolInput):
    title: str


@tool(kind=Kind.EDIT, for_people=True, feature="shell")
async def apply_preview(args: ApplyPreviewInput, shell: Shell) -> Plan:
    if not (changes := shell.previewed()):
        raise Failed("There is no preview to apply. Run the command with --preview first.")
    return Plan.changing(*changes, summary="", title=args.title)
