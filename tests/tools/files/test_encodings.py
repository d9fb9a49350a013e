import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import Toolbox
from handrail.core.diff import unified_diff
from handrail.core.encodings import detect_encoding
from handrail.core.errors import Failed
from handrail.core.text import Document, Splice, split_lines
from support import Answers, write_files

SAMPLES = {
    "cp1252": ["naïve", "Größe ändern", "¿Qué año?", "prix: 5 €", "“quoted” – text", "não há ação", "Ærø på"],
    "cp1250": ["Zażółć gęślą jaźń", "Příliš žluťoučký kůň", "Błąd połączenia z bazą"],
    "iso8859-2": ["Nie można otworzyć śledzonego połączenia"],
    "cp1254": ["Dosya açılamadı, lütfen yeniden başlatın"],
    "cp1257": ["Nepavyko įkelti failų sąrašo"],
    "cp850": ["Größe der Datei ändern, bitte prüfen"],
    "cp1251": ["Привет", "Не удалось открыть файл", "Помилка з'єднання із сервером"],
    "koi8-r": ["Не удалось открыть файл настроек"],
    "cp866": ["Не удалось открыть файл настроек"],
    "cp1253": ["Το αρχείο δεν βρέθηκε στον φάκελο"],
    "cp1255": ["לא ניתן לפתוח את הקובץ"],
    "cp1256": ["تعذر فتح الملف المطلوب"],
    "cp874": ["ไม่สามารถเปิดไฟล์ได้"],
    "gbk": ["你好", "无法打开文件", "用户名或密码错误，请重试", "保存设置"],
    "gb18030": ["无法打开这个文件，请稍后再试 😀"],
    "cp932": ["表示", "ソースを開けません", "能力と予定の一覧", "設定を保存しました"],
    "euc_jp": ["ファイルを開けませんでした"],
    "iso2022_jp": ["ファイルを開けません"],
    "cp950": ["許可功能", "無法開啟這個檔案，請稍後再試"],
    "cp949": ["안녕하세요", "파일을 열 수 없습니다", "설정 저장"],
}
UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


COMMENTS = [(name, each) for name in SAMPLES for each in SAMPLES[name]]
RUSSIAN = "Не удалось открыть файл настроек, потому что он занят другой программой. Повторите позже.\n"
BIG5 = "; 測試\nlabel = old\n".encode("big5")


def source(words, limit="1"):
    return f"import os\n# {words}\nlimit = {limit}\n"


def test_one_comment_is_mostly_enough_to_read_a_legacy_file():
    misread = [
        words for name, words in COMMENTS if Document(source(words).encode(name), "f").text != source(words)
    ]
    assert len(misread) <= 4, misread


@pytest.mark.parametrize(("encoding", "words"), COMMENTS)
async def test_whatever_the_guess_an_edit_is_right_or_asks_for_the_encoding(ws, box, encoding, words):
    write_files(ws, {"f": source(words).encode(encoding)})
    await box.call("read", {"path": "f"})
    assert (await box.call("edit", {"path": "f", "old_string": "= 1", "new_string": "= 2"})).ok
    new = "".join(reversed(words))
    arguments = {"path": "f", "old_string": "= 2", "new_string": f"= {new}"}
    if not (result := await box.call("edit", arguments)).ok:
        assert "`encoding`" in result.text
        assert (ws / "f").read_bytes() == source(words, "2").encode(encoding)
        assert words in (await box.call("read", {"path": "f", "encoding": encoding})).text
        assert (await box.call("edit", {**arguments, "encoding": encoding})).ok
    assert (ws / "f").read_bytes() == source(words, new).encode(encoding)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit", {"path": "f", "old_string": "old", "new_string": "中文"}),
        ("multi_edit", {"path": "f", "edits": [{"old_string": "old", "new_string": "中文"}]}),
        ("write", {"path": "f", "content": "; 測試\nlabel = 中文\n"}),
        ("apply_patch", {"patch": "--- f\n+++ f\n@@\n-label = old\n+label = 中文\n"}),
        ("apply_patch", {"patch": "*** Begin Patch\n*** Add File: f\n+; 測試\n+label = 中文\n*** End Patch"}),
    ],
)
async def test_no_tool_encodes_on_a_doubtful_guess(ws, box, tool, arguments):
    write_files(ws, {"f": BIG5})
    assert "`encoding`" in (await box.call("read", {"path": "f"})).text
    refused = await box.call(tool, arguments)
    assert (refused.status, (ws / "f").read_bytes()) == ("failed", BIG5) and "`encoding`" in refused.text
    assert (await box.call(tool, {**arguments, "encoding": "base64"})).status == "invalid"
    approver = Answers("once")
    async with Toolbox(ws, approver=approver) as asking:
        await asking.call("read", {"path": "f", "encoding": "Big5"})
        await asking.call(tool, {**arguments, "encoding": "Big5"})
    assert (ws / "f").read_bytes() == BIG5.replace(b"old", "中文".encode("big5"))
    assert " ; 測試\n-label = old\n+label = 中文\n" in approver.requests[0].diff


