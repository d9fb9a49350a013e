"""Programs written against the user docs keep working. surface.txt may gain lines, and never loses one.

To pin what the docs newly show, and see what they do not:
    PYTHONPATH=tests python tests/project/test_surface.py
"""

import enum
import importlib
import inspect
import re
from dataclasses import is_dataclass
from pathlib import Path
from typing import get_type_hints

import click

from handrail.cli.app import app
from handrail.core.settings import Settings
from handrail.tools import agents, code, files, history, search, session, shell, web
from support import PROJECT_ROOT, need_modules

PINNED = Path(__file__).with_name("surface.txt")


class Manual:
    """The code that users are shown: in the blocks and backticks of each section, and in the examples."""

    def __init__(self, root):
        pages = {root / "README.md", *root.glob("docs/*.md")} - {root / "docs/architecture.md"}
        sections = [each for page in pages for each in re.split(r"(?m)^##+ ", page.read_text())]
        self.parts = ["\n".join(re.findall(r"(?s)```.*?```|`[^`]+`", each)) for each in sections]
        self.parts += [example.read_text() for example in root.glob("examples/*.py")]

    def find(self, pattern):
        return {found for part in self.parts for found in re.findall(pattern, part)}

    def names(self, *words):
        """Whether one part has them all."""
        return any(all(re.search(rf"\b{word}\b", part) for word in words) for part in self.parts)

    def names_member(self, owner, member):
        """Beside its class, or on a variable called after it, as `box.call` is for `Toolbox`."""
        variables = self.find(rf"(\w+)\.{member}\b")
        return self.names(owner, member) or owner.lower().endswith(tuple(variables))


def parameters(name, function):
    """A parameter that can be given by position is pinned to it."""
    listed = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    listed = [each for each in listed if each.name[0] != "_"]
    for position, each in enumerate(listed):
        yield f"{name}({each.name}{f' at {position}' if each.kind is each.POSITIONAL_OR_KEYWORD else ''})"


def members(name, value, is_shown, manual):
    """Pairs of a line and whether the docs show it. A function is shown with all of its parameters."""
    yield name, is_shown
    if inspect.isfunction(value):
        yield from ((line, is_shown) for line in parameters(name, value))
    elif isinstance(value, enum.EnumType):
        yield from ((f"{name}.{each.name} = {each.value}", manual.names(each.value)) for each in value)
    elif inspect.isclass(value):
        methods = {key: member for key, member in vars(value).items() if inspect.isfunction(member)}
        fields = [key for key, member in vars(value).items() if inspect.isdatadescriptor(member)]
        for key in {*inspect.get_annotations(value), *fields, *methods}:
            if key[0] != "_":
                is_named = manual.names_member(value.__name__, key)
                yield from members(f"{name}.{key}", methods.get(key), is_named, manual)
        if "__init__" in methods and methods["__init__"].__module__.startswith("handrail"):
            is_called = bool(manual.find(rf"\b{value.__name__}\("))
            yield from ((line, is_called) for line in parameters(name, methods["__init__"]))


def python_names(manual):
    pinned_modules = re.findall(r"(?m)^(handrail[a-z_.]*)\.\w+$", PINNED.read_text())
    shown_modules = manual.find(r"from (handrail[\w.]*) import")
    for module in map(importlib.import_module, {*pinned_modules, *shown_modules}):
        own = [key for key, value in vars(module).items() if inspect.getmodule(value) is module]
        for name in getattr(module, "__all__", [key for key in own if key[0] != "_"]):
            yield from members(f"{module.__name__}.{name}", getattr(module, name), manual.names(name), manual)


def flags():
    context = click.Context(app)
    for name in app.list_commands(context):
        yield f"command {name}"
        options = (each for each in app.get_command(context, name).params if isinstance(each, click.Option))
        yield from (f"command {name} {flag}" for option in options for flag in option.opts)


def tools():
    for family in (agents, code, files, history, search, session, shell, web):
        for tool in family.TOOLS:
            yield f"tool {tool.name}"
            required = tool.schema.get("required", ())
            yield from (
                f"tool {tool.name} {name}{'' if name in required else '?'}"
                for name in tool.schema["properties"]
            )


def settings(section, prefix=""):
    for name, hint in get_type_hints(section).items():
        yield f"setting {prefix}{name}"
        for inner in (hint, *getattr(hint, "__args__", ())):
            if is_dataclass(inner) and name != "rules":
                yield from settings(inner, f"{prefix}{name}.")


def surface():
    """All that could be pinned, and whether it is public. Flags, tools and settings are only for users."""
    found = dict(python_names(Manual(PROJECT_ROOT)))
    return found | dict.fromkeys([*flags(), *tools(), *settings(Settings)], True)


def test_what_the_docs_show_is_pinned_and_what_is_pinned_exists():
    need_modules(
        "acp", "agents", "deepagents", "inspect_ai", "langgraph", "minisweagent", "pydantic_ai", "ray"
    )
    pinned, found = set(PINNED.read_text().splitlines()), surface()
    assert sorted(pinned - set(found)) == [], "These have been released, and must stay."
    assert sorted(line for line in found if found[line] and line not in pinned) == [], __doc__


if __name__ == "__main__":
    found = surface()
    lines = {*PINNED.read_text().splitlines(), *filter(found.get, found)}
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
    print("No page shows:", *sorted(line for line in found if not found[line]), sep="\n  ")
