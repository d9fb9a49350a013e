"""What a release has stored opens whole in this one. The files under stored/ never change.

Each numbered folder holds a project, its config and its state, as Handrail left them in /srv. The number
is that of the history's schema; all other formats are at version 1.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support import HANDRAIL, need, unavailable

VERSIONS = sorted(Path(__file__).with_name("stored").iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda folder: f"format {folder.name}")
def handrail(request, base):
    """Runs the command on a copy of the stored files, which a mount namespace puts back in their place."""
    need("unshare", "mount")
    copy = shutil.copytree(request.param, base / "srv")
    for file in (copy / "project").glob("[!.]*"):
        file.chmod(0o644)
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
