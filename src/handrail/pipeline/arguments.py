"""From what a model sent to a tool's validated input, or to a message on how to mend the call."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from pydantic import ValidationError

from handrail.core.errors import Invalid
from handrail.core.json_values import has_more_values
from handrail.core.settings import Limits
from handrail.core.tool import Tool
from handrail.core.wording import clipped, did_you_mean, size

MOST_PROBLEMS = 5
SPLIT = "Split the work into calls."
JSON_TYPES: dict[str, type | tuple[type, ...]] = {
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


def parse_arguments(raw: object, limits: Limits) -> dict[str, Any]:
    """Take a dict or JSON text, within the limits."""
    value = _from_json(raw, limits) if isinstance(raw, str | bytes) else {} if raw is None else raw
    if not isinstance(value, Mapping):
        raise Invalid('The arguments must be one JSON object, such as {"path": "README.md"}.')
    _check_extent(value, limits)
    return dict(value)


def validate(
    tool: Tool,
    arguments: Mapping[str, Any],
    limits: Limits,
    shown: Tool | None = None,
    names: Mapping[str, str] | None = None,
) -> tuple[Any, dict[str, Any]]:
    """The planner's input, and the same as plain data for rules, hooks and the audit log.

    For a call in another agent's words, a message speaks of `shown`, and of each argument by its `names`.
    """
    plain: dict[str, Any] = coerced(arguments, tool.schema, limits)
    if isinstance(tool.input, Mapping):
        if problems := _schema_problems(tool, plain):
            raise unfit(tool, problems)
        return plain, plain
    try:
        checked = tool.input.model_validate(plain)
    except ValidationError as error:
        found = _model_problems(shown or tool, error, names or {})
        raise unfit(shown or tool, list(islice(found, MOST_PROBLEMS))) from None
    return checked, checked.model_dump(mode="json", exclude_unset=True, by_alias=True)


def _from_json(text: str | bytes, limits: Limits) -> Any:
    if len(text) > limits.argument_bytes:
        raise _too_large(limits)
    try:
        text = text.decode() if isinstance(text, bytes) else text
        if has_more_values(text, limits.argument_values):
            raise _too_many(limits)
        # Models often leave real line ends in strings, and what they mean by them is plain.
        return json.loads(text.removeprefix("\ufeff"), strict=False) if text.strip() else {}
    except RecursionError:
        raise _too_deep(limits) from None
    except json.JSONDecodeError as error:
        cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        fault = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        cause = "they end too early" if cut else fault
        raise Invalid(f"The arguments are not valid JSON: {cause}. Send one complete JSON object.") from None
    except ValueError as error:
        raise Invalid(f"The arguments are not valid JSON: {error}. Send one JSON object, in UTF-8.") from None


def _check_extent(value: object, limits: Limits) -> None:
    total = values = 0
    level = [value]
    for _ in range(limits.argument_depth + 1):
        inner: list[object] = []
        for item in level:
            if isinstance(item, str):
                total += len(item) if item.isascii() else _encoded_length(item)
            elif isinstance(item, list | tuple):
                values += len(item)
                inner += item
            elif isinstance(item, Mapping):
                values += len(item)
                inner += (*item, *item.values())
            if values > limits.argument_values:
                raise _too_many(limits)
            if total + len(inner) > limits.argument_bytes:
                raise _too_large(limits)
        if not inner:
            return
        total += len(inner)
        level = inner
    raise _too_deep(limits)


def _encoded_length(text: str) -> int:
    try:
        return len(text.encode())
    except UnicodeEncodeError as error:
        half = f"\\u{ord(text[error.start]):04x}"
        raise Invalid(
            f"The arguments hold {half}, half of a surrogate pair. Send the whole character."
        ) from None


def _too_large(limits: Limits) -> Invalid:
    most = size(limits.argument_bytes)
    return Invalid(f"The arguments are larger than {most} (limits.argument_bytes). {SPLIT}")


def _too_many(limits: Limits) -> Invalid:
    most = limits.argument_values
    return Invalid(f"The arguments hold more than {most:,} values (limits.argument_values). {SPLIT}")


def _too_deep(limits: Limits) -> Invalid:
    most = limits.argument_depth
    return Invalid(f"The arguments nest more than {most} levels deep (limits.argument_depth). Flatten them.")


def coerced(value: Any, schema: Any, limits: Limits) -> Any:
    """Unwrap what was sent as a string, and drop a null for what is optional, where the schema is plain."""
    if not isinstance(schema, dict) or not isinstance(schema.get("type"), str):
        return value
    if isinstance(value, str) and (wanted := JSON_TYPES.get(schema["type"])):
        value = _unwrapped(value, wanted, limits)
    if isinstance(value, list):
        return [coerced(item, schema.get("items"), limits) for item in value]
    if isinstance(value, Mapping) and (properties := schema.get("properties")):
        return {
            key: coerced(item, properties.get(key), limits)
            for key, item in value.items()
            if item is not None or not _null_means_absent(key, schema)
        }
    return value


def _null_means_absent(key: str, schema: dict[str, Any]) -> bool:
    field = schema["properties"].get(key)
    typed = isinstance(field, dict) and isinstance(field.get("type"), str) and field["type"] != "null"
    return typed and key not in schema.get("required", ())


def _unwrapped(text: str, wanted: type | tuple[type, ...], limits: Limits) -> Any:
    try:
        value = _from_json(text, limits) if text.strip() else text
    except Invalid:
        return text
    _check_extent(value, limits)
    return value if isinstance(value, wanted) and isinstance(value, bool) == (wanted is bool) else text


def _model_problems(tool: Tool, error: ValidationError, names: Mapping[str, str]) -> Iterator[str]:
    for problem in error.errors(include_url=False, include_input=False):
        steps = list(map(str, problem["loc"]))
        place = clipped(".".join([names.get(first, first) for first in steps[:1]] + steps[1:]), 100)
        if problem["type"] == "missing":
            yield f"`{place}` is missing."
        elif problem["type"] == "extra_forbidden":
            known = tool.schema["properties"] if len(problem["loc"]) == 1 else ()
            yield f"There is no argument `{place}`.{did_you_mean(place, known)}"
        else:
            message = problem["msg"].removeprefix("Value error, ").removesuffix(".")
            yield _problem(place, message)


def _schema_problems(tool: Tool, arguments: dict[str, Any]) -> list[str]:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # With a registry of its own, a `$ref` is never fetched from the network.
    validator = validators.validator_for(tool.schema, Draft202012Validator)(tool.schema, registry=Registry())
    return [
        _problem(".".join(map(str, error.absolute_path)), clipped(error.message, 200))
        for error in islice(validator.iter_errors(arguments), MOST_PROBLEMS)
    ]


def _problem(place: str, message: str) -> str:
    return f"`{place}`: {message}." if place else f"{message}."


def unfit(tool: Tool, problems: list[str]) -> Invalid:
    usage = f"Call it as {tool.name}({clipped(_parameters(tool.schema), 2000)})."
    return Invalid("\n".join((f"The arguments do not fit `{tool.name}`.", *problems, usage)))


def _parameters(schema: dict[str, Any]) -> str:
    required = schema.get("required", ())
    fields = schema.get("properties", {}).items()
    return ", ".join(f"{name}{'' if name in required else '?'}: {_shape(field)}" for name, field in fields)


def _shape(field: Any) -> str:
    if not isinstance(field, dict):
        return "any"
    if "enum" in field:
        return " | ".join(map(json.dumps, field["enum"]))
    if field.get("properties"):
        return f"{{{_parameters(field)}}}"
    kind = field.get("type", "any")
    return f"[{_shape(field.get('items'))}]" if kind == "array" else str(kind)
