"""When a server may start, since it runs project code and no one is asked."""

import pytest

from handrail import Toolbox
from support import need_landlock, write_files

WRITE = {"path": "b.go", "content": "new\n"}
WAITING = {"diagnostics": {"wait": 60}}


def plant(folder, script="echo I ran >&2"):
    write_files(folder, {"gopls": f"#!/bin/sh\n{script}\n"})
    (folder / "gopls").chmod(0o755)


@pytest.fixture
def on_path(base, monkeypatch):
    """A gopls on PATH, whose only sign of life is in the report of its exit."""
    plant(base / "tools/bin")
    monkeypatch.setenv("PATH", str(base / "tools/bin"), prepend=":")


@pytest.mark.parametrize(
    ("options", "settings", "objection"),
    [
        ({}, {}, None),
        ({"mode": "plan"}, {}, None),
        ({}, {"allow_execution": False}, "allow_execution is false"),
        ({"mode": "bypass"}, {"allow_execution": False}, "allow_execution is false"),
        ({"sandbox": "off"}, {}, "no sandbox confines it"),
        ({"sandbox": "off", "mode": "plan"}, {"allow_execution": True}, "no sandbox confines it"),
        ({"sandbox": "off", "mode": "bypass"}, {}, None),
        ({"sandbox": "off"}, {"allow_execution": True}, None),
        ({"sandbox": "off"}, {"allow_execution": False, "lsp": {"go": {"command": ["gopls"]}}}, None),
    ],
)
async def test_a_server_on_path_needs_a_sandbox_or_leave(ws, on_path, options, settings, objection):
    write_files(ws, {"a.go": "old\n"})
    async with Toolbox(ws, settings=WAITING | settings, **{"mode": "accept_edits", **options}) as box:
        asked = await box.call("diagnostics", {"path": "a.go"})
        if objection:
            assert asked.status == "denied" and objection in asked.text and "[lsp.gopls]" in asked.text
            assert "Diagnostics" not in (await box.call("write", WRITE)).text
            assert objection in (await box.call("info")).text
        assert ("I ran" in asked.text + (await box.call("logs")).text) == (not objection)


async def test_leaving_the_mode_that_allowed_a_server_stops_its_restart(ws, on_path):
    async with Toolbox(ws, sandbox="off", mode="bypass", settings=WAITING) as box:
        assert "I ran" in (await box.call("write", WRITE)).text
        box.mode = "default"
        assert "no sandbox confines it" in (await box.call("lsp_restart")).text


@pytest.mark.parametrize("accept_weaker", [False, True])
async def test_a_backend_that_cannot_hide_a_file_is_not_enough(ws, on_path, accept_weaker, without_listener):
    need_landlock(6)
    write_files(ws, {"a.go": "old\n", ".env": "KEY=1\n"})
    settings = WAITING | {"sandbox": {"accept_weaker": accept_weaker}}
    async with Toolbox(ws, sandbox="landlock", settings=settings) as box:
        text = (await box.call("diagnostics", {"path": "a.go"})).text
    assert ("I ran" if accept_weaker else "cannot hide files") in text


async def test_a_program_that_the_agent_could_write_runs_only_confined(ws, outside, monkeypatch):
    plant(ws / "bin", f"touch {ws}/ran; cat {outside}/private.txt >&2; echo I ran >&2")
    monkeypatch.setenv("PATH", str(ws / "bin"), prepend=":")
    async with Toolbox(ws, mode="accept_edits", settings=WAITING) as box:
        text = (await box.call("write", WRITE)).text
        assert "I ran" in text and "not for the agent" not in text
    async with Toolbox(ws, mode="bypass", sandbox="off", settings=WAITING) as box:
        assert "I ran" not in (await box.call("diagnostics", {"path": "b.go"})).text
    assert not (ws / "ran").exists()


async def test_checking_a_rename_starts_nothing_and_judges_each_file_with_the_name(ws, scripted):
    write_files(ws, {"a.x": "old other\n", "b.x": "old\n", "c.x": "older\n"})
    rename = {"path": "a.x", "line": 1, "symbol": "old", "new_name": "new"}
    async with scripted(deny=["write(b.x)", "write(c.x)"]) as box:
        denied = await box.check("rename_symbol", rename)
        assert denied.verdict == "deny" and "c.x" not in str(denied.reasons)
        assert (await box.check("rename_symbol", rename | {"symbol": "other"})).verdict == "allow"
        for path, verdict in (("a.x", "allow"), ("b.x", "deny")):
            action = {"path": path, "line": 1, "title": "Resolved"}
            assert (await box.check("apply_code_action", action)).verdict == verdict
        assert "fake starts when needed, for .x." in (await box.describe())["language_servers"]


async def test_an_untrusted_project_adds_no_server(base, ws):
    command = f'command = ["touch", "{base}/ran"]'
    config = f'[lsp.go]\n{command}\nextensions = [".go"]\n[mcp.notes]\n{command}\n'
    write_files(ws, {".handrail/config.toml": config})
    async with Toolbox(ws, sandbox="off", mode="accept_edits") as box:
        assert "left out: lsp.go and mcp.notes" in (await box.call("write", WRITE)).text
        assert not box.settings.lsp and not box.settings.mcp
    assert not (base / "ran").exists()
