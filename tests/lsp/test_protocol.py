from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.core.errors import Failed
from handrail.core.settings import LspServerSettings
from handrail.core.text import Document
from handrail.lsp.edits import edited
from handrail.lsp.framing import LONGEST_HEADER, FramingError, Unframer, frame
from handrail.lsp.known import Choices
from handrail.lsp.positions import Source, path_of, uri_of

VALUES = st.recursive(st.none() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=3))
MESSAGES = st.lists(st.dictionaries(st.text(), VALUES, max_size=3), max_size=4)
SCRAPS = [b"Content-Length:", b" ", b"2", b"0", b"-1", b"9" * 30, b"\r\n", b"\r\n\r\n", b"{}", b"[", b"\xff"]


def read(stream, step=1 << 30):
    unframer = Unframer()
    return [each for at in range(0, len(stream), step) for each in unframer.feed(stream[at : at + step])]


@given(MESSAGES, st.integers(1, 50))
def test_messages_survive_any_chunking(messages, step):
    assert read(b"".join(map(frame, messages)), step) == messages


@given(st.lists(st.sampled_from([*SCRAPS, frame({"a": 1})]) | st.binary(max_size=5)), st.integers(1, 9))
def test_any_stream_gives_objects_or_a_framing_error_however_it_is_cut(scraps, step):
    def outcome(step):
        with suppress(FramingError):
            return read(b"".join(scraps), step)

    assert outcome(step) == outcome(1 << 30)
    assert all(isinstance(message, dict) for message in outcome(step) or ())


@pytest.mark.parametrize(
    "header",
    [
        b"content-length:10\n\n",
        b"Content-Type: application/vscode-jsonrpc\r\nContent-Length: 10\r\n\r\n",
        b"Starting up\n\nlistening...Content-Length: 10\r\n\r\n",
    ],
)
def test_loose_headers_are_understood(header):
    assert read(header + '{"a":"é"}'.encode()) == [{"a": "é"}]


@pytest.mark.parametrize(
    "stream",
    [
        b"x" * LONGEST_HEADER,
        b"Content-Length: 99999999999\r\n\r\n",
        b"Content-Length: 2\r\n\r\n[]",
        b"Content-Length: 100000\r\n\r\n" + b"[" * 100000,
    ],
    ids=["endless header", "huge", "no object", "deep"],
)
def test_broken_streams_are_refused(stream):
    with pytest.raises(FramingError):
        read(stream)


@given(st.text("aé😀\u2028\f\r\n", max_size=20))
def test_positions_count_utf16_units_and_round_trip(text):
    source, start = Source(Document(b"\xef\xbb\xbf" + text.encode(), "f")), 0
    for index, line in enumerate(source.lines):
        for column in range(len(source.line(index)) + 1):
            position = source.position(index, column)
            assert position["character"] == column + line[:column].count("😀")
            assert source.offset(position) == start + column
        start += len(line)


@pytest.mark.parametrize("path", ["/a b/é#?%.py", "/stray\udcff.c"])
def test_paths_round_trip(path):
    assert path_of(uri_of(path)) == path


def test_an_edit_of_a_whole_line_keeps_stray_bytes_or_is_refused():
    source = Source(Document(b"\xef\xbb\xbfa \xff b\r\n", "f"))
    span = {"start": {"line": 0, "character": 0}, "end": {"line": 1, "character": 0}}
    assert edited(source, [{"range": span, "newText": "a \ufffd c\n"}]) == b"\xef\xbb\xbfa \xff c\r\n"
    with pytest.raises(Failed, match="stray bytes"):
        edited(source, [{"range": span, "newText": "z \ufffd c\n"}])


@pytest.mark.parametrize(
    ("installed", "configured", "chosen"),
    [
        ({"ty", "pyright-langserver", "ruff"}, {}, ["ty", "ruff"]),
        ({"ty", "pyright-langserver"}, {"ty": LspServerSettings(enabled=False)}, ["pyright"]),
        ({"ty", "ruff"}, {"mine": LspServerSettings(("mine",), ("PY",))}, ["mine"]),
        (set(), {"mine": LspServerSettings(("uvx", "ty", "server"))}, ["mine"]),
        ({"clangd"}, {}, []),
    ],
)
def test_which_servers_get_a_python_file(installed, configured, chosen):
    choices = Choices(configured, lambda known: known.program if known.program in installed else None)
    assert list(choices.for_extension(".py")) == chosen
