"""Our reading of git's config never differs from git's own."""

import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from handrail.protection import gitconfig
from support import need

PIECES = [
    "[core]",
    '[a "b\\"c"]',
    "[a.B]",
    "key",
    "Pager",
    " ",
    "\t",
    "=",
    " = ",
    "\n",
    "\n",
    '"',
    "\\",
    "#",
    ";",
    "x",
]
LINES = st.lists(st.sampled_from([*PIECES, "\\\n", "\\n", "\r\n", "\r", "\nk = "]), max_size=10).map("".join)


def as_git_reads(text):
    done = subprocess.run(["git", "config", "-zlf", "-"], input=text.encode(), capture_output=True)
    pairs = (entry.partition("\n") for entry in done.stdout.decode().split("\0")[:-1])
    return (
        None if done.returncode else [(key, value.split() if has else ["true"]) for key, has, value in pairs]
    )


def listed(settings):
    return [(".".join(part for part in s[:3] if part is not None), s.value.split()) for s in settings]


@given(LINES)
@example('1 ; c\n[core] pager = "a # b" \\\n c\nbare')
def test_what_we_accept_git_reads_the_same(lines):
    need("git")
    text = f"[first]\nkey = {lines}\n"
    try:
        settings = gitconfig.parse(text)
    except ValueError:
        return
    assert as_git_reads(text) == listed(settings) == as_git_reads(gitconfig.render(settings))


@pytest.mark.parametrize("text", ["[core", '[a "b', '[a]\nk = "open', "[a]\nk = \\q", "[a]\n= 1", "[a]\nk\0"])
def test_a_broken_file_is_refused(text):
    with pytest.raises(ValueError):
        gitconfig.parse(text)
