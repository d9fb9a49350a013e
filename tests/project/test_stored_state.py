"""What a release has stored opens whole in this one. The files under stored/ never change.

Each folder holds a project, its config and its state, as Handrail left them in /srv. The number
is that of the history's schema; all other formats are at version 1. `N-steps` has steps of every kind.
`3-moves` has a moved folder, a job's step, and the log of a command that was cut short.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support import HANDRAIL, need, snapshot, unavailable

STORED = Path(__file__).with_name("stored")
VERSIONS = sorted(folder for folder in STORED.iterdir() if folder.name.isdigit())
with_every_kind_of_step = pytest.mark.parametrize(
    "handrail", sorted(STORED.glob("*-steps")), ids=lambda folder: folder.name, indirect=True
)


@pytest.fixture(params=VERSIONS, ids=lambda folder: f"format {folder.name}")
def handrail(request, base):
    """Runs the command on a copy of the stored files, which a mount namespace puts back in their place."""
    need("unshare", "mount")
    copy = shutil.copytree(request.param, base / "srv")
    for path in (copy / "project").rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    folders = "XDG_CONFIG_HOME=/srv/config XDG_STATE_HOME=/srv/state"
    apart = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    apart += [f'mount --bind "$0" /srv && cd /srv/project && {folders} "$@"', copy]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        unavailable("user namespaces, and a folder /srv")

    def run(command, *arguments):
        done = subprocess.run(
            [*apart, HANDRAIL, command, "--sandbox", "off", *arguments], capture_output=True, text=True
        )
        assert done.stdout, done.stderr
        return done.stdout

    return run


def test_config_trust_and_grants_still_decide(handrail):
    wanted = {"cat vault/key": "deny", "make all": "allow", "touch stamp": "allow", "npm publish": "deny"}
    assert {
        command: json.loads(handrail("check", "--json", command))["verdict"] for command in wanted
    } == wanted


def test_the_audit_log_reads_verifies_and_grows(handrail):
    calls = [json.loads(line) for line in handrail("audit", "--json").splitlines()]
    assert [call["status"] for call in calls] == ["ok", "ok", "denied", "ok", "ok"]
    handrail("exec", "--", "echo", "more")
    assert json.loads(handrail("audit", "--verify", "--json"))["entries"] == 12


def test_the_history_can_be_redone_and_undone(base, handrail):
    project = base / "srv/project"
    handrail("redo")
    assert (project / "notes.txt").read_text() == "one\ntwo\n"
    assert (project / "large.txt").read_text() == "y\n" * 135_000
    for _ in range(3):
        handrail("undo")
    assert [entry.name for entry in project.iterdir()] == [".handrail"]


@with_every_kind_of_step
def test_steps_of_every_kind_are_listed_and_shown(handrail):
    removed = ["large.txt", "left", "link", "notes.txt", "right"]
    steps = json.loads(handrail("history", "--json"))[::-1]
    assert [(step["id"], step["kind"], step["undone"], step["changed"]) for step in steps] == [
        (1, "call", False, ["notes.txt"]),
        (2, "call", False, ["lib/inner/a.txt", "src/inner/a.txt"]),
        (3, "call", False, ["left", "link", "right"]),
        (4, "call", False, ["notes.txt"]),
        (5, "call", False, ["large.txt"]),
        (6, "job", False, ["job.txt"]),
        (7, "overlap", False, ["seen.txt"]),
        (8, "call", False, ["beside.txt"]),
        (9, "interrupted", False, ["late.txt"]),
        (10, "call", False, removed),
        (11, "undo", True, removed),
        (12, "redo", False, removed),
        (13, "call", True, ["dropped.txt"]),
        (14, "undo", False, ["dropped.txt"]),
    ]
    assert " one\n+two\n" in handrail("history", "1")
    diffs = handrail("history", "--diff")
    assert all(f"\n+{line}\n" in diffs for line in ("job", "seen", "late", "both"))
    assert json.loads(handrail("doctor", "--json"))["databases"] == []


@with_every_kind_of_step
def test_steps_of_every_kind_are_undone_by_number(base, handrail):
    def file(content, mode="-rw-r--r--"):
        return mode, content

    def folders(top):
        folder = ("drwxr-xr-x", None)
        return {top: folder, f"{top}/inner": folder, f"{top}/inner/a.txt": file(b"a\n")}

    linked = {"left": file(b"both\n"), "right": file(b"both\n"), "link": ("lrwxrwxrwx", "notes.txt")}
    changes = {
        14: {"dropped.txt": file(b"dropped\n")},
        13: {"dropped.txt": None},
        12: {**linked, "large.txt": file(b"y\n" * 135_000), "notes.txt": file(b"one\ntwo\n", "-rwxr-x---")},
        9: {"late.txt": None},
        8: {"beside.txt": None},
        7: {"seen.txt": None},
        6: {"job.txt": None},
        5: {"large.txt": None},
        4: {"notes.txt": file(b"one\ntwo\n")},
        3: dict.fromkeys(linked),
        2: dict.fromkeys(folders("lib")) | folders("src"),
        1: {"notes.txt": file(b"one\n")},
    }
    project = base / "srv/project"
    tree = snapshot(project)
    for step, change in changes.items():
        handrail("undo", str(step))
        tree = {name: entry for name, entry in (tree | change).items() if entry}
        assert snapshot(project) == tree, step
        assert "left" not in tree or (project / "left").samefile(project / "right")
    assert tree == {"notes.txt": file(b"one\n"), **folders("src")}


@pytest.mark.parametrize("handrail", [STORED / "3-moves"], ids=["3-moves"], indirect=True)
def test_a_moved_folder_a_job_and_a_commands_log_are_listed_and_undone(base, handrail):
    steps = json.loads(handrail("history", "--json"))[::-1]
    assert [(step["kind"], step["undone"], step["changed"]) for step in steps] == [
        ("call", False, ["lib", "lib/inner/a.txt", "src"]),
        ("job", False, ["job.txt"]),
        ("call", False, ["large.txt", "left", "right"]),
        ("call", True, ["dropped.txt"]),
        ("undo", False, ["dropped.txt"]),
        ("interrupted", False, ["notes.txt"]),
    ]
    assert json.loads(handrail("doctor", "--json"))["databases"] == []
    for _ in range(4):
        handrail("undo")
    project = base / "srv/project"
    assert {name: held for name, (_, held) in snapshot(project).items() if held} == {
        "src/inner/a.txt": b"a\n",
        "notes.txt": b"one\n",
        "large.txt": b"y\n" * 135_000,
        "left": b"both\n",
        "right": b"both\n",
    }
    assert (project / "left").samefile(project / "right")
