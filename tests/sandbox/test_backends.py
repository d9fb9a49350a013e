"""Choosing a backend, and holding what the docs and `doctor` say against the real ones."""

import json
import os
import subprocess
import sys

import pytest

from handrail.core.errors import SandboxError
from handrail.sandbox import remedies, wsl
from handrail.sandbox.backends.bubblewrap import find_bwrap
from handrail.sandbox.selftest import run_self_tests
from handrail.sandbox.start import candidates, start_sandbox
from support import HANDRAIL, PROJECT_ROOT, give_away, need_backend, run_cli, write_files

NO_USER_NAMESPACES = [
    "bwrap",
    "--dev-bind",
    "/",
    "/",
    "--unshare-user",
    "--disable-userns",
    "--cap-drop",
    "ALL",
]


def documented(backend):
    section = (
        (PROJECT_ROOT / "docs/sandbox.md").read_text().partition("| Guarantee |")[2].partition("\n\n")[0]
    )
    head, _, *rows = [
        [cell.strip(" `") for cell in line.strip("|").split("|")] for line in section.splitlines()
    ]
    return {claim: cells[head.index(backend)] for claim, *cells in rows}


def assert_as_documented(backend, results):
    table = documented(backend)
    assert list(results) == list(table)
    # A cell with a footnote depends on the machine.
    found = {claim: "yes" if holds else "no" for claim, holds in results.items()}
    firm = [claim for claim, cell in table.items() if cell in ("yes", "no")]
    assert {claim: found[claim] for claim in firm} == {claim: table[claim] for claim in firm}


@pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock", "off"])
def test_the_table_in_the_docs_is_true(open_box, backend):
    facts = open_box(backend).sandbox.backend
    results = run_self_tests(backend)
    assert_as_documented(backend, results)
    gaps = " ".join(facts.unenforced)
    assert results["Previews run on an overlay"] == facts.overlays
    assert results["Commands reach their own servers"] == ("by port" not in gaps and "no network" not in gaps)
    assert results["The host's processes cannot be signalled"] == (
        facts.confines and "signal your" not in gaps
    )
    assert results["New Unix sockets are closed to running jobs"] == (
        facts.confines and "as they are found" not in gaps
    )
    assert all(results.values()) or facts.unenforced


def test_a_backend_that_fails_its_self_test_is_an_error(spec_for, monkeypatch):
    need_backend("landlock")
    monkeypatch.setattr("handrail.sandbox.backends.landlock.Landlock.rules", lambda *_: None)
    with pytest.raises(SandboxError, match=r"(?s)landlock: the self-test read .*handrail doctor"):
        start_sandbox("landlock", spec_for())


@pytest.mark.parametrize(
    ("platform", "name", "message"),
    [("win32", "auto", "WSL2"), ("darwin", "native", "seatbelt, off"), ("freebsd14", "auto", "from: off")],
)
def test_a_platform_without_that_backend_says_what_to_do(monkeypatch, platform, name, message):
    with monkeypatch.context() as patch, pytest.raises(SandboxError, match=message):
        patch.setattr(sys, "platform", platform)
        candidates(name)


def test_bwrap_is_never_taken_from_a_writable_folder(spec_for, ws, monkeypatch):
    write_files(ws, {"bwrap": "#!/bin/sh\n"})
    (ws / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(ws), prepend=os.pathsep)
    with pytest.raises(SandboxError, match="commands can write"):
        find_bwrap(spec_for(writable=["/usr/bin", *os.get_exec_path()]))


def test_under_wsl_the_interop_and_the_drives_are_closed(open_box, spec_for, base, outside, monkeypatch):
    table = "C:\\134 /mnt/c 9p rw,aname=drvfs;path=C:\\ 0 0\nD: /mnt/my\\040disk drvfs rw 0 0\n"
    table += "/dev/sdc / ext4 rw 0 0\n"
    assert wsl.drives_in(table) == ["/mnt/c", "/mnt/my disk"]
    spec = wsl.without_windows(
        spec_for(readable=["/mnt/c/Windows", "/mnt/c/data"]), ["/mnt/c"], "/mnt/c/Windows/System32"
    )
    assert spec.readable[-1] == "/mnt/c/data" and "/mnt/c/Windows" not in spec.readable

    write_files(base, {"interop/init": ""})
    monkeypatch.setattr(wsl, "is_wsl", lambda: True)
    monkeypatch.setattr(wsl, "INTEROP", (f"{base}/interop",))
    monkeypatch.setattr(wsl, "drives_in", lambda table: [str(outside)])
    ran = open_box().run(f"cat {base}/interop/init {outside}/private.txt", widen={"write_all": True})
    assert ran.text.count("Permission denied") == 2


def test_doctor_reports_what_is_in_force(open_box, ws):
    open_box()
    report = json.loads(run_cli("doctor", "--json", cwd=ws).stdout)
    assert report["backend"] == "native" and report["error"] is None
    assert_as_documented("native", report["self_tests"])
    text = run_cli("doctor", "--sandbox", "off", cwd=ws).stdout
    assert "no   Files outside cannot be written" in text and "The sandbox is off" in text


def test_without_user_namespaces_auto_falls_back_and_native_is_an_error(ws):
    need_backend("landlock")
    need_backend("bubblewrap")

    def doctor(*flags):
        command = [*NO_USER_NAMESPACES, HANDRAIL, "doctor", "--json", *flags]
        done = subprocess.run(command, cwd=ws, capture_output=True, text=True)
        return done.returncode, json.loads(done.stdout)

    code, report = doctor()
    assert (code, report["backend"]) == (0, "landlock") and report["unenforced"]
    assert any("user namespaces" in warning for warning in report["warnings"])
    code, report = doctor("--sandbox", "native")
    assert (code, report["backend"]) == (1, None) and "user namespace" in report["error"]


def test_remedies_name_the_switch_and_a_writable_installation(base):
    write_files(
        base, {"kernel/apparmor_restrict_unprivileged_userns": "1\n", "user/max_user_namespaces": "9\n"}
    )
    [advice] = remedies.for_native(base)
    assert "AppArmor" in advice
    assert remedies.for_installation([str(base)]) == remedies.for_workspace(str(base)) == []
    assert sys.prefix in remedies.for_installation([sys.prefix])[0]


def test_root_is_warned_of_another_users_workspace(ws):
    give_away(ws)
    assert "another user's" in remedies.for_workspace(str(ws))[0]
