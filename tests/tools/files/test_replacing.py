import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.core.encodings import Encoding, marked_encoding
from handrail.core.errors import Failed
from handrail.core.text import Document
from handrail.tools.files.replacing import replace

JAPANESE = "// ソースの一覧を表示する機能です。\n"
CHINESE = "// 這個功能需要使用者的許可。\n"


def edited(before, old, new, everywhere=False):
    return replace(Document(before, "f"), old, new, everywhere)


def both(encoding, before, old, new, after):
    return before.encode(encoding), old, new, after.encode(encoding)


FAITHFUL = {
    "lone CR": (b"x\ry\rz\r", "x\ny", "x\nw\ny", b"x\rw\ry\rz\r"),
    "new lines take the local end": (b"x\ny\r\nz\n", "y", "y\nw", b"x\ny\r\nw\r\nz\n"),
    "the last line takes the end before it": (b"x\r\ny", "y", "y\nw", b"x\r\ny\r\nw"),
    "each line keeps its own end": (b"x\r\ny\nz\r\n", "x\ny\nz", "x\nY\nz", b"x\r\nY\nz\r\n"),
    "mixed ends around a new line": (b"x\r\ny\nz\r\n", "x\ny\nz\n", "x\nw\ny\nz\n", b"x\r\nw\r\ny\nz\r\n"),
    "CRLF given for an LF file": (b"x\ny\n", "x\r\ny", "x\r\nw\r\ny", b"x\nw\ny\n"),
    "a leading newline is a whole CRLF": (b"x\r\ny\r\nz\r\n", "\ny", "", b"x\r\nz\r\n"),
    "a trailing newline is a whole CRLF": (b"x\r\ny\r\nz\r\n", "y\n", "", b"x\r\nz\r\n"),
    "a CR inside a line is no line end": (b"x\ry\nz\n", "x", "x\nw", b"x\nw\ry\nz\n"),
    "a CR that is spelled out": (b"x\ry\nz\n", "x\ry", "x\ry\nw", b"x\ry\nw\nz\n"),
    "a CR that is taken for a line end": (b"x\ry\nz\n", "x\ny\n", "x\nw\n", b"x\rw\nz\n"),
    "a missing final newline stays so": (b"x\ny", "y\n", "w\n", b"x\nw"),
    "big-endian UTF-16": both("utf-16-be", "\ufeff😀x\r\ny", "x\ny", "é\n😀", "\ufeff😀é\r\n😀"),
    "UTF-16 without a mark": both("utf-16-le", "size = 1\r\n", "1", "ü", "size = ü\r\n"),
    "UTF-16 with an odd byte": (b"\xff\xfex\0y\0\n", "x", "w", b"\xff\xfew\0y\0\n"),
    "UTF-32": both("utf-32", "x = 1\n", "1", "😀", "x = 😀\n"),
    "stray bytes": (
        CHINESE.encode() + b"\xff x \xe2\x82\n", "x", "ü", CHINESE.encode() + b"\xff \xc3\xbc \xe2\x82\n"
    ),
    "a byte that cp1252 leaves undefined": (b"d\xe9j\xe0 \x81 x\n", "x", "y", b"d\xe9j\xe0 \x81 y\n"),
    "Shift-JIS trail bytes": both("cp932", JAPANESE + "a\\b\n", "\\", "/", JAPANESE + "a/b\n"),
    "Big5 trail bytes": both("cp950", CHINESE + "a\\b\n", "\\", "或", CHINESE + "a或b\n"),
    "a second spelling in cp932": (
        JAPANESE.encode("cp932") + b"\x87\x90 x\n", "x", "y", JAPANESE.encode("cp932") + b"\x87\x90 y\n"
    ),
    "shifting escapes": both("iso2022_jp", JAPANESE, "一覧", "list", JAPANESE.replace("一覧", "list")),
    "a letter apart from its accented twin": both("utf-8", "re\u0301 re\n", "re", "do", "re\u0301 do\n"),
}  # fmt: skip

