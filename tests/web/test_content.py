import codecs

import pytest

from handrail.core.encodings import decode
from handrail.core.errors import Invalid
from handrail.web.content_types import declared_charset, is_binary
from handrail.web.markdown import to_markdown
from handrail.web.urls import parse_url


@pytest.mark.parametrize(
    ("content_type", "body", "ending"),
    [
        ('text/html; Charset="KOI8-R"', "<meta charset=utf-8>да".encode("koi8-r"), "да"),
        ("text/html", "<meta charset='shift_jis'>日本①".encode("cp932"), "日本①"),
        ("text/html", b'<meta http-equiv=Content-Type content="text/html; charset=cp1251">\xe4\xe0', "да"),
        ("application/xml", b'<?xml version="1.0" encoding="cp1251"?>\xe4\xe0', "да"),
        ("text/html; charset=latin-1", codecs.BOM_UTF8 + "é".encode(), "é"),
        ("text/plain", "é".encode("utf-16"), "é"),
        ("text/html; charset=iso-8859-1", b"\x93a\x94", "“a”"),
        ("text/html", "<meta charset=utf-16>é".encode(), "é"),
        ("text/plain", "<meta charset=cp1251>é".encode(), "é"),
        ("text/plain", b"caf\xe9 au", "café au"),
        ("text/plain", "éé".encode()[:-1], "é"),
        ("text/html", "<p>Не удалось открыть файл</p>".encode("cp1251"), "Не удалось открыть файл</p>"),
        ("text/html", b"<meta charset=shift_jis>\x81 " + "日本".encode("cp932"), "日本"),
        ("text/plain", "日本語".encode() + b"\xff.", "日本語\ufffd."),
        ("text/plain; charset=utf-16", "é".encode("utf-16-le"), "é"),
        *(
            (f"text/plain; charset={name}", "\\né".encode(), "\\né")
            for name in ("x", "zlib", "unicode_escape")
        ),
    ],
)
def test_charsets(content_type, body, ending):
    assert decode(body, declared_charset(content_type, body)).endswith(ending)


@pytest.mark.parametrize(
    ("content_type", "opening", "binary"),
    [
        ("image/png", b"x", True),
        ("text/plain", b"\x7fELF\0", True),
        ("", b"%PDF-1.7", True),
        ("image/svg+xml", b"<svg/>", False),
        ("application/octet-stream", b"a script", False),
        ("text/plain", "a".encode("utf-16"), False),
    ],
)
def test_binary_content(content_type, opening, binary):
    assert is_binary(content_type, opening) is binary


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<h1>A</h1><script>x()</script><style>p{}</style><!-- c --><h2>b_c</h2>", "# A\n\n## b_c"),
        ("<head><title>T</title></head><p>p</p>", "# T\n\np"),
        ('<a href="../x">l</a> <a href="javascript:x()">j</a>', "[l](https://a.test/x) j"),
        ('<base href="/b/"><a href="x">l</a> <a href="//[">m</a>', "[l](https://a.test/b/x) m"),
        ('<img alt="i" src="data:image/png;base64,AAAA">', "![i]()"),
        ('<pre><code class="language-py">a = 1\n  b</code></pre>', "```py\na = 1\n  b\n```"),
        pytest.param("<div>" * 3000 + "deep", "deep", id="deep"),
    ],
)
def test_markdown(html, markdown):
    assert to_markdown(html, "https://a.test/d/page") == markdown


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("A.test/x y#part", "https://a.test/x%20y"),
        ("a.test:8443", "https://a.test:8443/"),
        ("HTTP://me:secret@a.test:80?q=é%20", "http://a.test/?q=%C3%A9%20"),
        ("http://0x7f.1:81", "http://127.0.0.1:81/"),
        ("http://[0::1]/", "http://[::1]/"),
    ],
)
def test_urls(text, url):
    assert str(parse_url(text)) == url


@pytest.mark.parametrize(
    "text",
    [
        "",
        "file:///etc/hosts",
        "ftp://a.test",
        "http://",
        "http://a\\@b",
        "http://a/\r\nX: y",
        "http://a/\ud800",
    ],
    ids=ascii,
)
def test_bad_urls(text):
    with pytest.raises(Invalid):
        parse_url(text)
