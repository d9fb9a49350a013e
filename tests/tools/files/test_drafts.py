import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.core.partial_json import parse_partial
from handrail.tools.files import apply_patch, edit, multi_edit, write

KEYS = st.sampled_from(["path", "content", "old_string", "new_string", "edits", "patch"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.text(max_size=20), st.booleans())
def test_a_string_grows_as_it_arrives(content, escaped):
    whole = json.dumps({"path": "f", "content": content}, ensure_ascii=escaped)
    seen = [parse_partial(whole[:cut]).get("content", "") for cut in range(len(whole) + 1)]
    assert all(content.startswith(part) for part in seen)
    assert seen == sorted(seen, key=len)
    assert seen[-3] == content


@given(st.text('{}[]":,\\u0dé\ud800 tn-e', max_size=30))
def test_any_text_gives_a_dict(text):
    assert isinstance(parse_partial('{"a":' + text), dict)


@pytest.mark.parametrize("text", ["", "[1]", '"x"', "nonsense", '{"a":' + "[" * 100_000])
def test_what_is_no_object_is_empty(text):
    assert parse_partial(text) == {}


@pytest.mark.parametrize(
    ("tool", "arrived", "title", "in_diff"),
    [
        (write, '{"path": "a.py", "content": "one\\ntw', "Write a.py", "+one\n+tw"),
        (edit, '{"path": "a.py", "old_string": "one", "new_string": "tw', "Edit a.py", "-one\n+tw"),
        (
            multi_edit,
            '{"path": "a", "edits": [{"old_string": "x", "new_string": "y"}, {"ol',
            "Edit a",
            "-x\n+y",
        ),
        (apply_patch, '{"patch": "*** Begin Patch\\n*** Add File: a.py\\n+on', "Patch a.py", "+on"),
    ],
)
def test_a_draft_shows_what_has_arrived(tool, arrived, title, in_diff):
    drafted_title, diff = tool.draft(parse_partial(arrived), None)
    assert drafted_title == title
    assert in_diff in diff


@given(st.sampled_from([write, edit, multi_edit, apply_patch]), st.dictionaries(KEYS, VALUES))
def test_a_draft_takes_arguments_of_any_shape(tool, arguments):
    title, diff = tool.draft(arguments, None)
    assert title.startswith(("Write", "Edit", "Patch"))
    assert isinstance(diff, str)


async def test_a_streamed_write_gives_events_and_lands_once(ws, box):
    arguments = json.dumps({"path": "a.py", "content": "one\ntwo\n"})
    events = []
    draft = box.draft("write", call_id="c", on_event=events.append)
    for character in arguments:
        await draft.feed(character)
    assert [event.text for event in events if event.kind == "title"][-1] == "Write a.py"
    assert any(event.text.count("\n+") == 2 and "+one" in event.text for event in events)
    assert not (ws / "a.py").exists()
    assert (await box.call("write", arguments, call_id="c")).ok
    assert (ws / "a.py").read_text() == "one\ntwo\n"
