"""Which tools an agent has, and how they are shown to a model."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from handrail.core.decision import Decision
from handrail.core.errors import Invalid
from handrail.core.settings import Settings
from handrail.core.tool import Kind, Tool
from handrail.core.wording import clipped, did_you_mean, listed, nearest
from handrail.pipeline.dialects.listing import ANY_DIALECT, forms_of, in_dialect
from handrail.pipeline.dialects.model import Form
from handrail.pipeline.session_policy import SessionPolicy
from handrail.policy.availability import SEARCH_TOOL, is_offered, withholding

STYLES = ("openai", "openai_responses", "anthropic", "mcp")

ToolSource = Callable[[], Iterable[Tool]]
"""Tools that come and go, such as those of MCP servers."""


@dataclass(eq=False)
class Catalog:
    _fixed: Mapping[str, Tool]
    _source: ToolSource
    _settings: Settings
    _policy: SessionPolicy
    _changed: Callable[[], None]
    _loaded: dict[str, None] = field(default_factory=dict)
    dialect: str | None = None
    """That of the schemas that were last given out. It settles a name that is ours too, such as `bash`."""

    def form_named(self, name: object) -> Form | None:
        """What another agent's tool of that name is here, unless the name is that of a tool of ours."""
        if not isinstance(name, str):
            return None
        if name in self._fixed:
            return next((form for form in forms_of(self.dialect) if form.name == form.tool == name), None)
        return ANY_DIALECT.get(name)

    def shown(self, dialect: str | None, everything: bool = False) -> list[Tool]:
        tools = self.listed(everything)
        if dialect is None:
            return tools
        # An agent expects its own tools at hand, though ours may be deferred.
        wanted = {form.tool for form in forms_of(dialect) if form.listed}
        early = [tool for tool in self.usable() if tool.deferred and tool.name in wanted]
        first = [tool for tool in tools if not tool.deferred]
        return in_dialect(dict.fromkeys((*first, *early, *tools)), dialect, self._fixed)

    def find(self, name: object) -> Tool:
        """The tool of that name, even if the policy withholds it."""
        tool = (self._fixed.get(name) or self._everything().get(name)) if isinstance(name, str) else None
        if not tool:
            hint = _near_name(str(name), [tool.name for tool in self.usable()])
            names = listed([tool.name for tool in self.shown(self.dialect)], 40)
            raise Invalid(f"There is no tool `{clipped(str(name), 80)}`.{hint} The tools are {names}.")
        return tool

    def denial_of(self, tool: Tool, by_person: bool = False) -> Decision | None:
        return withholding(self._policy.current, tool, tool.available(self._settings), by_person)

    def every_tool(self) -> list[Tool]:
        """Also those that the policy withholds."""
        return list(self._everything().values())

    def usable(self) -> list[Tool]:
        policy, tools = self._policy.current, self._everything().values()
        return [tool for tool in tools if is_offered(policy, tool, tool.available(self._settings))]

    def listed(self, everything: bool = False) -> list[Tool]:
        """Loaded tools come last, in the order of loading, so that a provider's prompt cache stays good."""
        usable = {tool.name: tool for tool in self.usable()}
        if everything or not self._settings.features.deferred_tools:
            return [tool for tool in usable.values() if tool.name != SEARCH_TOOL]
        loaded = [usable[name] for name in self._loaded if name in usable]
        return [tool for tool in usable.values() if not tool.deferred] + loaded

    def load(self, tools: Iterable[Tool]) -> None:
        self._loaded.update((tool.name, None) for tool in tools if tool.deferred)
        self._changed()

    def _everything(self) -> dict[str, Tool]:
        tools = dict(self._fixed)
        for tool in self._source():
            tools.setdefault(tool.name, tool)
        return tools


def _near_name(name: str, names: list[str]) -> str:
    """The tools of one MCP server share a prefix, which would make each of them look near."""
    prefix = "".join(name.rpartition("__")[:2])
    siblings = [each.removeprefix(prefix) for each in names if each.startswith(prefix)]
    if not siblings:
        return did_you_mean(name, names)
    guess = nearest(name.removeprefix(prefix), siblings)
    return f" Did you mean `{prefix}{guess}`?" if guess else ""


def schema_for(tool: Tool, style: str, form: Form | None = None) -> dict[str, Any]:
    """The tool's definition in the shape of one API."""
    if style == "anthropic" and form and form.api_type:
        return {"type": form.api_type, "name": form.name}
    head, schema = {"name": tool.name, "description": tool.description}, deepcopy(tool.schema)
    match style:
        case "openai":
            return {"type": "function", "function": head | {"parameters": schema}}
        case "openai_responses":
            return {"type": "function"} | head | {"parameters": schema, "strict": False}
        case "anthropic":
            return head | {"input_schema": schema}
        case "mcp":
            return head | {"inputSchema": schema, "annotations": _annotations(tool)}
    raise ValueError(f"There is no schema style {style!r}. Use one of: {', '.join(STYLES)}.")


def _annotations(tool: Tool) -> dict[str, bool]:
    return {
        "readOnlyHint": tool.kind in (Kind.READ, Kind.SEARCH),
        "destructiveHint": tool.kind in (Kind.EDIT, Kind.EXECUTE, Kind.AGENT, Kind.OTHER),
        "openWorldHint": tool.kind in (Kind.FETCH, Kind.EXECUTE, Kind.AGENT, Kind.OTHER)
        or tool.feature == "web",
    }
