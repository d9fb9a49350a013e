"""Spawners that serve one command: escalations and overlays."""

import os
import stat

import pytest

from handrail.core.errors import Failed
from support import snapshot, write_files

with_mounts = pytest.mark.parametrize("backend", ["native", "bubblewrap"])
confining = pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock"])


@confining
def test_paths_are_opened_for_one_command(open_box, backend, outside):
    box = open_box(backend)
    read, write = f"cat {outside}/private.txt", f"echo > {outside}/new"
    assert box.run(read, widen={"read": [outside / "private.txt"]}).code == 0
    assert box.run(write, widen={"read": [outside]}).code != 0
    job = box.start(f"{write}; echo $$; exec sleep 600", widen={"write": [outside]})
    pid = job.line()
    attempts = [read, write, f"cat /proc/{pid}/environ", f"cat /proc/{pid}/root{outside}/private.txt"]
    assert [attempt for attempt in attempts if box.run(attempt).code == 0] == []
    job.process.kill()
    assert job.ended() and (outside / "new").exists() and box.sandbox.alive()


@confining
@pytest.mark.parametrize("visible", [True, False])
def test_a_path_that_does_not_exist_is_opened_without_its_folder(open_box, backend, outside, visible):
    box = open_box(backend, readable=[outside] * visible)
    script = f"cd {outside}; echo F > a.txt; mkdir -p x/y; echo D > x/y/b; echo > other; echo > private.txt"
    wanted = [outside / "a.txt", outside / "x/y", outside / "unused.txt"]
    ran = box.run(f"cat {outside}/private.txt; {script}", widen={"write": wanted})
    assert ("not for the agent" in ran.text) == visible
    files = {name: held for name, (_, held) in snapshot(outside).items() if held}
    assert files == {"a.txt": b"F\n", "x/y/b": b"D\n", "private.txt": b"not for the agent\n"}
    assert sorted(os.listdir(outside)) == ["a.txt", "private.txt", "x"]
    assert backend == "landlock" or f"did not keep {outside}/other" in ran.text


@pytest.mark.parametrize(("backend", "visible"), [("native", False), ("bubblewrap", True)])
@pytest.mark.parametrize(
    ("script", "left", "told"),
    [
        ("sed -i s/old/new/ a", {"a": b"new"}, ""),
        ("printf er >> a", {"a": b"older"}, ""),
        ("rm a", {}, ""),
        ("mv a named", {"named": b"old"}, ""),
        ("mv a other", {"a": b"old"}, "did not replace or remove"),
        ("sed -i.bak s/old/new/ a", {"a": b"old"}, "a.bak"),
        ("ln -sf private.txt a", {"a": b"old"}, "did not replace or remove"),
    ],
)
def test_an_opened_file_can_be_replaced_but_is_never_lost(
    open_box, backend, outside, visible, script, left, told
):
    write_files(outside, {"a": "old"})
    box = open_box(backend, readable=[outside] * visible)
    ran = box.run(f"cd {outside}; {script}", widen={"write": [outside / "a", outside / "named"]})
    assert ran.code == 0 and told in ran.text and bool(told) == bool(ran.text)
    files = {name: held for name, (_, held) in snapshot(outside).items()}
    assert files == {**left, "private.txt": b"not for the agent\n"}


@with_mounts
@pytest.mark.parametrize("kind", ["hidden", "read_only"])
@pytest.mark.parametrize("masked", ["a", "a/b"])
def test_a_new_path_is_opened_in_a_masked_folder(open_box, backend, ws, kind, masked):
    write_files(ws, {"a/b/old": "O", "a/b/open": "", "a/b/sub/x": "X"})
    box = open_box(backend, masks={"pinned": [ws / "a", ws / "a/b/sub"], kind: [ws / masked]})
    script = "cd a/b; cat old; for name in new open old other sub/x; do echo N > $name; done"
    ran = box.run(script, widen={"write": [ws / "a/b/new", ws / "a/b/open"]})
    assert ran.text.startswith("O") == (kind == "read_only")
    files = {name: held for name, (_, held) in snapshot(ws / "a/b").items() if held}
    assert files == {"new": b"N\n", "open": b"N\n", "old": b"O", "sub/x": b"X"}


@with_mounts
def test_masks_are_lifted_from_just_the_opened_paths(open_box, backend, ws):
    write_files(ws, {".env": "1", "b/.env": "2", "keys/a": "3", "keys/b": "4", "conf/a": "", "conf/b": ""})
    box = open_box(
        backend, masks={"hidden": [ws / ".env", ws / "b/.env", ws / "keys"], "read_only": [ws / "conf"]}
    )
    widen = {"read": [ws / ".env", ws / "keys/a", ws / "b"], "write": [ws / "conf/a"]}
    assert box.run("cat .env b/.env keys/a keys/b 2>/dev/null", widen=widen).text == "13"
    written = [
        name
        for name in (".env", "keys/a", "conf/a", "conf/b")
        if not box.run(f"echo > {name}", widen=widen).code
    ]
    assert written == ["conf/a"]


