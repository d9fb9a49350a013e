"""The dialects by name, and how our tools look in one."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from handrail.core.errors import ConfigError
from handrail.core.tool import Kind, Tool
from handrail.pipeline.dialects import anthropic, claude, codex, gemini
from handrail.pipeline.dialects.model import Form

DIALECTS = {
    "claude": claude.FORMS,
    "codex": codex.FORMS,
    "gemini": gemini.FORMS,
    "anthropic": anthropic.FORMS,
}
ANY_DIALECT = {form.name: form for forms in DIALECTS.values() for form in forms}


def forms_of(dialect: str | None) -> tuple[Form, ...]:
    if dialect is not None and dialect not in DIALECTS:
        raise ConfigError(f"There is no dialect {dialect!r}. Use one of: {', '.join(DIALECTS)}.")
    return DIALECTS[dialect] if dialect else ()


def in_dialect(tools: Iterable[Tool], dialect: str | None, taken: Collection[str]) -> list[Tool]:
    """Each form in the place of our tool. The names of a user's own tools are `taken`, and stay theirs."""
    usable = (form for form in forms_of(dialect) if form.name == form.tool or form.name not in taken)
    forms = {form.tool: form for form in usable if form.listed}
    tools = list(tools)
    replaced = {name for tool in tools if tool.name in forms for name in forms[tool.name].also_replaces}
    return [shown_as(forms[t.name], t) if t.name in forms else t for t in tools if t.name not in replaced]


def shown_as(form: Form, tool: Tool) -> Tool:
    """Only to be shown: a call goes to `tool` itself."""
    return replace(
        tool,
        name=form.name,
        description=form.description or tool.description,
        summary="" if form.description else tool.summary,
        input=_schema(form, tool.schema),
        kind=Kind.EDIT if form.also_replaces else tool.kind,
    )


def _schema(form: Form, ours: dict[str, Any]) -> dict[str, Any]:
    listed = [each for each in form.arguments if each.listed]
    properties = {
        each.name: {**each.schema, "description": each.description} if each.description else dict(each.schema)
        for each in listed
    }
    properties |= {name: ours["properties"][name] for name in form.borrows}
    required = [each.name for each in listed if each.required]
    required += [name for name in form.borrows if name in ours.get("required", ())]
    ordered = {name: properties[name] for name in required} | properties
    return {"type": "object", "properties": ordered, "required": required, "additionalProperties": False}
