"""What a dialect's table is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from handrail.core.view import WorkspaceView

Given = Mapping[str, Any]
Convert = Callable[[Any, Given], Given]
"""From one value, and all that was given, to arguments of ours. A `ValueError` says why there are none."""

TEXT = {"type": "string"}
SWITCH = {"type": "boolean"}
INTEGER = {"type": "integer"}
NUMBER = {"type": "number"}

NOTE = "a note for the result"
CHARACTERS = "the most characters of the result"
"""A `Convert` may give these two beside arguments."""


@dataclass(frozen=True)
class Argument:
    name: str
    ours: str | None = None
    """Our name for it. With neither this nor `convert`, it is a mere label."""
    schema: Given = field(default_factory=lambda: TEXT)
    convert: Convert | None = None
    description: str = ""
    required: bool = False
    listed: bool = True


@dataclass(frozen=True)
class Form:
    """One tool of another agent. It also takes our tool's own arguments, and the usual habits."""

    name: str
    tool: str
    """Ours. The form is listed when and where that is, and in its place."""
    arguments: tuple[Argument, ...] = ()
    description: str = ""
    """By default, that of our tool."""
    borrows: tuple[str, ...] = ()
    """Arguments of ours to list as well."""
    defaults: Given = field(default_factory=dict)
    """In our names."""
    listed: bool = True
    keeps_shell: bool = False
    choose: Callable[[Given, WorkspaceView], "Form"] | None = None
    """For a name that stands for several of our tools: the form that these arguments mean."""
    also_replaces: tuple[str, ...] = ()
    api_type: str = ""
    """The Anthropic API defines this tool itself, under this type."""