async def test_the_encoding_of_a_patch_spares_its_utf8_files(ws, box):
    write_files(ws, {"f": BIG5, "g": "é\nlabel = old\n"})
    patch = "".join(f"--- {name}\n+++ {name}\n@@\n-label = old\n+中文\n" for name in "fg")
    assert (await box.call("apply_patch", {"patch": patch, "encoding": "big5"})).ok
    assert [(ws / "f").read_text("big5"), (ws / "g").read_text("utf-8")] == ["; 測試\n中文\n", "é\n中文\n"]


def test_a_word_that_is_carried_over_needs_no_sure_guess():
    document = Document(BIG5, "f")
    assert document.encoding.doubtful
    whole = Splice(0, len(document.text), document.text.replace("old", "new"))
    assert document.spliced([whole]) == BIG5.replace(b"old", b"new")


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8-sig", "utf-16", "utf-32-be", "iso2022_jp"])
@pytest.mark.parametrize("before", [{}, {"f": ""}])
async def test_a_new_or_empty_file_takes_the_named_encoding(ws, box, encoding, before):
    write_files(ws, before)
    await box.call("read", {"path": "f"})
    assert (await box.call("write", {"path": "f", "content": "да\n", "encoding": encoding})).ok
    assert (ws / "f").read_bytes() == "да\n".encode(encoding)
    assert (await box.call("read", {"path": "f", "encoding": encoding})).text.startswith("1\tда\n")


@pytest.mark.parametrize(
    ("raw", "encoding", "said"),
    [
        *(
            (b"x\n", name, "not an encoding of text files")
            for name in ("big6", "base64", "rot13", "unicode_escape", "idna", "undefined", "a\0", "é")
        ),
        (b"caf\xe9 x\n", "utf-8", "is not in utf-8"),
        (b"caf\xe9 x\n", "ascii", "is not in ascii"),
        (RUSSIAN.encode("cp1251") + b"x", "shift_jis", "is not in shift_jis"),
        (b"\x1b(B\x1b(Bx\n", "iso2022_jp", "is not in iso2022_jp"),
        (b"x = 1234\n", "utf-32-le", "is not in utf-32-le"),
        ("x\n".encode("utf-16"), "cp1252", "utf-16-le with a BOM"),
        ("x = 1234\n".encode("utf-16-be"), "utf-16", "utf-16-le or utf-16-be"),
    ],
)
async def test_an_encoding_that_cannot_be_right_is_refused(ws, box, raw, encoding, said):
    write_files(ws, {"f": raw})
    await box.call("read", {"path": "f"})
    for tool, more in (("read", {}), ("edit", {"old_string": "x", "new_string": "y"})):
        result = await box.call(tool, {"path": "f", "encoding": encoding, **more})
        assert not result.ok and said in result.text and "encoding" in result.text
    assert (ws / "f").read_bytes() == raw


