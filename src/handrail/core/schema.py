"""JSON Schemas in the short, self-contained form that every model provider takes."""

from typing import Any

_ONE_SCHEMA = ("items", "additionalProperties", "propertyNames")
_MANY_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED_SCHEMAS = ("properties", "patternProperties")
# A discriminator only names definitions. Each choice has its own constant.
_DROPPED = ("title", "$defs", "discriminator")


def compact_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Inline pydantic's definitions, and drop its titles and its `null` for what is optional."""
    definitions = schema.get("$defs", {})
    recursive = False

    def compact(node: dict[str, Any], inside: tuple[str, ...]) -> dict[str, Any]:
        nonlocal recursive
        node = _without_null({key: value for key, value in node.items() if key not in _DROPPED})
        if name := node.get("$ref", "").rpartition("/")[2]:
            if name in inside:
                recursive = True
                return node
            del node["$ref"]
            return compact(definitions[name] | node, (*inside, name))
        for key, value in node.items():
            if key in _ONE_SCHEMA and isinstance(value, dict):
                node[key] = compact(value, inside)
            elif key in _MANY_SCHEMAS:
                node[key] = [compact(choice, inside) for choice in value]
            elif key in _NAMED_SCHEMAS:
                node[key] = {each: compact(value[each], inside) for each in value}
        return node

    compacted: dict[str, Any] = {"properties": {}} | compact(schema, ())
    compacted.pop("description", None)
    return compacted | {"$defs": definitions} if recursive else compacted


def _without_null(node: dict[str, Any]) -> dict[str, Any]:
    if node.get("default", "") is not None:
        return node
    del node["default"]
    choices = [choice for choice in node.pop("anyOf", []) if choice != {"type": "null"}]
    if len(choices) > 1:
        return node | {"anyOf": choices}
    return choices[0] | node if choices else node
