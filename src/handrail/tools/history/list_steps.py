from handrail.core.offload import offload
from handrail.core.plan import Plan
from handrail.core.ports.history import Undoer
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView


class ListStepsInput(ToolInput):
    step: int | None = None
    limit: int
    diffs: bool


@tool(kind=Kind.READ, for_people=True)
async def list_steps(args: ListStepsInput, undoer: Undoer, view: WorkspaceView) -> Plan:
    def answer() -> Result:
        steps = undoer.steps(args.limit) if args.step is None else [undoer.step(args.step)]
        rows = [step.to_dict() for step in steps]
        if args.diffs:
            rows = [step.to_dict() | {"diff": undoer.diff(step.id, view.may_read)} for step in steps]
        return Result(data={"steps": rows, "summaries": list(map(str, steps))})

    return Plan.answering("List the steps", await offload(answer))
