import os
import tempfile
from pathlib import Path

import pytest

from handrail import ConfigError, Toolbox
from handrail.testing import ScriptedModel
from support import Answers, bash, commit_all, give_away, need_backend, run_cli, write_files


async def test_two_toolboxes_keep_all_their_state_apart(base, ws):
    other = base / "other"
    write_files(other, {"b.txt": "b"})
    commit_all(ws)
    options = {"approver": Answers("always"), "model": ScriptedModel("Done.")}
    async with (
        Toolbox(ws, state_dir=base / "a", **options) as first,
        Toolbox(other, state_dir=base / "b", mode="accept_edits") as second,
    ):
        assert (await first.call("write", {"path": "first.txt", "content": "1"})).ok
        assert (await bash(first, "git status; echo kept > ~/note")).ok
        assert (await bash(second, "touch second.txt")).ok
        await first.loop().run("Hello.")
    assert not (base / "state").exists()
    kept = {path.name for path in (base / "a").rglob("*")}
    assert kept >= {"grants.db", "audit.db", "history.db", "threads", "note", "repositories"}
    assert (base / "a").stat().st_mode & 0o777 == 0o700

    def handrail(*arguments):
        return run_cli(*arguments, "--state-dir", base / "b", cwd=other).stdout

    assert "second.txt" in handrail("history") and "second.txt" in handrail("audit")
    assert str(other) in handrail("clean") and str(ws) not in handrail("clean")
    handrail("undo")
    assert not (other / "second.txt").exists() and not (base / "state").exists()


def test_trust_is_that_of_the_state_folder(base, ws):
    write_files(ws, {".handrail/config.toml": 'mode = "bypass"'})
    [notice] = Toolbox(ws, state_dir=base / "a").config_notices
    assert f"handrail trust --state-dir {base}/a" in notice
    run_cli("trust", "--yes", "--state-dir", base / "a", cwd=ws)
    modes = [Toolbox(ws, state_dir=each).settings.mode for each in (base / "a", base / "b", None)]
    assert modes == ["bypass", "default", "default"]


@pytest.mark.parametrize("backend", ["native", "landlock"])
@pytest.mark.parametrize("place", ["workspace", "tmp", "long"])
async def test_no_state_is_in_reach(base, ws, backend, place):
    need_backend(backend)
    with tempfile.TemporaryDirectory(dir="/tmp") as tmp:
        parent = {"workspace": ws / "tenants", "tmp": Path(tmp), "long": base / ("long" * 40)}[place]
        folders = (parent / "own", parent / "neighbour", base / "state/handrail")
        for folder in folders:
            Toolbox(ws, state_dir=folder)
            write_files(folder, {"kept": "PRIVATE"})
        rules = [f"write({parent}/**)", f"write({base}/state/**)"]
        # In a script, the paths are for the sandbox alone to refuse.
        script = "".join(f"cat {each}/kept; echo x > {each}/kept; mv {each} {each}2\n" for each in folders)
        write_files(ws, {"try.sh": f"{script}echo ran > ~/note; cat ~/note"})
        async with Toolbox(ws, state_dir=folders[0], mode="bypass", sandbox=backend, allow=rules) as box:
            done = await bash(box, "sh try.sh")
            assert "ran" in done.text and "PRIVATE" not in done.text and not done.data.get("changed")
            assert "PRIVATE" not in (await box.call("grep", {"pattern": "PRIV.TE"})).text
            for path in (f"{folder}/kept" for folder in folders):
                assert (await box.call("read", {"path": path})).status == "denied"
                assert (await box.call("write", {"path": f"{path}2", "content": ""})).status == "denied"
        assert [(folder / "kept").read_text() for folder in folders] == ["PRIVATE"] * 3


async def test_a_marked_parent_closes_the_tenants_that_come_later(base, ws):
    write_files(base, {"tenants/handrail-state": ""})
    async with Toolbox(ws, state_dir=base / "tenants/a", mode="bypass", allow=[f"read({base}/**)"]) as box:
        write_files(base, {"tenants/b/kept": "PRIVATE", "ws/try.sh": "cat ../tenants/b/kept; echo ran"})
        assert (await box.call("read", {"path": f"{base}/tenants/b/kept"})).status == "denied"
        text = (await bash(box, "sh try.sh")).text
        assert "ran" in text and "PRIVATE" not in text


async def test_a_command_cannot_make_the_usual_folder(base, ws, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(ws / "usual"))
    write_files(ws, {"try.sh": "mkdir -p usual/handrail; touch usual/handrail/trust.db"})
    async with Toolbox(ws, state_dir=base / "a", mode="bypass") as box:
        await bash(box, "sh try.sh")
    assert os.listdir(ws / "usual/handrail") == []


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("", "is not a path"),
        ("a\0b", "is not a path"),
        (7, "is not a path"),
        ("ws", "holds the workspace"),
        (".", "holds the workspace"),
        ("outside", "holds other files"),
        ("outside/private.txt", "cannot be used"),
        ("config", "holds Handrail's config"),
        ("ws/link/a", "through a link in the workspace"),
        ("indirect", "through a link in the workspace"),
    ],
)
def test_a_bad_path_is_an_error(base, ws, outside, monkeypatch, path, cause):
    monkeypatch.chdir(base)
    (ws / "link").symlink_to(outside)
    (base / "indirect").symlink_to("ws/link/a")
    with pytest.raises(ConfigError, match=cause):
        Toolbox(ws, state_dir=path)
    assert os.listdir(outside) == ["private.txt"]


def test_another_users_folder_is_an_error(base, ws):
    (base / "theirs").mkdir()
    give_away(base / "theirs")
    with pytest.raises(ConfigError, match="another user"):
        Toolbox(ws, state_dir=base / "theirs")


def test_the_command_line_makes_no_state_folder(base, ws):
    done = run_cli("history", "--state-dir", base / "slip", cwd=ws)
    assert done.returncode and "holds no state" in done.stderr and not (base / "slip").exists()