TOLERATED = {
    "trailing blanks in the file": (b"x \t\ny\n", "x\ny", "w\ny", b"w\ny\n", "trailing blanks"),
    "trailing blanks in the old text": (b"x\nxy\n", "x  ", "w", b"w\nxy\n", "trailing blanks"),
    "blanks before a leading newline stay": (b"x \ny \nz\n", "\ny\nz", "\nw", b"x \nw\n", "trailing blanks"),
    "over-indented": (b"if x:\n  y\n", "  if x:\n    y", "  if x:\n    y\n  z", b"if x:\n  y\nz\n", "less"),
    "blank lines stay blank": (b"  x\n\n  y\n", "x\n\ny\n", "x\n\nw\n\ny\n", b"  x\n\n  w\n\n  y\n", "more"),
    "shifted, in CRLF": (b"\tx\r\n\ty\r\n", "x\ny", "x\n\tw", b"\tx\r\n\t\tw\r\n", "more"),
    "tabs for spaces": (b"  x\n    y\n", "\tx\n\t\ty", "\tx\n\t\t\tw", b"  x\n      w\n", "tab for 2"),
    "spaces for tabs, aligned": (b"\t/*\n\t */\n", "    /*\n     */", "     * w", b"\t * w\n", "tab for 4"),
    "from inside a line": (b"\tf(x {\n\t\ty\n", "x {\n        y", "w {\n    z", b"\tf(w {\n\tz\n", "tab"),
    "curly quotes in the old text": (b"it's\n", "it’s", "its", b"its\n", "quotes"),
    "quotes and a shift": ("  ‘x’\n  y\n".encode(), "'x'\ny", "x\ny", b"  x\n  y\n", "quotes and with more"),
    "exact wins over a looser twin": (b"x \ny\nx\ny\n", "x\ny", "w", b"x \ny\nw\n", "exactly"),
}  # fmt: skip

REFUSED = {
    "overlapping": (b"ababa\n", "aba", "x", "2 places in f (line 1)"),
    "overlapping lines": (b"x\r\nx\r\nx\r\n", "x\nx", "w", "(lines 1 and 2), ignoring line ends"),
    "twice but for blanks": (b"x \ny\nx\t\ny\n", "x\ny", "w", "lines 1 and 3"),
    "very many": (b"x\n" * 99, "x", "w", "more than 20 places"),
    "a shift that holds on one line only": (b"  x\n      y\n", "x\ny", "w", "is not in f"),
    "flattened nesting": (b"if x:\n    y\nz\n", "if x:\n    y\n    z", "w", "The closest text:\n1\tif x:"),
    "a shift that ends inside a number": (b"  x\n  y = 10\n", "x\ny = 1", "w", "is not in f"),
    "blanks that end inside a number": (b"x \ny = 10\n", "x\ny = 1", "w", "is not in f"),
    "new text that cannot shift": (b"x\ny\n", "  x\n  y", "  x\ny", "moved left"),
    "inner spacing": (b"x  = 1\n", "x = 1", "w", "closest"),
    "inside a character": ("re\u0301\n".encode(), "re", "do", "inside a character"),
    "inside an emoji": ("👩\u200d💻\n".encode(), "👩", "x", "inside a character"),
    "a trail byte alone": (JAPANESE.encode("cp932"), "\\", "/", "is not in f"),
    "other normal form": ("re\u0301\n".encode(), "ré", "do", "NFC or NFD"),
    "a stray byte as it is shown": (b"\xc3\xa9 \xff x\n", "\ufffd x", "\ufffd y", "U+FFFD"),
    "stray bytes that would fuse": ("éé ".encode() + b"\xc3x\xa9\n", "x", "", "fuse"),
    "not in the code page": (JAPANESE.encode("cp932") + b"x\n", "x", "é", "(a guess), which cannot hold 'é'"),
    "a doubtful code page": (b"d\xe9j\xe0 x\n", "x", "é", "`encoding`"),
    "only a look-alike is": (JAPANESE.encode("cp932") + b"x\n", "x", "¢", "cannot hold '¢'"),
    "half a surrogate pair": (b"x\n", "x", "\udc80", "cannot hold"),
    "line numbers": (b"x\ny\n", "1\tx\n2\ty", "w", "line numbers"),
    "no change": (b"x\r\ny\r\n", "x\r\n", "x\n", "stay the same"),
    "empty file": (b"", "x", "y", "is not in f"),
    "empty old text": (b"", "", "y", "use write"),
    "blanks alone": (b"x\n", "  ", "y", "is not in f"),
}


