import gc
import io
import json
import os
import sys
import tracemalloc
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import Toolbox
from handrail.core.encodings import UTF8
from handrail.core.settings import Limits
from handrail.tools.files import formats, paging
from support import unavailable, write_files

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


async def read(box, path, **more):
    return await box.call("read", {"path": path, **more})


async def test_lines_are_numbered_and_a_page_says_how_to_go_on(ws, box):
    write_files(ws, {"f": "a\r\nb\nc\x0cd\ne", "old-mac": "a\rb\r", "empty": ""})
    assert (await read(box, "f")).text == "1\ta\n2\tb\n3\tc\x0cd\n4\te"
    assert (await read(box, "old-mac")).text == "1\ta\n2\tb"
    page = await read(box, "f", offset=2, limit=1)
    assert page.text == "2\tb\n\n[Lines 2 to 2 of 4. To go on, read with offset=3.]"
    assert "has 4 lines" in (await read(box, "f", offset=5)).text
    assert (await read(box, "empty")).text == "empty is empty."


async def test_pages_keep_within_the_result_limit_and_miss_nothing(ws, box):
    lines = [f"{n} " + "x" * 900 for n in range(150)]
    write_files(ws, {"f": "\n".join(lines)})
    seen, offset = [], 1
    while offset:
        result = await read(box, "f", offset=offset)
        assert len(result.text) <= Limits().result_characters
        seen += [line.partition("\t")[2] for line in result.text.split("\n\n")[0].split("\n")]
        offset = result.data.get("next_offset")
    assert seen == lines


async def test_a_huge_file_is_paged_in_flat_memory(ws):
    with open(ws / "f", "w") as file:
        for _ in range(40):
            file.write("x" * 1_000_000)
        file.write("\nthe end\n")
    async with Toolbox(ws, settings={"history": {"enabled": False}}) as box:
        tracemalloc.start()
        result = await read(box, "f")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert "… [39,998,000 more characters]\n2\tthe end" in result.text
    assert peak < 20_000_000


@given(st.text("aé\n\r", max_size=30), st.integers(1, 12), st.integers(1, 5), st.integers(1, 6))
def test_a_page_does_not_depend_on_where_chunks_end(text, offset, limit, chunk):
    raw = f"\n{text}".encode()
    expected = f"\n{text}".replace("\r\n", "\n").removesuffix("\n").split("\n")
    file = io.BytesIO(raw)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paging, "CHUNK_BYTES", chunk * 2)
        head = file.read(1) + file.readline()
        page = paging.page(
            paging.TextStream(file, head, replace(UTF8, guessed=True), bool), offset, limit, Limits(), 999
        )
    assert page.lines == [f"{n}\t{line}" for n, line in enumerate(expected, 1)][offset - 1 :][:limit]
    assert page.total in (None, len(expected))


async def test_an_encoding_is_named_wherever_it_first_shows(ws, box):
    write_files(ws, {"wide": "é\n".encode("utf-16"), "late": b"plain\n" * 400_000 + b"d\xe9j\xe0\n"})
    assert (await read(box, "wide")).text == "1\té\n\n[Encoding: utf-16-le with a BOM. Edits keep it.]"
    late = await read(box, "late", offset=400_001)
    assert late.text.startswith("400001\tdéjà\n\n[Encoding: cp1252 (a doubtful guess). ")


async def test_an_image_is_known_by_its_bytes_and_bounded(ws):
    write_files(ws, {"picture.txt": PNG, "text.png": "GIF89a is a format", "large.png": PNG * 10})
    async with Toolbox(ws, settings={"limits": {"image_bytes": 100}}) as box:
        assert (await read(box, "picture.txt")).images == (("image/png", PNG),)
        assert (await read(box, "text.png")).text == "1\tGIF89a is a format"
        large = await read(box, "large.png")
    assert (large.status, large.images) == ("failed", ())
    assert "limits.image_bytes" in large.text


def pdf_with(*texts):
    try:
        from pypdf import PdfWriter
        from pypdf.generic import DictionaryObject, NameObject, StreamObject
    except ImportError:
        unavailable("pypdf")

    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, file = PdfWriter(), io.BytesIO()
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        content = StreamObject()
        content.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
        writer.add_blank_page(100, 100).update(named(Resources=named(Font=named(F=font)), Contents=content))
    writer.write(file)
    return file.getvalue()


