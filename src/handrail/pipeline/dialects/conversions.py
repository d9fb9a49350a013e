"""Arguments and units that several agents share."""

import shlex
from collections.abc import Callable
from typing import Any

from handrail.pipeline.dialects.model import NUMBER, SWITCH, Argument, Given

BASH = ("bash", "/bin/bash", "/usr/bin/bash")


def label(name: str, *, listed: bool = False) -> Argument:
    return Argument(name, description="For people. It changes nothing.", listed=listed)


def milliseconds(name: str, ours: str, description: str = "", *, listed: bool = True) -> Argument:
    def convert(value: float, given: Given) -> Given:
        return {ours: value / 1000}

    return Argument(name, ours, NUMBER, convert, description, listed=listed)


def switch(name: str, on: Given, off: Given | None = None, *, listed: bool = True) -> Argument:
    return Argument(name, None, SWITCH, lambda value, given: on if value else off or {}, listed=listed)


def choice(name: str, ours: str, meanings: Given, description: str = "", *, listed: bool = True) -> Argument:
    def convert(value: str, given: Given) -> Given:
        if value not in meanings:
            raise ValueError(f"Use one of: {', '.join(meanings)}")
        return {} if meanings[value] is None else {ours: meanings[value]}

    schema = {"type": "string", "enum": list(meanings)}
    return Argument(name, ours, schema, convert, description, listed=listed)


def unsupported(
    name: str, instead: str, *, unless: Callable[[Any], bool] = lambda value: not value
) -> Argument:
    """`unless` knows the values that ask for nothing."""

    def convert(value: object, given: Given) -> Given:
        if not unless(value):
            raise ValueError(f"Handrail cannot do that. {instead}")
        return {}

    return Argument(name, None, {}, convert, listed=False)


def todos(name: str, text_key: str, labels: tuple[str, ...] = ()) -> Argument:
    def step(item: object) -> object:
        if not isinstance(item, dict):
            return item
        return {"step" if key == text_key else key: value for key, value in item.items() if key not in labels}

    def convert(items: list[object], given: Given) -> Given:
        # Gemini keeps a step that it has given up in the list.
        live = (item for item in items if not (isinstance(item, dict) and item.get("status") == "cancelled"))
        return {"todos": list(map(step, live))}

    status = {"type": "string", "enum": ["pending", "in_progress", "completed"]}
    properties = {text_key: {"type": "string"}, "status": status}
    schema = {
        "type": "array",
        "items": {"type": "object", "properties": properties, "required": [*properties]},
    }
    return Argument(name, "todos", schema, convert, required=True)


def line_range(first: object, last: object) -> Given:
    """Both count from 1, and are included. A last line of None or -1 is the file's."""
    if type(first) is not int or first < 1 or not (last is None or type(last) is int):
        raise ValueError("Lines are whole numbers, and the first is 1")
    if last is None or last == -1:
        return {"offset": first}
    if last < first:
        raise ValueError(f"Line {last} is before line {first}. Give the first line, then the last")
    return {"offset": first, "limit": last - first + 1}


def script_of(command: object) -> object:
    """A program with its arguments as a script. What `bash -c` is given is that script itself."""
    match command:
        case [program, "-c" | "-lc", str(script)] if program in BASH:
            return script
        case list() if all(isinstance(word, str) for word in command):
            # Unquoted, the first word could be taken for an assignment.
            words = list(map(shlex.quote, command))
            if words and "=" in words[0] and words[0] == command[0]:
                words[0] = f"'{words[0]}'"
            return " ".join(words)
    return command


def as_script(value: object, given: Given) -> Given:
    return {"command": script_of(value)}
