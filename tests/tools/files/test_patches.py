"""The two patch formats, applied to one file's bytes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.core.diff import unified_diff
from handrail.core.errors import Failed, Invalid
from handrail.core.text import Document
from handrail.tools.files.patch.applying import apply_chunks
from handrail.tools.files.patch.parsing import parse_patch

CLASSES = b"class A:\n  def run(self):\n    pass\nclass B:\n  def run(self):\n    pass\n"


def codex(body):
    return f"*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch\n"


def unified(body):
    return f"--- a/f\n+++ b/f\n{body}\n"


def patched(before, patch):
    (operation,) = parse_patch(patch)
    return apply_chunks(Document(before, "f"), operation.chunks)[0]


APPLIED = {
    "stacked": (CLASSES, codex("@@ class B:\n@@ def run\n-    pass\n+    go"), CLASSES[:-5] + b"go\n"),
    "its block": (CLASSES, codex("@@ class A\n-    pass\n+    go"), CLASSES.replace(b"pass", b"go", 1)),
    "an anchor used twice": (b"f:\n a\n b\n", codex("@@ f:\n- a\n+ A\n@@ f:\n- b\n+ B"), b"f:\n A\n B\n"),
    "an anchor repeated as context": (b"f:\n a\n", codex("@@ f:\n f:\n- a\n+ A"), b"f:\n A\n"),
    "adding at an anchor": (b"a\nb\n", codex("@@ a\n+x"), b"a\nx\nb\n"),
    "adding at the end": (b"a\r\nb", codex("@@\n+x"), b"a\r\nb\r\nx"),
    "a changed last line stays unended": (b"a\nb", codex("@@\n-b\n+x\n+y"), b"a\nx\ny"),
    "so it does in a diff that omits to say": (b"a\nb", unified("@@ -2 +2 @@\n-b\n+x"), b"a\nx"),
    "git's word on the newline": (b"a", codex("@@\n-a\n\\ No newline at end of file\n+x"), b"x\n"),
    "shared context": (b"a\nb\nc\n", codex("@@\n-a\n+A\n b\n@@\n b\n-c\n+C"), b"A\nb\nC\n"),
    "context above the anchor": (b"@d\nf:\n a\n", codex("@@ f:\n @d\n f:\n- a\n+ A"), b"@d\nf:\n A\n"),
    "blank context past the end": (b"a\nb\n", codex("@@\n a\n-b\n+x\n "), b"a\nx\n"),
    "dots after @@": (b"a\n", codex("@@ ... @@\n-a\n+x"), b"x\n"),
    "a diff's names in an update": (b"a\n", codex(unified("@@ -1 +1 @@\n-a\n+x")), b"x\n"),
    "a diff between the markers": (b"a\n", f"*** Begin Patch\n{unified('@@')}-a\n+x\n*** End Patch", b"x\n"),
    "an anchor in a diff": (b"a\nb\n", unified("@@ a\n+x"), b"a\nx\nb\n"),
    "a diff with CRLF": (b"a\r\nb\r\n", unified("@@ -1,2 +1,2 @@\n a\r\n-b\r\n+x\r"), b"a\r\nx\r\n"),
    "a dash that is no signature": (b"a\n- \n", unified("@@\n-a\n+x\n-- "), b"x\n"),
    "adding at the end, then a change": (b"a\nb\n", codex("@@\n+x\n@@\n-a\n+A"), b"A\nb\nx\n"),
    "adding to an empty file": (b"", codex("@@\n+x"), b"x\n"),
    "the end marker picks the last": (b"a\nb\na\n", codex("@@\n-a\n+x\n*** End of File"), b"a\nb\nx\n"),
    "no first @@": (b"a\n", codex("-a\n+x"), b"x\n"),
    "blank context without its space": (b"a\n\nb\n", codex("@@\n a\n\n-b\n+x"), b"a\n\nx\n"),
    "blank lines between chunks": (b"a\nb\n", codex("@@\n-a\n+A\n\n@@\n-b\n+B"), b"A\nB\n"),
    "numbers after @@": (b"a\n", codex("@@ -1,1 +1,1 @@\n-a\n+x"), b"x\n"),
    "context keeps its bytes": (b"a \r\nb\nc\r", codex("@@\n a\n-b\n+x\n c"), b"a \r\nx\nc\r"),
    "an untouched last line stays unended": (b"a\nb", codex("@@\n-a\n+x\n b"), b"x\nb"),
    "re-indented": (b"\tif a:\n\t\tb\n", codex("@@\n     if a:\n+        x"), b"\tif a:\n\t\tx\n\t\tb\n"),
    "UTF-16": ("a\r\nb\r\n".encode("utf-16"), codex("@@\n a\n+é"), "a\r\né\r\nb\r\n".encode("utf-16")),
    "in a here-document": (b"a\n", "apply_patch <<'EOF'\n" + codex("-a\n+x") + "EOF", b"x\n"),
    "a patch with CRLF": (b"a\n", codex("-a\n+x").replace("\n", "\r\n"), b"x\n"),
    "line numbers pick among twins": (b"a\na\na\n", unified("@@ -2 +2 @@\n-a\n+x"), b"a\nx\na\n"),
    "wrong numbers": (b"a\nb\nc\n", unified("@@ -7,1 +7,1 @@\n a\n b\n-c\n+x\n+y"), b"a\nb\nx\ny\n"),
    "no numbers": (b"a\nb\n", unified("@@ ... @@\n a\n-b\n+x"), b"a\nx\n"),
    "no context": (b"a\nb\n", unified("@@ -1,0 +2 @@\n+x"), b"a\nx\nb\n"),
    "lines that look like headers": (b"-- a\n", unified("@@ -1 +1 @@\n--- a\n+++ b"), b"++ b\n"),
    "the newline goes": (b"a\n", unified("@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file"), b"a"),
    "the newline comes": (b"a", unified("@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a"), b"a\n"),
    "git shows the BOM": (b"\xef\xbb\xbfa\n", unified("@@ -1 +1 @@\n-\ufeffa\n+\ufeffx"), b"\xef\xbb\xbfx\n"),
    "mailed": (b"a\n", "Subject: x\n---\n f | 2\n\n" + unified("@@ -1 +1 @@\n-a\n+x\n-- \n2.39\n"), b"x\n"),
}  # fmt: skip

REFUSED = {
    "ambiguous": (CLASSES, codex("@@\n-    pass\n+    go"), "2 places in f (lines 3 and 6)"),
    "an ambiguous anchor": (CLASSES, codex("@@ def run(self):\n+    go"), "of chunk 1 matches 2 places"),
    "a missing anchor": (CLASSES, codex("@@ class C\n+    go"), "is not in f"),
    "an anchor that is part of a name": (CLASSES, codex("@@ class A:\n@@ def ru\n+y"), "is not in f"),
    "missing context": (b"alpha = 1\n", codex("@@\n-alpha = 2\n+x"), "The closest text:\n1\talpha = 1"),
    "out of order": (b"a\nb\n", codex("@@\n-b\n+B\n@@\n-a\n+A"), "order of the file"),
    "a chunk sent twice": (b"a\nb\n", codex("@@\n+x\n a\n@@\n+x\n a"), "order of the file"),
    "an uneven shift": (b"a\n    b\n", codex("@@\n a\n-b\n+x"), "are not in f"),
    "twins, and numbers that fit neither": (b"a\nb\na\n", unified("@@ -2 +2 @@\n-a\n+x"), "2 places"),
    "adding past the end": (b"a\n", unified("@@ -9,0 +10 @@\n+x"), "past its end"),
}  # fmt: skip

MALFORMED = {
    "empty": ("", "changes no file"),
    "cut short": ("*** Begin Patch\n*** Add File: f\n+x", "cut short"),
    "unknown header": ("*** Begin Patch\n*** Rename File: f\n*** End Patch", "line 2"),
    "unmarked line": (codex("@@\nx"), "line 4"),
    "unmarked new line": ("*** Begin Patch\n*** Add File: f\nx\n*** End Patch", "`+` before"),
    "nothing to update": (codex("@@"), "no changes"),
    "no names": ("@@ -1 +1 @@\n-a\n+b", "`--- OLD`"),
    "context without its space": (unified("@@ -1,3 +1,3 @@\n-a\n+x\nb\n-c\n+y"), "line 6"),
    "context promised and left out": (unified("@@ -2,1 +2,2 @@\n+x"), "to show where"),
    "a removal from a new file": ("--- /dev/null\n+++ b/f\n@@\n+a\n-b", "the file is new"),
    "binary": ("diff --git a/f b/f\nindex 1..2\nGIT binary patch", "with git"),
    "a link": ("diff --git a/f b/f\nnew file mode 120000\n", "plain file"),
}


@pytest.mark.parametrize("case", APPLIED)
def test_a_chunk_lands_where_it_belongs(case):
    before, patch, after = APPLIED[case]
    assert patched(before, patch) == after


@pytest.mark.parametrize("case", REFUSED)
def test_a_chunk_without_one_place_is_refused(case):
    before, patch, cause = REFUSED[case]
    with pytest.raises(Failed) as refusal:
        patched(before, patch)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("case", MALFORMED)
def test_what_is_no_patch_is_invalid(case):
    patch, cause = MALFORMED[case]
    with pytest.raises(Invalid) as refusal:
        parse_patch(patch)
    assert cause in str(refusal.value)


TEXTS = st.lists(st.sampled_from(["a", "b", "", " a", "-- ", "++ x", "- ", "@@", "\\"]), max_size=14).map(
    "\n".join
)


@settings(max_examples=400)
@given(TEXTS, TEXTS)
def test_a_diff_applies_to_what_it_was_made_from(before, after):
    before, after = before.encode(), after.encode()
    assert before == after or patched(before, unified_diff("f", before, after)) == after


PIECES = [
    *("*** Begin Patch", "*** End Patch", "*** Update File: f", "*** Add File: f", "*** Delete File:"),
    *("*** Move to: g", "*** End of File", "diff --git a/f b/f", "rename from f", "new file mode 100644"),
    *("--- a/f", "+++ b/f", '+++ "b/\\x"', "--- /dev/null", "@@", "@@ a", "@@ -1 +1 @@", "@@ -0,0 +1,9 @@"),
    *(" a", "-a", "-b", "+x", "+", "", " ", "\\ No newline", "\0", "\ud800"),
]


@settings(max_examples=500)
@given(st.sampled_from([str, codex, unified]), st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_patch_is_applied_or_refused_in_words(wrap, lines):
    try:
        for operation in parse_patch(wrap("\n".join(lines))):
            assert apply_chunks(Document(b"a\nkept\nb", "f"), operation.chunks)[0].count(b"kept") == 1
    except (Invalid, Failed) as refusal:
        assert str(refusal).startswith("Not ")