@pytest.mark.parametrize("case", FAITHFUL)
def test_an_edit_keeps_the_files_conventions(case):
    *edit, after = FAITHFUL[case]
    assert edited(*edit)[0] == after


@pytest.mark.parametrize("case", TOLERATED)
def test_a_tolerant_match_names_its_step(case):
    *edit, after, step = TOLERATED[case]
    content, replaced = edited(*edit)
    assert content == after
    assert step in replaced.step


@pytest.mark.parametrize("case", REFUSED)
def test_doubt_is_refused_with_its_cause(case):
    *edit, cause = REFUSED[case]
    with pytest.raises(Failed) as refusal:
        edited(*edit)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"x\r\ny\r\nx\ny\n", "x\ny", "x\nw\ny", b"x\r\nw\r\ny\r\nx\nw\ny\n"),
        (b"aaaaa", "aa", "b", b"bba"),
        (b"x x", "x", "xx", b"xx xx"),
        (b" x\n y\n\n  x\n  y\n", "x\ny", "y\nx", b" y\n x\n\n  y\n  x\n"),
    ],
)
def test_replace_all_fits_each_place(before, old, new, after):
    content, replaced = edited(before, old, new, everywhere=True)
    assert (content, replaced.times) == (after, 2)


def test_replace_all_has_a_limit():
    with pytest.raises(Failed, match="more than 100,000 places"):
        edited(b"x" * 200_000, "x", "y", everywhere=True)


ENCODED = {
    "utf-8": ("é😀", "ü😀\udcff"),
    "utf-8-sig": ("", "ü中"),
    "utf-16": ("", "ü😀\u0a0d"),
    "utf-32": ("", "ü😀"),
    "cp1252": ("déjà été", "é"),
    "cp932": (JAPANESE, "表ソ"),
    "cp950": (CHINESE, "功許"),
}


@settings(max_examples=150)
@given(st.sampled_from(sorted(ENCODED)), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans(), st.data())
def test_no_byte_outside_the_span_changes(encoding, line_end, shifted, data):
    opening, letters = ENCODED[encoding]
    around = st.lists(st.sampled_from([*letters, *"x \t\\", "\n", "\r\n", "\r"]), max_size=12).map("".join)
    head, tail = opening * 6 + data.draw(around) + "\n", "\n" + data.draw(around)
    indent = "  " * shifted
    raw = f"{head}{indent}<one>{line_end}{indent}<two>{tail}".encode(encoding, "surrogateescape")
    new = data.draw(st.text(letters[0] + "y\n ", max_size=8))

    known = marked_encoding(raw) if marked_encoding(raw).bom else Encoding(encoding)
    after, _ = replace(Document(raw, "f", known), "<one>\n<two>", new)

    before_span = head.encode(encoding, "surrogateescape")
    after_span = tail.encode(encoding, "surrogateescape").removeprefix("".encode(encoding))
    assert after.startswith(before_span)
    assert after[len(before_span) :].endswith(after_span)
    assert after.decode(encoding, "surrogateescape")[len(head) : -len(tail)].split() == new.split()


@settings(max_examples=400)
@given(*[st.text("ab \t\n\r'’", max_size=size) for size in (14, 5)], st.booleans())
def test_only_blanks_and_quotes_are_ever_forgiven(text, old, everywhere):
    def essence(text):
        return "".join(text.replace("’", "'").split())

    try:
        after, _ = edited(text.encode(), old, "#", everywhere)
    except Failed:
        return
    assert essence(after.decode().replace("#", old)) == essence(text)