@confining
def test_no_escalation_uncovers_the_state(open_box, backend, base, outside):
    write_files(base, {"deep/own/grants": "G"})
    state, config = base / "deep/own", base / "deep/config"
    box = open_box(backend, state=state, own=[state, config])
    attempts = [
        f"cat {state}/grants",
        f"echo > {state}/grants",
        f"mkdir -p {config} && echo > {config}/config.toml",
    ]
    attempts += [f"mv {base}/deep {base}/moved"]
    for widen in ({"write_all": True}, {"write": [base]}, {"write": [state, state / "grants", config]}):
        assert box.run(" || ".join(f"({attempt})" for attempt in attempts), widen=widen).code != 0, widen
    assert box.run(f"echo > {outside}/new && echo > ~/cache", widen={"write_all": True}).code == 0


@with_mounts
def test_write_all_keeps_the_masks_and_the_private_tmp(open_box, backend, ws, outside):
    write_files(ws, {".git/config": "C"})
    masks = {
        "hidden": [outside / "private.txt"],
        "read_only": [ws / ".git/config"],
        "pinned": [ws / ".git", ws],
    }
    box = open_box(backend, masks=masks)
    attempts = [f"cat {outside}/private.txt", "echo > .git/config", "mv .git x", f"mv {ws} {ws}-moved"]
    assert box.run(" || ".join(attempts), widen={"write_all": True}).code != 0
    assert box.run("echo > /tmp/mine", widen={"write_all": True}).code == 0 and (box.tmp / "mine").exists()


@with_mounts
@pytest.mark.parametrize("state", ["own", "ws/.state"])
def test_an_overlay_takes_the_changes(open_box, backend, base, ws, outside, state):
    write_files(ws, {"a": "old", "gone": "", ".env": "S", ".git/config": "C"})
    masks = {"hidden": [ws / ".env"], "read_only": [ws / ".git/config"], "pinned": [ws / ".git"]}
    box = open_box(backend, writable=[outside], masks=masks, state=base / state)
    if not box.sandbox.backend.overlays:
        pytest.skip("this bwrap is older than 0.11")
    (overlay := base / state / "scratch/pre,vi:ew").mkdir()
    script = "sed -i s/old/new/ a && rm gone && echo > .git/index && echo >> ~/cache && cat a;"
    script += f"cat .env || echo > .git/config || echo > {outside}/x"
    (cache := base / state / "home/cache").write_text("as it was")
    ran = box.run(script, overlay=str(overlay))
    assert ran.code != 0 and ran.text.startswith("newcat: .env: Permission denied")
    assert (ws / "a").read_text() == "old" and (ws / "gone").exists() and not (ws / ".git/index").exists()
    assert (overlay / "upper/a").read_text() == "new" and stat.S_ISCHR(
        (overlay / "upper/gone").lstat().st_mode
    )
    assert cache.read_text() == "as it was"
    assert sorted(os.listdir(overlay / "upper")) == [".git", "a", "gone"]


@pytest.mark.parametrize("backend", ["landlock", "off"])
def test_without_overlays_nothing_runs(open_box, backend, ws, outside):
    with pytest.raises(Failed, match="nothing was run"):
        open_box(backend).run("echo > a", overlay=str(outside))
    assert not (ws / "a").exists()


@with_mounts
def test_what_is_dropped_from_a_new_folder_above_an_opened_path_is_named(open_box, backend, outside):
    script = f"cd {outside}; mkdir -p x/y; echo A > x/y/a; echo B > x/y/b; echo C > x/c"
    ran = open_box(backend).run(script, widen={"write": [outside / "x/y/a"]})
    assert ran.code == 0 and f"did not keep {outside}/x/c and {outside}/x/y/b" in ran.text
    assert [name for name, (_, held) in snapshot(outside / "x").items() if held] == ["y/a"]


def test_nothing_is_left_of_a_placeholder_that_was_not_used(open_box, outside):
    wanted = [outside / "x/y/a.txt", outside / "x/b.txt", outside / "z/used.txt"]
    assert open_box("landlock").run(f"echo > {wanted[2]}", widen={"write": wanted}).code == 0
    assert sorted(snapshot(outside)) == ["private.txt", "z", "z/used.txt"]