async def test_a_pdf_is_read_by_page(ws, box, monkeypatch):
    write_files(ws, {"paper": pdf_with("one", "two", "three"), "torn.pdf": b"%PDF-1.4\n\0"})
    second = await read(box, "paper", offset=2, limit=1)
    assert second.text == "--- page 2 ---\ntwo\n\n[Pages 2 to 2 of 3. To go on, read with offset=3.]"
    assert "cannot be opened" in (await read(box, "torn.pdf")).text
    monkeypatch.setitem(sys.modules, "pypdf", None)
    assert 'pip install ".[pdf]"' in (await read(box, "paper")).text


async def test_a_slow_pdf_is_cut_off(base, ws):
    # Many seconds of work, yet fewer tokens than pypdf allows a page.
    write_files(ws, {"slow.pdf": pdf_with("a) Tj (" * 200_000)})
    write_files(base, {"quick.toml": "[limits]\nsearch_seconds = 0.2"})
    async with Toolbox(ws, config=base / "quick.toml") as box:
        result = await read(box, "slow.pdf")
    assert result.status == "failed" and "limits.search_seconds" in result.text


def test_a_pdf_is_cut_off_although_its_time_ends_during_a_garbage_collection():
    collected = {}
    pages = formats.pdf_pages(io.BytesIO(pdf_with("a) Tj (" * 20_000)), "f", lambda: bool(collected))
    # The first is no Python function, so the second is the first call that finds the time up.
    callbacks = [collected.__setitem__, lambda phase, info: None]
    gc.collect()
    gc.callbacks.extend(callbacks)
    try:
        with pytest.raises(formats.ExtractionStopped):
            pages.text_of(0)
    finally:
        del gc.callbacks[-2:]


async def test_a_notebook_is_read_by_cell(ws, box):
    outputs = [{"text": ["2\n"]}, {"data": {"image/png": "QUJD"}}, {"ename": "KeyError", "evalue": "'k'"}]
    cells = [
        {"cell_type": "markdown", "source": "# Title"},
        {"cell_type": "code", "source": ["a\n", "b"], "outputs": outputs},
    ]
    write_files(ws, {"n.ipynb": json.dumps({"cells": cells}), "torn.ipynb": '{"cells": ['})
    second = await read(box, "n.ipynb", offset=2)
    assert (
        second.text == "--- cell 2 (code) ---\na\nb\n--- output ---\n2\n[image/png not shown]\nKeyError: 'k'"
    )
    assert '"source": "# Title"' in (await read(box, "n.ipynb", raw=True)).text
    assert (await read(box, "torn.ipynb")).text == '1\t{"cells": ['


@pytest.mark.parametrize("lines, may_write", [(10, True), (100_000, False)])
async def test_a_notebook_with_a_clipped_cell_is_not_seen_whole(ws, box, lines, may_write):
    write_files(ws, {"n.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": "a = 1\n" * lines}]})})
    assert (await read(box, "n.ipynb")).ok
    assert (await box.call("write", {"path": "n.ipynb", "content": "{}"})).ok == may_write


async def test_what_is_not_text_gets_a_clear_word(ws):
    write_files(ws, {"blob": bytes(range(256)), "folder/f": ""})
    os.mkfifo(ws / "pipe")
    (ws / "loop").symlink_to("loop")
    words = {
        "blob": "binary",
        "folder": "is a folder",
        "pipe": "FIFO",
        "/dev/zero": "device",
        "loop": "loop of",
    }
    async with Toolbox(ws, allow=["read(/dev/zero)"]) as box:
        for path, word in words.items():
            result = await read(box, path)
            assert result.status == "failed" and word in result.text, result.text
        assert [(await read(box, path)).status for path in ("", "a\0", "x" * 5000)] == ["invalid"] * 3


async def test_only_a_unique_twin_of_a_name_is_accepted(ws, box):
    decomposed = unicodedata.normalize("NFD", "été")
    write_files(ws, {f"{decomposed}/{decomposed}": "found", "o\u0302e\u0301": "1", "\xf4e\u0301": "2"})
    assert (await read(box, "été/été")).text == "1\tfound"
    assert (await read(box, "ôé")).status == "failed"
    await box.call("write", {"path": "été/new", "content": ""})
    assert (ws / decomposed / "new").exists()


async def test_a_near_name_is_suggested_unless_it_is_hidden(ws, outside):
    write_files(ws, {"src/parser.py": "", "src/zzz_key.pem": ""})
    async with Toolbox(ws, deny=["read(*.pem)"]) as box:
        assert "Did you mean src/parser.py?" in (await read(box, "scr/Parser.py")).text
        assert ".pem" not in (await read(box, "src/zzz_key.pen")).text
        assert "private.txt" not in (await read(box, f"{outside}/privat.txt")).text
