"""The steps so far: as text for a model, and as data for the command line."""

from pydantic import Field

from handrail.core.effects import Read
from handrail.core.offload import offload
from handrail.core.plan import Plan
from handrail.core.ports.history import Undoer
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView


class HistoryInput(ToolInput):
    step: int | None = Field(None, ge=1, description="Show this step's diff.")
    limit: int = Field(20, ge=1, le=500, description="How many steps to list.")


class ListStepsInput(ToolInput):
    step: int | None = None
    limit: int
    diffs: bool


class DiffSessionsInput(ToolInput):
    sessions: list[str]


@tool(kind=Kind.READ, deferred=True)
async def history(args: HistoryInput, undoer: Undoer, view: WorkspaceView) -> Plan:
    def answer() -> Result:
        if args.step is not None:
            return Result(
                f"Step {args.step}: {undoer.step(args.step)}\n{undoer.diff(args.step, view.may_read)}"
            )
        steps = undoer.steps(args.limit)
        text = "\n".join(f"{step.id}  {step}" for step in steps) or "No call has changed a file yet."
        return Result(text, {"steps": [step.to_dict() for step in steps]})

    return Plan.answering("Show the history", await offload(answer), Read(view.resolve("."), recursive=True))


@tool(kind=Kind.READ, for_people=True)
async def list_steps(args: ListStepsInput, undoer: Undoer, view: WorkspaceView) -> Plan:
    def answer() -> Result:
        steps = undoer.steps(args.limit) if args.step is None else [undoer.step(args.step)]
        rows = [step.to_dict() for step in steps]
        if args.diffs:
            rows = [step.to_dict() | {"diff": undoer.diff(step.id, view.may_read)} for step in steps]
        return Result(data={"steps": rows, "summaries": list(map(str, steps))})

    return Plan.answering("List the steps", await offload(answer))


@tool(kind=Kind.READ, for_people=True)
async def diff_sessions(args: DiffSessionsInput, undoer: Undoer, view: WorkspaceView) -> Plan:
    diff = await offload(lambda: undoer.diff_of_sessions(args.sessions, view.may_read))
    return Plan.answering("Show the thread's changes", Result(data={"diff": diff}))
