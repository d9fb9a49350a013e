"""`decide` depends on its three arguments alone, and `needs` names what it lacks."""

import ast
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import handrail.policy
from handrail.core.effects import Connect, Escalate, External, JobInput, Restore, Spawn, Undeclared
from handrail.policy.decide import decide
from handrail.policy.facts import Fact, Facts
from support import write_files

MAY_IMPORT = {
    "abc", "collections.abc", "contextlib", "copy", "dataclasses", "enum", "fnmatch", "functools",
    "ipaddress", "itertools", "json", "posixpath", "re", "tree_sitter", "tree_sitter_bash", "typing",
    *(f"handrail.core.{name}" for name in (
        "addresses", "decision", "effects", "errors", "kept", "os_names", "paths", "places", "ports.sandbox",
        "settings", "tool", "wildcards", "wording",
    )),
}  # fmt: skip
LOOKS_AT_DISK = ("stat", "lstat", "readlink", "scandir", "listdir", "access", "getcwd")
COMMANDS = [
    "make", "cat .env", "cat kept/.env", "cat link", "cat loop", "cat /tmp/a", "grep -r x .", "grep -R x src",
    "rm -r .", "rm -r src", "rm src/*.py", "cat ../outside/*", "rg x *.py", "echo 1 > ~/a", "cat $x",
    "cat ../docs/a", "cd src && touch ../.git/config", "$x", "sudo ls", "source .env", "git show HEAD:a.py",
]  # fmt: skip

_watching = []


def _note_event(event, arguments):
    if _watching and (event == "open" or event.startswith(("os.", "subprocess.", "socket.", "glob."))):
        _watching[0].append(event)
        raise PermissionError(event)


sys.addaudithook(_note_event)


@contextmanager
def no_input_or_output():
    """Gives the attempts, since `decide` would turn their errors into a denial."""
    attempts = []
    with pytest.MonkeyPatch.context() as patch:
        for name in LOOKS_AT_DISK:
            patch.setattr(os, name, lambda *_, name=name, **__: _note_event(f"os.{name}", ()))
        _watching.append(attempts)
        try:
            yield attempts
        finally:
            _watching.clear()


@pytest.fixture
def passes(monkeypatch):
    """What the collector gives to `decide`, each time."""
    given = []
    monkeypatch.setattr("handrail.protection.facts.decide", lambda *case: given.append(case) or decide(*case))
    return given


@pytest.fixture
def cases(passes, bench, base, ws, outside):
    """Calls under many policies, each with its facts."""
    write_files(ws, dict.fromkeys(["a.py", "src/b.py", ".env", "kept/.env", "key.pem", ".git/config"], ""))
    for link, aim in (("link", outside / "private.txt"), ("src/out", outside), ("loop", "loop")):
        (ws / link).symlink_to(aim)
    rules = {"allow": [f"read({base}/docs/**)"], "deny": ["read(*.pem)", "write(src/b.py)"]}
    found = []
    for backend in ("native", "landlock", "off"):
        for mode in ("plan", "default", "accept_edits", "bypass"):
            judge = bench(mode, backend, committed=["kept/.env"], **rules)
            effects = [
                *map(judge.executing, COMMANDS),
                *map(judge.reading, ("a.py", ".env", "kept/.env", "link", "key.pem")),
                *map(judge.writing, ("a.py", "new", ".git/config", "link")),
                Connect("example.com", 443), External("notes", "add"), Spawn("worker", False),
                Escalate(read=(f"{base}/docs",), write=(str(outside),)), Undeclared("x"), Restore(True),
                JobInput("j1"),
            ]  # fmt: skip
            for effect in effects:
                judge.decide(effect)
                found.append(passes[-1])
    return found


def test_the_policy_imports_nothing_that_could_reach_the_machine():
    for file in Path(handrail.policy.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            modules, of_paths = [], []
            if isinstance(node, ast.Import):
                modules = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                modules = [node.module]
                of_paths = [alias.name for alias in node.names if node.module == "posixpath"]
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "posixpath":
                of_paths = [node.attr]
            assert all(name in MAY_IMPORT or name.startswith("handrail.policy") for name in modules), file
            assert set(of_paths) <= {"join", "normpath"}, file
            assert getattr(node, "id", "") not in ("open", "print", "input", "__import__"), file


def test_the_decisions_are_the_same_when_the_files_are_gone_and_every_system_call_fails(cases, ws):
    decisions = [decide(*case).decision for case in cases]
    assert {decision.verdict for decision in decisions} == {"allow", "ask", "deny"}
    assert not any("could not be judged" in decision.reasons[0] for decision in decisions)
    assert {kind for *_, facts in cases for kind, _ in facts.answers} == set(Fact) - {Fact.OUTER_PATH}
    shutil.rmtree(ws)
    with no_input_or_output() as attempts:
        again, wanted = zip(*[decide(*case) for case in cases], strict=True)
    assert list(again) == decisions and not attempts and not any(wanted)


def test_the_guard_notices_a_look_at_the_disk(ws):
    with no_input_or_output() as attempts:
        os.path.exists(ws)
        with pytest.raises(PermissionError):
            (ws / "a").write_text("")
    assert attempts == ["os.stat", "open"]


def test_a_missing_fact_denies_and_is_named_as_needed(cases):
    denied = 0
    for policy, query, facts in cases:
        for need in facts.answers:
            fewer = Facts({other: answer for other, answer in facts.answers.items() if other != need})
            decision, needs = decide(policy, query, fewer)
            if need in needs:
                assert decision.verdict == "deny" and "a fact is missing" in decision.reasons[0]
                denied += 1
            else:  # It was wanted only under an assumption that did not hold.
                assert decision == decide(policy, query, facts).decision
    assert denied > len(cases)


@pytest.mark.parametrize("backend", ["native", "off"])
@pytest.mark.parametrize("command", ["cat {}", "rm -r {}", "rm many/*", "grep -R x many"])
def test_the_number_of_passes_does_not_grow_with_the_paths(bench, ws, passes, backend, command):
    (ws / "many").mkdir()
    for number in range(300):
        write_files(ws, {f"files/{number}": ""})
        (ws / f"many/{number}").symlink_to(f"../files/{number}")
    paths = " ".join(f"many/{number}" for number in range(300))
    assert bench("accept_edits", backend).run(command.format(paths)).verdict != "deny"
    assert 0 < len(passes) <= 7