async def test_damaged_utf8_that_is_in_doubt_can_be_named(ws, box):
    write_files(ws, {"f": b"na\xc3\xafve \xff x\n"})
    await box.call("read", {"path": "f"})
    arguments = {"path": "f", "old_string": "x", "new_string": "é"}
    assert "`encoding`" in (await box.call("edit", arguments)).text
    assert (await box.call("edit", {**arguments, "encoding": "utf8"})).ok
    assert (ws / "f").read_bytes() == b"na\xc3\xafve \xff \xc3\xa9\n"


def test_a_diff_reads_both_sides_in_one_guess():
    before = b"d\xe9j\xe0\nx\n"
    after = before + RUSSIAN.encode("cp1251")
    assert detect_encoding(before).name != detect_encoding(after).name
    assert "\n-" not in unified_diff("f", before, after)


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", ["a = 1", "é = '😀'\r\n", "一二三，这是中文。\n第二行\n", "привет\nмир\n"])
def test_unicode_is_known_with_and_without_a_mark(text, encoding, bom):
    document = Document((bom + text).encode(encoding), "f")
    assert (document.text, document.encoding.name) == (text, encoding)


@pytest.mark.parametrize(
    "raw",
    [
        "é à\n".encode() + b"\xff\xfe\n",
        "# 中文注释\n".encode() + b"x = '\x80'\n",
        "naïve ".encode() + b"caf\xe9\n",
        "Привет, мир".encode()[:-1],
    ],
)
def test_damaged_utf8_stays_utf8(raw):
    assert detect_encoding(raw).name == "utf-8"


@pytest.mark.parametrize(
    "opening",
    ["# -*- coding: iso-8859-15 -*-\n", "<html>\n<head>\n<title>a</title>\n<meta charset=iso-8859-15>\n"],
)
def test_a_declared_encoding_is_believed(opening):
    document = Document(f"{opening}price = '€'\n".encode("iso8859-15"), "f")
    assert document.text.endswith("'€'\n") and not document.encoding.doubtful


def test_a_declaration_cannot_name_a_codec_that_is_no_encoding():
    assert Document(b"# coding: hex\ncaf\xe9\n", "f").text.endswith("café\n")


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r", "iso8859-5"])
def test_a_few_sentences_are_enough_to_write_more_however_much_code_comes_first(encoding):
    text = "import os\n" * 30_000 + RUSSIAN * 3
    document = Document(text.encode(encoding), "f")
    assert document.spliced([Splice(0, 0, "ёж")]) == f"ёж{text}".encode(encoding)


def test_utf8_is_read_without_loading_chardet():
    program = (
        "import sys; from handrail import Toolbox; from handrail.core.text import Document\n"
        "Document(b'a', 'f'), Document('é'.encode(), 'f'); sys.exit('chardet' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    "raw",
    [bytes(range(256)), b"\0" * 64, b"\x7fELF\x02\x01\x01\0\0\0", b"abc\0def\0", b"a\0b", b"\0\x01\x02\n"],
)
def test_binary_is_not_text(raw):
    assert detect_encoding(raw) is None


def test_one_nul_does_not_make_a_source_file_binary():
    assert detect_encoding(b"const separator = '\0';\n" + b"let x = 1;\n" * 20).name == "utf-8"


def test_only_cr_and_lf_end_a_line():
    assert split_lines("a\x0cb\u2028c\r\nd\re\nf") == ["a\x0cb\u2028c\r\n", "d\r", "e\n", "f"]


@given(st.binary(max_size=40), st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf"]), st.data())
def test_any_bytes_are_spliced_faithfully_or_refused(body, mark, data):
    raw = mark + body
    try:
        document = Document(raw, "f")
        start = data.draw(st.integers(0, len(document.text)))
        inserted = document.spliced([Splice(start, start, "<>")])
    except Failed:
        return
    new = document.encode("<>")
    assert any(raw[:at] + new + raw[at:] == inserted for at in range(len(raw) + 1))


def test_overlapping_splices_are_refused():
    with pytest.raises(Failed, match="overlap"):
        Document(b"abcdef", "f").spliced([Splice(0, 3, "x"), Splice(2, 4, "y")])
