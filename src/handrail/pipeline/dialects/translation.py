"""Puts one call's arguments into our names and units."""

from dataclasses import dataclass, field
from typing import Any

from handrail.core.settings import Limits
from handrail.core.tool import Tool
from handrail.pipeline.arguments import JSON_TYPES, coerced, unfit
from handrail.pipeline.dialects.habits import HABITS
from handrail.pipeline.dialects.listing import shown_as
from handrail.pipeline.dialects.model import CHARACTERS, NOTE, Argument, Form, Given

_FEWEST_CHARACTERS = 500
"""Room for the note that says where the rest is."""


@dataclass
class Translation:
    arguments: dict[str, Any] = field(default_factory=dict)
    their_names: dict[str, str] = field(default_factory=dict)
    """What the caller calls each argument of ours, for messages."""
    notes: list[str] = field(default_factory=list)
    characters: int | None = None


def as_called(tool: Tool, form: Form | None) -> Tool:
    """The tool as a message on the call should name it."""
    if form is None:
        return tool
    return shown_as(form, tool) if form.listed else Tool(form.name, "", tool.schema, tool.planner)


def translate(tool: Tool, form: Form | None, given: Given, limits: Limits) -> Translation:
    theirs = form.arguments if form else ()
    known = HABITS.get(tool.name, {}) | {each.name: each for each in theirs}
    # Where a schema makes every argument required, a model sends null for those that it does not mean.
    given = {
        name: coerced(value, known[name].schema, limits) if name in known else value
        for name, value in given.items()
        if value is not None or not (name in known or form)
    }
    done = Translation(their_names={each.ours: each.name for each in theirs if each.ours})
    for name, value in given.items():
        try:
            _add(done, name, _meaning(known[name], value, given) if name in known else {name: value})
        except (ValueError, OverflowError) as error:
            raise unfit(as_called(tool, form), [f"`{name}`: {str(error).removesuffix('.')}."]) from None
    done.arguments = {**form.defaults, **done.arguments} if form else done.arguments
    return done


def sketch(tool: Tool, form: Form | None, given: Given) -> dict[str, Any]:
    """Only the names, for arguments that are still arriving."""
    known = HABITS.get(tool.name, {}) | {each.name: each for each in (form.arguments if form else ())}
    return {(known[name].ours if name in known else None) or name: value for name, value in given.items()}


def loosely(tool: str, form: Form | None, given: Given) -> dict[str, Any]:
    """For a call that another agent carries out. What ours would refuse is left as it was."""
    known = HABITS.get(tool, {}) | {each.name: each for each in (form.arguments if form else ())}
    ours: dict[str, Any] = {}
    for name, value in given.items():
        try:
            ours |= _meaning(known[name], value, given) if name in known else {name: value}
        except (ValueError, OverflowError):
            ours[name] = value
    return {name: value for name, value in ours.items() if name not in (NOTE, CHARACTERS)}


def _meaning(argument: Argument, value: Any, given: Given) -> Given:
    if not argument.convert:
        return {argument.ours: value} if argument.ours else {}
    kind = argument.schema.get("type")
    wanted = JSON_TYPES.get(kind, str) if kind else object
    if not isinstance(value, wanted) or (isinstance(value, bool) and kind in ("integer", "number")):
        raise ValueError(f"Input should be of type {kind}")
    return argument.convert(value, given)


def _add(done: Translation, name: str, meaning: Given) -> None:
    for ours, value in meaning.items():
        if ours == NOTE:
            done.notes.append(value)
        elif ours == CHARACTERS:
            done.characters = max(value, _FEWEST_CHARACTERS)
        elif done.arguments.setdefault(ours, value) != value and done.arguments[ours] is not value:
            raise ValueError(f"It says something else than `{done.their_names[ours]}`. Give only one of them")
        else:
            done.their_names[ours] = name
