import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.core.errors import Failed
from handrail.core.text import Document, Splice, detect_encoding, split_lines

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


@pytest.mark.parametrize(("encoding", "words"), [(name, each) for name in SAMPLES for each in SAMPLES[name]])
def test_one_comment_is_enough_to_read_a_legacy_file(encoding, words):
    text = f"import os\n# {words}\nlimit = 1\n"
    document = Document(text.encode(encoding), "f")
    assert (document.text, document.encoding.guessed) == (text, True)


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", ["a = 1", "é = '😀'\r\n", "一二三，这是中文。\n第二行\n", "привет\nмир\n"])
def test_unicode_is_known_with_and_without_a_mark(text, encoding, bom):
    document = Document((bom + text).encode(encoding), "f")
    assert (document.text, document.encoding.name) == (text, encoding)


@pytest.mark.parametrize(
    "raw",
    [
        "é\n".encode() + b"\xff\xfe\n",
        "# 中文注释\n".encode() + b"x = '\x80'\n",
        "naïve ".encode() + b"caf\xe9\n",
        "Привет, мир".encode()[:-1],
        b"a \xff b\n",
    ],
)
def test_damaged_utf8_stays_utf8(raw):
    assert detect_encoding(raw).name == "utf-8"


def test_a_declared_encoding_is_believed():
    text = "# -*- coding: iso-8859-15 -*-\nprice = '€'\n"
    assert Document(text.encode("iso8859-15"), "f").text == text


def test_a_declaration_cannot_name_a_codec_that_is_no_encoding():
    assert detect_encoding(b"# coding: hex\ncaf\xe9\n").name == "cp1252"


def test_the_library_gets_what_no_common_encoding_explains():
    text = "Не удалось открыть файл настроек, потому что он занят другой программой. Повторите позже.\n" * 3
    assert Document(text.encode("iso8859-5"), "f").text == text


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
