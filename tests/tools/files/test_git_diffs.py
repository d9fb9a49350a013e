"""Diffs that git itself wrote give the bytes that `git apply` gives."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.core.errors import Failed
from handrail.core.text import Document
from handrail.tools.files.patch.applying import apply_chunks
from handrail.tools.files.patch.parsing import parse_patch
from support import commit_all, git, snapshot, write_files

BOM = b"\xef\xbb\xbf"
LONG = b"".join(b"line %d\n" % number for number in range(30))

CHANGES = {
    "line ends": (
        {"dos": b"a\r\nb\r\n", "unix": LONG, "mac": b"a\rb\r", "cr": b"a\nb\n", "one": LONG, "cut": b"a\nb"},
        {
            "dos": b"a\nB\n",
            "unix": LONG.replace(b"\n", b"\r\n"),
            "mac": b"a\nb\n",
            "cr": b"a\rb\r",
            "one": LONG.replace(b"9\n", b"9\r\n"),
            "cut": b"a\r\nb",
        },
    ),
    "marks": (
        {"loses": BOM + LONG, "gains": LONG, "keeps": BOM + b"a\r\n", "goes": BOM + b"gone\r\n", "bare": BOM},
        {"loses": LONG, "gains": BOM + LONG, "keeps": BOM + b"new\r\na\r\n", "bare": b""},
    ),
    "a folder becomes a file": ({"n/a": b"one\n", "n/deep/b": b"two\n"}, {"n": b"other\n"}),
    "a file becomes a folder": ({"n": b"one\n"}, {"n/deep/a": b"other\n"}),
    "a file takes its folder's place": ({"n/a": LONG}, {"n": LONG + b"more\n"}),
    "a file moves under its own name": ({"n": LONG}, {"n/a": LONG}),
    "a file moves away for a folder": ({"n": LONG}, {"n/a": b"other\n", "z": LONG}),
    "a file moves onto a folder": ({"a": LONG, "n/b": b"other\n"}, {"n": LONG}),
}  # fmt: skip


def contents(ws):
    return {name: held for name, (_, held) in snapshot(ws).items() if held is not None}


@pytest.mark.parametrize("case", CHANGES)
async def test_the_new_side_comes_out_exactly_and_can_be_undone(ws, box, base, case):
    before, after = CHANGES[case]
    source = base / "source"
    write_files(source, before)
    commit_all(source)
    git(source, "rm", "-rq", ".")
    write_files(source, after)
    git(source, "add", "--all")
    diff = subprocess.run(["git", "diff", "--cached"], cwd=source, capture_output=True, check=True).stdout
    write_files(ws, before)
    at_first = snapshot(ws)

    result = await box.call("apply_patch", {"patch": diff.decode()})

    assert contents(ws) == after, result.text
    assert (await box.call("undo", {})).ok
    assert snapshot(ws) == at_first


async def test_a_folder_that_is_not_emptied_stays(ws, box):
    write_files(ws, {"n/a": "a\n", "n/untracked": "mine\n"})
    before = snapshot(ws)
    patch = "--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+x\n--- a/n/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n"
    assert "does not delete all" in (await box.call("apply_patch", {"patch": patch})).text
    assert snapshot(ws) == before


async def test_a_script_that_takes_its_folders_place_stays_executable(ws, box):
    write_files(ws, {"run/main": "x\n"})
    (ws / "run/main").chmod(0o750)
    patch = "diff --git a/run/main b/run\nrename from run/main\nrename to run\n"
    assert (await box.call("apply_patch", {"patch": patch})).ok
    assert snapshot(ws) == {"run": ("-rwxr-x---", b"x\n")}


def patched(before, body):
    (operation,) = parse_patch(f"--- a/f\n+++ b/f\n{body}")
    return apply_chunks(Document(before, "f"), operation.chunks)[0]


@pytest.mark.parametrize(
    ("before", "body", "after"),
    [
        (b"top\na\n", "@@ -1 +1 @@\n-a\n+a\r\n", b"top\na\r\n"),
        (b"a\r\nb\r\n", "@@ -1,2 +1,2 @@\n a\n-b\n+x\n", b"a\r\nx\r\n"),
        (b"a\r\nb\r\n", "@@ -1,2 +1,2 @@\n a\n-b\n+x\r\n", b"a\r\nx\r\n"),
        (b"a\r\nb\r\n", "@@ -1,2 +1,2 @@\n a\r\n-b\r\n+x", b"a\r\nx\r\n"),
        (b"a\nb\n", "@@ -1,2 +1,2 @@\n a\r\n-b\r\n+x\r\n", b"a\nx\n"),
        (BOM + b"a\r\n", "@@ -1 +1 @@\n-a\r\n+x\r\n", BOM + b"x\r\n"),
    ],
    ids=["moved", "no CR is shown", "only the new CR", "trimmed", "from another checkout", "no BOM is shown"],
)
def test_only_a_diff_that_shows_the_old_bytes_converts_them(before, body, after):
    assert patched(before, body) == after


@pytest.mark.parametrize(
    ("before", "body"), [(b"a \n", "@@ -1 +1 @@\n-a\n+x\r\n"), (BOM + b"a \n", "@@ -1 +1 @@\n-\ufeffa\n+x\n")]
)
def test_a_conversion_is_never_dropped_in_silence(before, body):
    with pytest.raises(Failed, match="byte for byte"):
        patched(before, body)


TEXTS = st.builds(str.__add__, st.sampled_from(["", "\ufeff"]), st.text("ab\r\n", min_size=1, max_size=8))


@settings(max_examples=300)
@given(TEXTS, TEXTS)
def test_any_text_can_be_turned_into_any_other(before, after):
    def side(mark, text):
        *whole, last = text.split("\n")
        ending = f"{mark}{last}\n\\ No newline at end of file\n" * bool(last)
        return "".join(f"{mark}{line}\n" for line in whole) + ending

    body = f"@@ -1 +1 @@\n{side('-', before)}{side('+', after)}"
    assert patched(before.encode(), body) == after.encode()
