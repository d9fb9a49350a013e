import tracemalloc
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.core.errors import Failed
from handrail.core.text import Document, split_lines
from handrail.tools.files import blocks
from handrail.tools.files.patch.applying import apply_chunks
from handrail.tools.files.patch.model import Chunk
from handrail.tools.files.replacing import replace

BODIES = st.sampled_from(["a", "a ", " a", "\ta", "b", "  b", "a b", "", " ", "'a'", "‘a’"])
TEXTS = st.lists(st.tuples(BODIES, st.sampled_from(["\n", "\n", "\r\n", "\r", ""])), max_size=16).map(
    lambda lines: "".join(body + end for body, end in lines)
)


def in_blocks_of(characters, work):
    with patch.object(blocks, "BLOCK_CHARACTERS", characters):
        try:
            return work()
        except Failed as refusal:
            return str(refusal)


@given(TEXTS, st.integers(1, 9))
def test_lines_are_those_of_the_whole_text(text, size):
    lines, expected = in_blocks_of(size, lambda: blocks.NumberedLines(text)), split_lines(text)
    assert [lines.whole(number) for number in range(len(lines))] == expected
    assert lines.between(1, 99) == [line.rstrip("\r\n") for line in expected[1:]]
    assert all(lines.start(number) == len("".join(expected[:number])) for number in range(len(lines) + 1))


@settings(max_examples=600)
@given(TEXTS, st.lists(BODIES, min_size=1, max_size=3), st.booleans(), st.integers(1, 9))
def test_an_edit_does_not_depend_on_where_blocks_end(text, old, everywhere, size):
    def edit():
        return replace(Document(text.encode(), "f"), "\n".join(old), "x\ny", everywhere)

    assert in_blocks_of(size, edit) == in_blocks_of(1000, edit)


@settings(max_examples=300)
@given(TEXTS, st.lists(BODIES, max_size=1), st.lists(BODIES, max_size=2), st.integers(1, 9))
def test_a_patch_does_not_depend_on_where_blocks_end(text, anchors, old, size):
    def apply():
        chunk = Chunk(anchors, [*(("-", line) for line in old), ("+", "x")])
        return apply_chunks(Document(text.encode(), "f"), [chunk])

    assert in_blocks_of(size, apply) == in_blocks_of(1000, apply)


@pytest.mark.parametrize(
    "change",
    [
        lambda document: replace(document, "\tsay(‘line 150000’) ", "\tnew"),
        lambda document: apply_chunks(document, [Chunk([], [("-", "say(‘line 150000’) "), ("+", "new")])]),
    ],
)
def test_a_tolerant_change_of_a_long_file_needs_little_beyond_the_new_content(change):
    document = Document("".join(f"    say('line {number}')\n" for number in range(200_000)).encode(), "f")
    tracemalloc.start()
    try:
        content, _ = change(document)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert content == document.raw.replace(b"say('line 150000')", b"new")
    assert peak < 2 * len(content)
