"""An edit to JSON with comments changes the one value, wherever the comments and commas are."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.config.connecting import jsonc

gaps = st.sampled_from(["", " ", "\n", "\n  ", "\r\n\t", ' // "note, }\n', "/* note: ],\n */"])
words = st.sampled_from(["a", "b", "é", "//", "/*", '",]', "\\"])
values = st.recursive(
    st.integers(0, 9) | words | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


def spelled(value, draw):
    if isinstance(value, dict):
        members = [f"{spelled(key, draw)}:{spelled(item, draw)}" for key, item in value.items()]
    elif isinstance(value, list):
        members = [spelled(item, draw) for item in value]
    else:
        return draw(gaps) + json.dumps(value) + draw(gaps)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    comma = "," if members and draw(st.booleans()) else ""
    return f"{draw(gaps)}{opening}{','.join(members)}{comma}{draw(gaps)}{closing}{draw(gaps)}"


@settings(max_examples=200)
@given(st.dictionaries(words, values, max_size=3), st.lists(values, max_size=2), words, values, st.data())
def test_edits(table, items, key, value, data):
    whole = {"table": table, "items": items}
    text = spelled(whole, data.draw)
    assert jsonc.parse(text) == whole

    put, appended = jsonc.put(text, ["table", key], value), jsonc.append(text, ["items"], value)
    assert jsonc.parse(put) == whole | {"table": table | {key: value}}
    assert jsonc.parse(appended) == whole | {"items": [*items, value]}
    assert appended.count("note") == text.count("note")
    assert key in table or put.count("note") == text.count("note")

    rest = {other: item for other, item in table.items() if other != key}
    assert jsonc.parse(jsonc.remove(text, ["table", key])) == whole | {"table": rest}


def test_a_key_that_is_there_twice():
    text = '{\n  "a": 1,\n  "b": 2, // Stays.\n  "a": 3\n}'
    assert jsonc.put(text, ["a"], 4) == text.replace("3", "4")
    assert jsonc.remove(text, ["a"]) == '{\n  "b": 2 // Stays.\n}'
