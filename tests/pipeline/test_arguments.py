import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import Invalid, Toolbox, tool
from handrail.core.settings import Limits
from handrail.pipeline.arguments import parse_arguments
from support import snapshot


@tool(effects=[])
def echo(
    count: int = 0, ratio: float = 0, flag: bool = False, names: list[str] | None = None, text: str = ""
):
    return {"count": count, "ratio": ratio, "flag": flag, "names": names, "text": text}


@pytest.mark.parametrize(
    "name, arguments, advice",
    [
        ("reed", {"path": "a"}, "Did you mean `read`?"),
        (None, {}, "There is no tool"),
        ("read", {}, "`path` is missing"),
        ("read", {"pth": "a"}, "Did you mean `path`?"),
        ("read", {"path": 3}, "read(path: string"),
        ("todo_write", {"todos": ["a"]}, 'todos: [{step: string, status: "pending" | "in_progress"'),
        ("read", {"path": "a", "offset": "soon"}, "`offset`"),
        ("read", '{"path": "a', "end too early"),
        ("read", "{'path': 'a'}", "not valid JSON"),
        ("read", "[1]", "one JSON object"),
        ("read", "[" * 200_000, "limits.argument_depth"),
        ("read", '{"a":' * 70 + "1" + "}" * 70, "limits.argument_depth"),
        ("read", '{"offset": ' + "9" * 5000 + "}", "not valid JSON"),
        ("write", {"path": "new/a\0b", "content": ""}, "NUL"),
        ("write", '{"path": "new/a", "content": "\\ud83d"}', "surrogate"),
        ("write", {"path": "new/a", "content": "x" * (33 << 20)}, "limits.argument_bytes"),
    ],
    ids=lambda value: str(value)[:24],
)
async def test_a_bad_call_says_how_to_mend_it_and_changes_nothing(ws, name, arguments, advice):
    async with Toolbox(ws, mode="bypass", sandbox="off") as box:
        result = await box.call(name, arguments)
    assert result.status == "invalid"
    assert advice in result.text
    assert snapshot(ws) == {}


async def test_arguments_that_contain_themselves_are_too_deep(ws):
    looped = {}
    looped["path"] = looped
    async with Toolbox(ws, sandbox="off") as box:
        assert "limits.argument_depth" in (await box.call("read", looped)).text


async def test_values_sent_as_strings_are_unwrapped_only_where_the_schema_is_plain(ws):
    sent = {"count": "3", "ratio": "0.5", "flag": "true", "names": '["a", "1"]', "text": "[1]"}
    async with Toolbox(ws, sandbox="off", tools=[echo]) as box:
        assert (await box.call("echo", sent)).data == {
            "count": 3,
            "ratio": 0.5,
            "flag": True,
            "names": ["a", "1"],
            "text": "[1]",
        }
        assert (await box.call("echo", {"count": None})).data["count"] == 0
        assert (await box.call("echo", '\ufeff{"text": "two\nlines"}')).data["text"] == "two\nlines"


@given(st.text() | st.recursive(st.none() | st.text(), st.lists).map(json.dumps) | st.binary())
def test_parsing_gives_a_dict_or_advice(raw):
    try:
        assert isinstance(parse_arguments(raw, Limits()), dict)
    except Invalid as error:
        assert str(error).startswith("The arguments")
