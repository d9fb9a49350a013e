import subprocess

from hypothesis import given
from hypothesis import strategies as st

from handrail.core.diff import differences, unified_diff
from support import need

LINES = st.lists(st.sampled_from("abcdefgh"), max_size=30)


def test_a_change_has_three_lines_of_context():
    before = "".join(f"{n}\n" for n in range(1, 10)).encode()
    expected = "--- a/f\n+++ b/f\n@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n"
    assert unified_diff("f", before, before.replace(b"5", b"five")) == expected


def test_creating_deleting_and_no_change():
    assert unified_diff("f", None, b"x\n") == "--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+x\n"
    assert unified_diff("f", b"x\n", None) == "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
    assert unified_diff("f", b"x", b"x") == ""


def test_binary_and_encodings_are_named():
    assert unified_diff("f", b"\0\1", b"x").startswith("Binary files a/f and b/f differ")
    assert "+é" in unified_diff("f", "e\n".encode("utf-16"), "é\n".encode("utf-16"))
    assert "Only the encoding differs" in unified_diff("f", b"e\n", "e\n".encode("utf-16"))


def test_a_change_deep_in_a_large_file_has_its_line_number():
    half = b"the same line\n" * 700_000
    assert "@@ -699998,7 +699998,7 @@" in unified_diff("f", half + b"x\n" + half, half + b"y\n" + half)


def test_a_large_diff_is_cut_short_and_says_so():
    diff = unified_diff("f", b"a\nb\n" * 50_000, b"b\nb\na\n" * 50_000, most=1000)
    assert len(diff) < 1200
    assert "cut short" in diff


@given(LINES, LINES)
def test_differences_turn_the_old_lines_into_the_new(old, new):
    result = list(old)
    for old_start, old_end, new_start, new_end in reversed(differences(old, new)):
        result[old_start:old_end] = new[new_start:new_end]
    assert result == new


def test_git_can_apply_a_diff(ws):
    need("git")
    before = "\n".join(map(str, range(60))).encode()
    after = b"first\n" + before.replace(b"\n20\n", b"\n").replace(b"40", b"forty") + b"\n"
    (ws / "f").write_bytes(before)
    subprocess.run(["git", "apply"], input=unified_diff("f", before, after).encode(), cwd=ws, check=True)
    assert (ws / "f").read_bytes() == after
