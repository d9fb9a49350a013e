import json
from enum import StrEnum
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, StringConstraints, create_model

from handrail.core.schema import compact_schema


class Colour(StrEnum):
    RED = "red"


class Circle(BaseModel):
    kind: Literal["circle"]


class Square(BaseModel):
    kind: Literal["square"]


@pytest.mark.parametrize(
    "annotation, good, bad",
    [
        (dict[Colour, int], {"red": 1}, {"blue": 1}),
        (dict[Annotated[str, StringConstraints(pattern="^x")], Colour], {"x": "red"}, {"x": "blue"}),
        (Annotated[Circle | Square, Field(discriminator="kind")], {"kind": "square"}, {"kind": "line"}),
    ],
)
def test_nothing_refers_to_a_definition_that_was_dropped(annotation, good, bad):
    schema = compact_schema(create_model("Input", value=(annotation, ...)).model_json_schema())
    assert "$defs" not in json.dumps(schema)
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid({"value": good}) and not validator.is_valid({"value": bad})
