from typing import Literal

from pydantic import Field

from handrail.core.errors import Invalid
from handrail.core.plan import Plan
from handrail.core.result import Result
from handrail.core.settings import Settings
from handrail.core.tool import Kind, ToolInput, tool

_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


class Todo(ToolInput):
    step: str = Field(min_length=1, max_length=500)
    status: Literal["pending", "in_progress", "completed"]


class TodoWriteInput(ToolInput):
    todos: list[Todo]


@tool(kind=Kind.SESSION, feature="todos")
async def todo_write(args: TodoWriteInput, settings: Settings) -> Plan:
    most = settings.limits.todos
    if len(args.todos) > most:
        raise Invalid(f"The list has {len(args.todos)} steps, and holds {most} (limits.todos). Merge some.")
    done = sum(todo.status == "completed" for todo in args.todos)
    title = f"{done} of {len(args.todos)} steps done"
    lines = [f"{_MARKS[todo.status]} {todo.step}" for todo in args.todos]
    return Plan.answering(title, Result("\n".join((f"{title}.", *lines)), args.model_dump()))
