"""What rules and grants get to see. Nothing here is run."""

import pytest

from handrail.policy.shell import analyse, analyse_argv


def allow_words(command):
    return [" ".join(found.allow_words) for found in analyse(command).commands]


@pytest.mark.parametrize(
    "command, wanted",
    [
        ("a 1 && b | c; (d) || { e; } &", ["a 1", "b", "c", "d", "e"]),
        ("a 'b c' \"d\"e \\f $'\\x67'", ["a b c de f g"]),
        ("a 2>/dev/null -x", ["a -x"]),
        ("python - <<E\nx\nE", ["python -"]),
        ("a | b | c\nd && e", ["a", "b", "c", "d", "e"]),
        ("timeout -s KILL 60 nice -n 5 env CI=1 command npm test", ["npm test"]),
        ("PATH=. npm test", ["PATH=. npm test"]),
        ("env LD_PRELOAD=x npm test", ["LD_PRELOAD=x npm test"]),
        ("./timeout 5 npm test", ["./timeout 5 npm test"]),
        ("timeout 5 uv run pytest", ["uv run pytest"]),
        ("bash -ec 'a; b'", ["bash -ec a; b", "a", "b"]),
        ("bash <<'E'\na\nE", ["bash", "a"]),
        ("find . -exec a {} \\;", ["find . -exec a {} ;", "a {}"]),
        ("for x in 1 2; do a $x; done", ["a 1", "a 2"]),
    ],
)
def test_words_that_allow_rules_match(command, wanted):
    assert allow_words(command) == wanted


@pytest.mark.parametrize(
    "command",
    [
        "git push", "/usr/bin/git 'pu'sh", "git -C . -c a=b --no-pager push", "env A=1 git push",
        "git {push,}",
        "sudo -u x git push", "uv run --with x git push", "echo $(git push)", "sh -c 'git push'",
        "xargs -n1 git push", "find . -exec git push \\;", "f() { git push; }", "x=push; git $x",
        "watch -n1 'git push'", "flock f -c 'git push'", "trap 'git push' EXIT", "git${IFS}push",
        "/usr/lib/git-core/git-push", "time ! git push", "cat <<E\n$(git push)\nE", "exit; git push",
    ],
)  # fmt: skip
def test_deny_rules_see_every_spelling(command):
    spellings = [spelling for found in analyse(command).commands for spelling in found.spellings]
    assert ("git", "push") in [spelling[:2] for spelling in spellings]


@pytest.mark.parametrize(
    "command",
    [
        "echo 'a", "if a; then b", "a &&", "a | | b", "{ a }", "a )", "$x a", "x=ls; $x", "$(a) b", "l? a",
        "env $x a", "timeout $x a", "env -S 'a b'", "eval a", "a | sh", "a | env bash -s x", "bash <(a)",
        "source <(a)", 'bash -c "$x"', "a | xargs sh -c", "coproc a", "cat <<E\nx", "f() { f; }; f",
        "git -c alias.p=push p", "alias ls=rm", "x='a[$(b)]'; echo $((x))", "ls\0", "echo $[x]",
        "echo $(cat <<E\nx\nE\nsort a; echo -of)",
    ],
)  # fmt: skip
def test_opaque(command):
    assert analyse(command).opaque


@pytest.mark.parametrize(
    "command",
    [
        "bash x.sh", "source .venv/bin/activate", "./x.sh", "make $x", "rm $(cat list)", "sh < x.sh",
        "$HOME/bin/x", "echo a | python3 -", "i=0; while a; do i=$((i + 1)); done", "cat a | xargs rm",
        "git commit -m \"$(cat <<'E'\nIt's (a) `b`\nE\n)\"", "for ((i = 0; i < 3; i++)); do a $i; done",
        "a=(1 $(b))", "cat > f <<E && a\n$x\nE",
    ],
)  # fmt: skip
def test_merely_not_read_only(command):
    found = analyse(command)
    assert not found.opaque and not found.read_only


def test_an_interpreter_comes_with_its_input():
    (found,) = analyse("python3.12 - <<'E'\nprint('$x')\nE").commands
    assert found.runs_code and found.stdin_text == "print('$x')\n"
    assert not analyse("touch a").commands[0].runs_code


def test_computed_words_are_marked():
    (found,) = analyse("a b $c '$d' *.py").commands
    assert [(word.computed, word.glob) for word in found.words[1:]] == [
        (False, False), (True, False), (False, False), (False, True)
    ]  # fmt: skip


def test_argv_is_not_expanded_unless_a_shell_gets_it():
    assert analyse_argv(["echo", "$(touch f)", ">", "f"]).read_only
    assert [use.path for use in analyse_argv(["cat", "~", "*"]).paths] == ["./~", "*"]
    assert analyse_argv(["env", "bash", "-c", "a; sudo b"]).hazards
