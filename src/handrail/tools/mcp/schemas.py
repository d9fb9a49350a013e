"""Rewrites a server's input schema so that OpenAI and Anthropic take it.

What they refuse is loosened, never tightened: the server checks its own arguments anyway.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from jsonschema import Draft202012Validator, SchemaError

from handrail.core.ports.mcp import Json
from handrail.core.wording import clipped
from handrail.tools.mcp.names import made_distinct

MOST_NODES = 3000
MOST_CHARACTERS = 100_000
REFERENCE_DEPTHS = (12, 4, 2, 1)
"""References are inlined this deep. A schema that grows too large is tried with the next depth."""

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_ONE_SCHEMA = (
    "items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else",
    "unevaluatedProperties", "unevaluatedItems",
)  # fmt: skip
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_TABLES = ("properties", "patternProperties", "dependentSchemas")
_BOOKKEEPING = ("$schema", "$id", "$anchor", "$dynamicAnchor", "$defs", "definitions", "additionalItems")
_REFUSED_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "enum", "const", "not", "if", "then", "else")
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


class Unusable(Exception):
    """Its text says why."""


class _TooLarge(Exception):
    pass


@dataclass(frozen=True)
class Adapted:
    schema: Json
    real_names: dict[str, str]
    """The server's name for each argument that was renamed."""
    changed: bool
    """It differs in more than its spelling."""


def adapt(schema: object) -> Adapted:
    if not isinstance(schema, dict):
        raise Unusable("its schema is not a JSON object")
    for depth in REFERENCE_DEPTHS:
        with suppress(_TooLarge, RecursionError):
            return _Rewrite(schema, depth).whole()
    raise Unusable("its schema is too large")


class _Rewrite:
    def __init__(self, root: Json, depth: int) -> None:
        self._root = root
        self._depth = depth
        self._nodes = 0
        self._changed = False
        self._openings = 0
        """How often a constraint was given up."""

    def whole(self) -> Adapted:
        schema = self._node(self._root, ("#",))
        kinds = schema.get("type", "object")
        if "object" not in (kinds if isinstance(kinds, list) else [kinds]):
            raise Unusable("its arguments are not an object")
        if len(json.dumps(schema)) > MOST_CHARACTERS:
            raise _TooLarge
        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as error:
            raise Unusable(f"its schema is not valid: {clipped(error.message, 120)}") from None
        folded = any(key in schema for key in _REFUSED_AT_THE_TOP)
        schema = _folded(schema) if folded else {"properties": {}} | schema | {"type": "object"}
        schema, real_names = _with_safe_names(schema)
        return Adapted(schema, real_names, bool(self._changed or self._openings or folded or real_names))

    def _node(self, given: Any, inside: tuple[str, ...]) -> Any:
        self._nodes += 1
        if self._nodes > MOST_NODES:
            raise _TooLarge
        if not isinstance(given, dict):
            return given
        if "$ref" in given or "$dynamicRef" in given:
            return self._inlined(given, inside)
        node = self._modernised({key: value for key, value in given.items() if key not in _BOOKKEEPING})
        for key, value in list(node.items()):
            before = self._openings
            if key in _ONE_SCHEMA:
                node[key] = self._node(value, inside)
            elif key in _LISTS and isinstance(value, list):
                node[key] = [self._node(item, inside) for item in value]
            elif key in _TABLES and isinstance(value, dict):
                node[key] = {name: self._node({} if of is True else of, inside) for name, of in value.items()}
            # Under these, a looser part would make a tighter whole.
            if self._openings > before and key in ("oneOf", "not", "if"):
                part = node.pop(key)
                node |= {"anyOf": part} if key == "oneOf" else {}
        return node

    def _inlined(self, given: Json, inside: tuple[str, ...]) -> Any:
        """A reference that leads elsewhere, or back into itself, comes to stand for any value."""
        reference = str(given.get("$ref"))
        beside = {key: value for key, value in given.items() if key not in ("$ref", "$dynamicRef")}
        target = None if reference in inside or len(inside) > self._depth else _find(self._root, reference)
        if target is None:
            self._openings += 1
        return self._node((target or {}) | beside, (*inside, reference))

    def _modernised(self, node: Json) -> Json:
        """Turns the spellings of older drafts and of OpenAPI into those of 2020-12."""
        given = dict(node)
        node = {key: value for key, value in node.items() if value is not None or key in ("const", "default")}
        kinds = node["type"] if isinstance(node.get("type"), list) else [node.get("type", "null")]
        if not all(kind in _TYPES for kind in kinds):
            del node["type"]
        elif node.pop("nullable", False) and "null" not in kinds:
            node["type"] = [*kinds, "null"]
        if isinstance(node.get("items"), list):
            node["prefixItems"] = node.pop("items")
        if "array" in kinds and node.get("items", True) is True:
            node["items"] = {}
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
                node[exclusive] = node.pop(bound)
        if isinstance(node.get("required"), bool):
            del node["required"]
        if "pattern" in node and not _compiles(node["pattern"]):
            del node["pattern"]
            self._openings += 1
        self._changed |= node != given
        return node


def _find(root: Json, reference: str) -> Json | None:
    if not reference.startswith("#/"):
        return None
    node: Any = root
    for step in unquote(reference[2:]).split("/"):
        try:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            return None
    return node if isinstance(node, dict) else None


def _compiles(pattern: Any) -> bool:
    try:
        re.compile(pattern)
    except (re.error, TypeError, OverflowError):
        return False
    return True


def _folded(schema: Json) -> Json:
    """One object that has the arguments of all the alternatives, and requires what all of them do."""
    choices: dict[str, list[Any]] = {}
    required = list(schema.get("required", ()))
    for key in ("allOf", "anyOf", "oneOf"):
        branches = [_folded(branch) for branch in schema.get(key, ()) if isinstance(branch, dict)]
        for branch in branches:
            for name, field in branch["properties"].items():
                if field not in choices.setdefault(name, []):
                    choices[name].append(field)
            required += [
                name
                for name in branch["required"]
                if key == "allOf" or all(name in other["required"] for other in branches)
            ]
    properties = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in choices.items()}
    for name, field in schema.get("properties", {}).items():
        properties[name] = field or properties.get(name, field)
    return {"type": "object", "properties": properties, "required": list(dict.fromkeys(required))}


def _with_safe_names(schema: Json) -> tuple[Json, dict[str, str]]:
    safe: dict[str, str] = {}
    for name in schema["properties"]:
        if not _ARGUMENT_NAME.fullmatch(name):
            plain = re.sub(r"[^A-Za-z0-9_.-]", "_", name)
            free = _ARGUMENT_NAME.fullmatch(plain) and plain not in (*schema["properties"], *safe.values())
            safe[name] = plain if free else made_distinct(plain, name)
    schema["properties"] = {safe.get(name, name): field for name, field in schema["properties"].items()}
    if "required" in schema:
        schema["required"] = [safe.get(name, name) for name in schema["required"]]
    return schema, {new: real for real, new in safe.items()}
