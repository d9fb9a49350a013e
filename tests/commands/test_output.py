import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.commands.excerpt import Excerpt
from handrail.commands.readable import ReadableText
from handrail.commands.transcript import Transcript
from handrail.core.ports.shell import Window
from handrail.core.settings import Limits
from handrail.secrets.masking import Masker

PRINTED = {
    "colours": (b"\x1b[1;31mred\x1b[0m plain\x1b(B\n", "red plain\n"),
    "progress bar": (b"10%\r50%\r100%\ndone\n", "100%\ndone\n"),
    "bar that ends in a return": (b"10%\r100%\r\n", "100%\n"),
    "bar redrawn by column": (b"10%\x1b[2K\x1b[1G100%\n", "100%\n"),
    "line ends of a terminal": (b"a\r\nb\r\n", "a\nb\n"),
    "title": (b"\x1b]0;title\x07text", "text"),
    "hyperlink": (b"\x1b]8;;file:///a\x1b\\name\x1b]8;;\x1b\\\n", "name\n"),
    "overstrike": (b"N\bNA\bA\n", "NA\n"),
    "invalid bytes": (b"\xff\xfeafter", "\ufffd\ufffdafter"),
    "cut character": (b"end\xe2\x82", "end\ufffd"),
    "separators": (b"a\0b\x07\tc", "a␀b\tc"),
    "wide characters": ("naïve 日本語 🙂\n".encode(), "naïve 日本語 🙂\n"),
}


def readable(*chunks):
    text = ReadableText()
    return "".join(map(text.feed, chunks)) + text.flush(final=True)


@pytest.mark.parametrize("case", PRINTED)
def test_terminal_output_becomes_text_wherever_it_is_split(case):
    printed, expected = PRINTED[case]
    assert {readable(printed[:at], printed[at:]) for at in range(len(printed))} == {expected}
    assert readable(*(bytes([byte]) for byte in printed)) == expected


@given(st.lists(st.binary(max_size=20) | st.sampled_from([b"\x1b", b"\x1b[", b"\x1b]", b"\r", b"\b"])))
def test_no_control_character_gets_through(chunks):
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f]", readable(*chunks))


def test_an_endless_progress_bar_leaves_its_last_state():
    assert readable(*(b"\rstep %d" % step for step in range(5000))) == "step 4999"


def excerpt_of(text, folder, characters=300, room=10**6):
    excerpt = Excerpt(characters, str(folder), room)
    for start in range(0, len(text), 37):
        excerpt.add(text[start : start + 37])
    return excerpt


@pytest.mark.parametrize(
    "window, expected",
    [
        (Window(), "a\nb\nc\nd\ne\n"),
        (Window(2, None), "a\nb\nGAP"),
        (Window(None, 2), "GAP\nd\ne\n"),
        (Window(1, 1), "a\nGAP\ne\n"),
        (Window(0, 0), "GAP"),
        (Window(3, 2), "a\nb\nc\nd\ne\n"),
        (Window(9, None), "a\nb\nc\nd\ne\n"),
        (Window(None, 9), "a\nb\nc\nd\ne\n"),
    ],
)
def test_a_window_shows_just_those_lines(base, window, expected):
    assert re.sub(r"\[.*\]", "GAP", excerpt_of("a\nb\nc\nd\ne\n", base).shown(window)) == expected


@given(
    st.lists(st.text("ab", max_size=400), max_size=30),
    st.none() | st.integers(0, 9),
    st.none() | st.integers(0, 9),
)
def test_what_is_shown_is_both_ends_and_the_file_has_it_all(base, lines, head, tail):
    text = "\n".join(lines)
    excerpt = excerpt_of(text, base)
    first, *last = re.split(r"\n?\[.*\]\n?", excerpt.shown(Window(head, tail)))
    assert len(first) + len("".join(last)) <= 300
    if last:
        assert text.startswith(first) and text.endswith(last[0])
        assert Path(excerpt.spill.path).read_text() == text
    else:
        assert first == text


def test_the_note_counts_the_missing_lines_and_names_the_first(base):
    shown = excerpt_of("".join(f"{n}\n" for n in range(1, 1001)), base).shown(Window())
    before, missing, offset, after = re.search(r"(\d+)\n\[(\d+) lines.*offset=(\d+).*\n(\d+)", shown).groups()
    assert int(offset) == int(before) + 1 and int(missing) == int(after) - int(offset)


def test_a_disk_that_takes_nothing_does_not_cost_the_ends(base):
    shown = excerpt_of("first\n" + "x\n" * 500 + "last\n", base / "gone").shown(Window())
    assert shown.startswith("first") and shown.endswith("last\n") and "not kept (No such file" in shown


def test_a_growing_line_streams_as_it_grows_and_a_redrawn_one_when_done(base):
    transcript, pieces = Transcript(Limits(), str(base), Masker(), None), []
    transcript.listener = pieces.append
    for chunk in (b"tests ", b"..", b".\n1%", b"\r2%", b"\r3%", b"\n"):
        transcript.feed(chunk)
    assert pieces == ["tests ", "..", ".\n1%", "\n3%\n"]


async def test_changed_files_are_summed_up_by_folder_and_caches_get_no_notice(box):
    script = (
        "mkdir -p made/a .mypy_cache/3 x/__pycache__; touch a made/a/{1..50} .mypy_cache/3/a x/__pycache__/a"
    )
    result = await box.call("bash", {"command": script})
    assert result.text.endswith("Changed 51 paths: a and 50 in made/a/.")
    assert (await box.call("bash", {"command": "touch {1..50}.o"})).text.endswith(" and 42 others.")
    assert {"made/a/50", ".mypy_cache/3/a"} <= set(result.data["changed"])
