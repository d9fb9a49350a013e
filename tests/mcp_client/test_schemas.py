import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from handrail.tools.mcp.names import name_for, prefix_of
from handrail.tools.mcp.schemas import Adapted, Unusable, adapt

STRING = {"type": "string"}
names = st.text("ab_-.é ", min_size=1, max_size=4) | st.text("a_", min_size=38, max_size=70)


@given(st.sets(st.tuples(names, names), min_size=2, max_size=30))
def test_names_are_safe_and_unique(pairs):
    made = {name_for(*pair): pair for pair in pairs}
    assert len(made) == len(pairs)
    for name, (server, _) in made.items():
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
        assert {other for other, _ in pairs if name.startswith(prefix_of(other))} == {server}


def test_names_that_would_run_together_stay_apart():
    pairs = [("a", "b__c"), ("a__b", "c"), ("a", "_b"), ("a_", "b"), ("a", "x.y"), ("a", "x_y")]
    assert len({name_for(*pair) for pair in pairs}) == len(pairs)
    assert name_for("notes", "add-note") == "mcp__notes__add-note"


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": "array", "items": [STRING]}, {"type": "array", "prefixItems": [STRING], "items": {}}),
        ({"minimum": 1, "exclusiveMinimum": True}, {"exclusiveMinimum": 1}),
        ({"type": "string", "required": True, "description": None}, STRING),
        ({"type": "string", "nullable": True}, {"type": ["string", "null"]}),
        ({"type": "any"}, {}),
        ({"type": "string", "pattern": r"\p{L}+"}, STRING),
        (True, {}),
        ({"$ref": "#/definitions/a~1b", "description": "Kept."}, STRING | {"description": "Kept."}),
        ({"$ref": "https://schemas.invalid/x.json"}, {}),
        ({"$ref": "#/definitions/tree"}, {"properties": {"child": {}}}),
        ({"oneOf": [STRING, {"$ref": "#"}]}, {"anyOf": [STRING, {}]}),
        ({"not": {"$ref": "#/missing"}}, {}),
        ({"properties": {"$ref": STRING, "type": STRING}}, {"properties": {"$ref": STRING, "type": STRING}}),
    ],
)
def test_a_field_is_adapted(field, expected):
    definitions = {"a/b": STRING, "tree": {"properties": {"child": {"$ref": "#/definitions/tree"}}}}
    schema = {"type": "object", "properties": {"x": field}, "definitions": definitions}
    assert adapt(schema).schema == {"type": "object", "properties": {"x": expected}}


def test_a_sound_schema_is_left_as_it_is():
    schema = {"type": "object", "properties": {"x": STRING}, "required": ["x"], "additionalProperties": False}
    assert adapt(schema | {"$schema": "http://json-schema.org/draft-07/schema#"}) == Adapted(
        schema, {}, False
    )


def test_alternatives_at_the_top_become_one_object():
    by_id = {"properties": {"kind": {"const": "id"}, "id": STRING}, "required": ["kind", "id"]}
    by_url = {"properties": {"kind": {"const": "url"}, "url": STRING}, "required": ["kind", "url"]}
    assert adapt({"oneOf": [by_id, by_url], "not": {"required": ["id", "url"]}}).schema == {
        "type": "object",
        "properties": {"kind": {"anyOf": [{"const": "id"}, {"const": "url"}]}, "id": STRING, "url": STRING},
        "required": ["kind"],
    }


def test_references_that_multiply_are_cut_short():
    levels = {str(n): {"properties": {key: {"$ref": f"#/$defs/{n + 1}"} for key in "abc"}} for n in range(30)}
    assert len(json.dumps(adapt({"$ref": "#/$defs/0", "$defs": levels}).schema)) < 10_000


keywords = st.sampled_from(
    [
        "type",
        "properties",
        "required",
        "items",
        "anyOf",
        "allOf",
        "oneOf",
        "not",
        "$ref",
        "pattern",
        "nullable",
        "a b",
    ]
)
anything = st.recursive(
    st.sampled_from([None, True, False, 1, "object", "array", "#", "#/properties", "#/anyOf/0", "("]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keywords, inner, max_size=4),
)


@given(st.dictionaries(keywords, anything, max_size=4))
def test_any_schema_is_made_fit_or_set_aside(given_schema):
    try:
        schema = adapt(given_schema).schema
    except Unusable:
        return
    Draft202012Validator.check_schema(schema)
    assert schema["type"] == "object" and not {"anyOf", "oneOf", "allOf", "not", "$ref"} & set(schema)
    assert all(re.fullmatch(r"[\w.-]{1,64}", name) for name in schema["properties"])
