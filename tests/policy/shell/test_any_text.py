"""The analysis takes any text, and its work grows in step with the text's length."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.policy.shell import analyse, analyse_argv
from handrail.policy.shell.readers import READERS
from handrail.policy.shell.writers import WRITERS

PIECES = [
    *"'\"\\`$(){}[]#;&|<>\n !=*~,-/", "$(", "${", "((", "))", "<<", "<<E", "\nE\n", "[[", "]]", ";;",
    "..", "$'", "if", "then", "fi", "for", "in", "do", "done", "case", "esac", "while", "function",
    "f()", "x", "$x", "x=",
]  # fmt: skip
PROGRAMS = [
    *READERS,
    *WRITERS,
    *[
        "git",
        "find",
        "xargs",
        "env",
        "bash",
        "cd",
        "eval",
        "timeout",
        "uv",
        "export",
        "read",
        "trap",
        ".",
        "[",
        "printf",
    ],
]
ARGUMENTS = [
    "",
    "-",
    "--",
    "-c",
    "-e",
    "-I",
    "-exec",
    "{}",
    ";",
    "run",
    "a=b",
    "log",
    "-C",
    "~",
    "/",
    *PROGRAMS,
]
shell_like = st.lists(st.sampled_from(PIECES + [f" {piece} " for piece in PIECES])).map("".join)


@settings(max_examples=500)
@given(st.one_of(st.text(st.characters(exclude_categories=())), shell_like))
def test_a_command_in_front_of_any_text_is_never_lost(text):
    found = analyse("touch f\n" + text)
    assert not found.read_only
    assert ("touch", "f") in [command.allow_words for command in found.commands]


@settings(max_examples=500)
@given(st.sampled_from(PROGRAMS), st.lists(st.sampled_from(ARGUMENTS), max_size=5))
def test_any_arguments_are_judged(program, arguments):
    assert analyse_argv([program, *arguments]).commands


def calls_made(command):
    count = 0

    def profile(*_):
        nonlocal count
        count += 1

    sys.setprofile(profile)
    try:
        analyse(command)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    "make",
    [
        lambda n: "ls a; " * n,
        lambda n: "cd a && " * n + "ls",
        lambda n: "ls" + " {a,b}" * n,
        lambda n: "$(" * n * 3 + ")" * n * 3,
        lambda n: "cat <<E\n" + "$x `a`\n" * n + "E",
        lambda n: "".join(f"v{i}=a; " for i in range(n)),
        lambda n: "timeout 1 " * n + "ls",
    ],
)
def test_work_is_linear(make):
    assert calls_made(make(1600)) < 5 * calls_made(make(400))


@pytest.mark.parametrize(
    "command",
    [
        "for a in 1 2 3 4 5 6 7 8; do " * 12 + "ls $a" + "; done" * 12,
        "f0() { ls; }; " + "".join(f"f{i + 1}() {{ f{i}; f{i}; f{i}; f{i}; }}; " for i in range(30)),
        "eval " * 5000 + "ls",
        "xargs " * 5000 + "ls",
        "( " * 50_000,
        "$(a) " * 11_000,
        "cat " + "a " * 500_000,
        "cat " + "{a,b,c,d}{a,b,c,d} " * 2000,
    ],
    ids=["loops", "functions", "eval", "xargs", "subshells", "substitutions", "words", "braces"],
)
def test_explosions_are_cut_short_and_the_floor_is_still_found(command):
    found = analyse(command + "\nsudo ls")
    assert found.opaque and [hazard.kind for hazard in found.hazards] == ["privilege"]


def test_padding_does_not_hide_a_removal():
    found = analyse("rm " + " ".join(f"f{number}" for number in range(40_000)) + " -rf /")
    assert found.opaque and any(use.path == "/" and use.recursive for use in found.paths)


def test_a_huge_here_document_is_understood():
    body = "a line of 'text' with $(sudo) in it\n" * 29_000
    found = analyse(f"cat <<'E'\n{body}E")
    assert found.read_only and found.commands[0].stdin_text == body
