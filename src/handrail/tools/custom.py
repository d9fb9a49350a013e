"""A user's own tools, from a function or a JSON Schema."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, TypedDict, Unpack, get_type_hints, overload

from pydantic import BaseModel, Field, create_model
from pydantic_core import to_jsonable_python

from handrail.core.context import Context
from handrail.core.effects import Effect, Execute, Read, Undeclared, Write
from handrail.core.errors import ConfigError
from handrail.core.offload import call_users_function
from handrail.core.plan import Plan
from handrail.core.result import Result
from handrail.core.tool import Kind, Tool, ToolInput
from handrail.core.view import WorkspaceView
from handrail.core.wording import clipped

Function = Callable[..., Any]
Effects = Iterable[Effect] | Callable[[dict[str, Any], WorkspaceView], Iterable[Effect]]


class ToolOptions(TypedDict, total=False):
    name: str
    """By default, the function's."""
    description: str
    """By default, its docstring."""
    summary: str
    """A short description for lists."""
    schema: Mapping[str, Any]
    """A JSON Schema of the arguments. By default it is made from the function's annotations."""
    effects: Effects
    """What a call does, or a function that gives it from the arguments and a view of the workspace.
    `[]` declares a pure function. A tool that declares nothing asks, and runs alone."""
    kind: Kind
    deferred: bool


@overload
def tool(function: Function, /, **options: Unpack[ToolOptions]) -> Tool: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Function], Tool]: ...
def tool(
    function: Function | None = None, /, **options: Unpack[ToolOptions]
) -> Tool | Callable[[Function], Tool]:
    """Make a tool of a function, plain or async. A parameter annotated as `Context` is given the context.

    It returns text, a `Result`, or anything that JSON can hold. It runs in your process, outside the
    sandbox, so its effects are taken on trust.
    """
    if function is None:
        return lambda function: tool(function, **options)
    name = options.get("name") or getattr(function, "__name__", "")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ConfigError(f"{name!r} cannot name a tool. Give name= up to 64 of A-Z, a-z, 0-9, _ and -.")
    hints = get_type_hints(function, include_extras=True) if inspect.isroutine(function) else {}
    context_names = [parameter for parameter, hint in hints.items() if hint is Context]
    declared = options.get("effects")
    if declared is not None and not callable(declared):
        declared = tuple(declared)

    async def planner(given: BaseModel | dict[str, Any], view: WorkspaceView) -> Plan:
        arguments = given if isinstance(given, dict) else _by_parameter(given)
        effects = _effects(name, declared, arguments, view)

        async def run(context: Context) -> Result:
            keywords = arguments | dict.fromkeys(context_names, context)
            return _as_result(await call_users_function(function, **keywords))

        title = f"{name}({clipped(', '.join(f'{key}={value!r}' for key, value in arguments.items()), 300)})"
        return Plan(title, effects, run, writes_directly=any(isinstance(effect, Write) for effect in effects))

    schema = options.get("schema")
    return Tool(
        name,
        options.get("description") or inspect.getdoc(function) or name,
        _model_of(function, name, hints) if schema is None else _checked(name, schema),
        planner,
        (WorkspaceView,),
        options.get("kind", Kind.READ if _only_reads(declared) else Kind.OTHER),
        options.get("deferred", False),
        options.get("summary", ""),
        executes=declared is None,
    )


def _only_reads(declared: Effects | None) -> bool:
    """Clients are told so, and some then skip their own prompt. What a function will give is not known."""
    return isinstance(declared, tuple) and all(isinstance(effect, Read) for effect in declared)


def _effects(
    name: str, declared: Effects | None, arguments: dict[str, Any], view: WorkspaceView
) -> tuple[Effect, ...]:
    if declared is None:
        return (Undeclared(name),)
    effects = tuple(declared(arguments, view) if callable(declared) else declared)
    # The policy would take a command for a sandboxed one, and this function's is not.
    unconfined = any(isinstance(effect, Execute) or not isinstance(effect, Effect) for effect in effects)
    return (*(e for e in effects if isinstance(e, Effect)), Undeclared(name)) if unconfined else effects


def _model_of(function: Function, name: str, hints: Mapping[str, Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for number, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ConfigError(f"The tool {name} takes `{parameter}`. Name each parameter, or give schema=.")
        if hints.get(parameter.name) is not Context:
            default = ... if parameter.default is parameter.empty else parameter.default
            # Under an alias, a parameter may have a name that pydantic keeps for itself, such as `json`.
            annotated = Annotated[hints.get(parameter.name, Any), Field(alias=parameter.name)]  # type: ignore[valid-type]
            fields[f"parameter_{number}"] = (annotated, default)
    return create_model(name, __base__=ToolInput, **fields)


def _by_parameter(given: BaseModel) -> dict[str, Any]:
    return {field.alias or key: getattr(given, key) for key, field in type(given).model_fields.items()}


def _checked(name: str, schema: Mapping[str, Any]) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError, validators

    whole = {"type": "object", "properties": {}, **schema}
    try:
        validators.validator_for(whole, Draft202012Validator).check_schema(whole)
    except SchemaError as error:
        raise ConfigError(f"The schema of the tool {name} is not a JSON Schema: {error.message}.") from None
    if whole["type"] != "object" or whole.keys() & {"anyOf", "oneOf", "allOf"}:
        raise ConfigError(f"Model providers refuse the schema of {name}. Make its top level a plain object.")
    return whole


def _as_result(value: object) -> Result:
    if isinstance(value, Result):
        return value
    if value is None or isinstance(value, str):
        return Result("Done." if value is None else value)
    plain = to_jsonable_python(value, fallback=repr, bytes_mode="base64", inf_nan_mode="strings")
    return Result(
        json.dumps(plain, ensure_ascii=False), plain if isinstance(plain, dict) else {"value": plain}
    )
