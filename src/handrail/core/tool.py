"""A tool is a name, a description, a schema, and a function from its input to a plan."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict

from handrail.core.plan import Plan
from handrail.core.schema import compact_schema
from handrail.core.settings import Settings


class Kind(StrEnum):
    """Says how a call is scheduled and shown. It grants nothing."""

    READ = "read"
    SEARCH = "search"
    EDIT = "edit"
    EXECUTE = "execute"
    FETCH = "fetch"
    SESSION = "session"
    """Touches no file, so it waits for no other call."""
    AGENT = "agent"
    OTHER = "other"


class ToolInput(BaseModel):
    """The base of a tool's arguments. Validators are built on first use, to keep imports quick."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


Planner = Callable[..., Awaitable[Plan]]
Draft = Callable[..., tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    description: str
    input: type[BaseModel] | Mapping[str, Any]
    """A pydantic model or a JSON Schema. The planner gets an instance of the one, or a dict."""
    planner: Planner
    """Takes the input, then `ports`. It may read, and changes nothing."""
    ports: tuple[type, ...] = ()
    """What the planner needs from the session, by type."""
    kind: Kind = Kind.OTHER
    deferred: bool = False
    """Listed only after `tool_search`, but callable by name."""
    summary: str = ""
    """A short description for lists. By default, the first sentence of the long one."""
    feature: str | None = None
    """The switch under `[features]` that it depends on."""
    executes: bool = False
    """It starts programs of the workspace, so a restricted session does not have it."""
    available: Callable[[Settings], bool] = field(default=lambda settings: True, repr=False)
    for_people: bool = False
    """Only a person's front end may call it. No model is shown it."""
    server: str | None = None
    """The MCP server that it belongs to."""
    real_name: str = ""
    """What that server, and an `mcp(...)` rule, call it."""
    estimate: Planner | None = None
    """Stands in for a planner that starts a program, when a call is only checked. Its plan is never run."""
    draft: Draft | None = None
    """From arguments that are still arriving (a dict) and the `WorkspaceView`, a title and a diff."""

    @cached_property
    def schema(self) -> dict[str, Any]:
        if isinstance(self.input, Mapping):
            return dict(self.input)
        return compact_schema(self.input.model_json_schema())

    @property
    def short_description(self) -> str:
        opening = " ".join(self.description.split("\n\n")[0].split())
        return self.summary or opening.split(". ")[0].removesuffix(".") + "."


def tool(**options: Any) -> Callable[[Planner], Tool]:
    """Make a tool of `async def name(args: SomeInput, port: SomePort, ...) -> Plan`.

    Its description is `name.md` beside its module. The options are the fields of `Tool`.
    """

    def define(planner: Planner) -> Tool:
        hints = get_type_hints(planner)
        model, *ports = (hints[name] for name in inspect.signature(planner).parameters)
        name = planner.__name__
        description = Path(inspect.getfile(planner)).with_name(f"{name}.md").read_text("utf-8").strip()
        return Tool(name, description, model, planner, tuple(ports), **options)

    return define
