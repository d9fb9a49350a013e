"""Programs written against a release keep working. surface.txt may gain lines, and never loses one."""

import enum
import importlib
import inspect
from dataclasses import is_dataclass
from pathlib import Path
from typing import get_type_hints

import click

from handrail.cli.app import app
from handrail.core.settings import Settings
from handrail.tools import agents, code, files, history, search, session, shell, web
from support import need_modules

PINNED = Path(__file__).with_name("surface.txt")
# Only Handrail makes these objects, or uses these parts of them.
INTERNAL = (
    "handrail.AgentLoop(",
    "handrail.AgentLoop.work",
    "handrail.Prepared(",
    "handrail.Prepared.call",
    "handrail.Prepared.executing",
    "handrail.Prepared.ruling",
    "handrail.Tool(",
    "handrail.Toolbox.mcp_offers",
)
ADAPTERS = {
    "langchain": "handrail_tools",
    "openai_agents": "HandrailTools",
    "pydantic_ai": "HandrailToolset",
    "ray": "RemoteToolbox",
    "sdk": "run_tool_calls",
}


def parameters(name, function):
    """A parameter that can be given by position is pinned to it."""
    listed = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(listed):
        yield f"{name}({each.name}{f' at {position}' if each.kind is each.POSITIONAL_OR_KEYWORD else ''})"


def members(name, value):
    yield name
    if inspect.isfunction(value):
        yield from parameters(name, value)
    elif isinstance(value, enum.EnumType):
        yield from (f"{name}.{each.name} = {each.value}" for each in value)
    elif inspect.isclass(value):
        yield from (f"{name}.{field}" for field in inspect.get_annotations(value) if field[0] != "_")
        for key, member in vars(value).items():
            if key == "__init__" and member.__module__.startswith("handrail"):
                yield from parameters(name, member)
            elif key[0] != "_" and (inspect.isfunction(member) or isinstance(member, property)):
                yield from members(f"{name}.{key}", member)


def python_names():
    for module in map(importlib.import_module, ("handrail", "handrail.testing", "handrail.agent.model")):
        for name in module.__all__:
            yield from members(f"{module.__name__}.{name}", getattr(module, name))
    for adapter, name in ADAPTERS.items():
        module = importlib.import_module(f"handrail.adapters.{adapter}")
        yield from members(f"{module.__name__}.{name}", getattr(module, name))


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
    need_modules("acp", "agents", "langgraph", "pydantic_ai", "ray")
    public = (name for name in python_names() if not name.startswith(INTERNAL))
    return {*public, *flags(), *tools(), *settings(Settings)}


def test_the_public_names_are_the_pinned_ones():
    pinned, found = set(PINNED.read_text().splitlines()), surface()
    assert sorted(pinned - found) == [], "These have been released, and must stay."
    assert sorted(found - pinned) == [], f"If these are meant to be public, add them to {PINNED.name}."
