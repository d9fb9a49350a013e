import os
import re
import subprocess

import pytest

from handrail import Toolbox
from support import bash, need_backend, processes_with, run_cli, snapshot, write_files

FILES = {"a.txt": "old\n", "b.txt": "b\n", "d/one": "1\n", "d/deep/two": "2\n", "d/deep/three": "3\n"}
SCRIPTS = {
    "edit, add and delete": "sed -i s/old/new/ a.txt; rm b.txt; mkdir -p n/empty; echo n > n/new",
    "folder removed": "rm -r d",
    "folder made again": "rm -r d; mkdir -p d/deep; echo again > d/deep/two",
    "folder moved": "mv d e",
    "kinds swapped": "rm -r a.txt d; mkdir a.txt; echo x > a.txt/in; echo x > d",
    "links": "ln -sfn b.txt link; ln -s /nowhere dangling; rm a.txt; ln -s d a.txt",
    "link to a folder replaced": "rm link; mkdir link; echo x > link/one",
    "modes": "chmod 755 a.txt; echo x > secret; chmod 600 secret",
    "modes of folders": "chmod 750 d/deep; mkdir -m 700 keys; mkdir ro; echo x > ro/in; chmod 555 ro",
    "large and binary": "head -c 5000000 /dev/zero > a.txt; printf '\\0\\1' > b.txt",
}


@pytest.fixture(autouse=True)
def overlays():
    need_backend()


def fill(folder):
    write_files(folder, FILES)
    (folder / "link").symlink_to("d")


@pytest.mark.parametrize("case", SCRIPTS)
async def test_applying_a_preview_equals_running_the_command_and_can_be_undone(base, ws, case):
    fill(ws)
    fill(base / "twin")
    before = snapshot(ws)
    subprocess.run(["bash", "-c", SCRIPTS[case]], cwd=base / "twin", check=True)
    done = run_cli("exec", "--preview", "--yes", "-c", SCRIPTS[case], cwd=ws)
    assert done.returncode == 0 and snapshot(ws) == snapshot(base / "twin"), done.stderr
    async with Toolbox(ws) as box:
        assert (await box.undo()).ok and snapshot(ws) == before


@pytest.mark.parametrize(
    "script",
    [
        "mkdir q; echo a > q/f; chmod 644 q",
        "echo new > d/one; chmod 555 d",
        "chmod u+w ro; echo b > ro/new",
        "chmod -R u+w ro; rm -r ro",
    ],
)
def test_a_folders_mode_does_not_keep_a_preview_from_being_applied(base, ws, script):
    """Root passes any mode, so this is for `scripts/test_as_user`."""
    for folder in (ws, base / "twin"):
        write_files(folder, {"d/one": "old\n", "ro/in/a": "a\n"})
        subprocess.run(["chmod", "555", "ro", "ro/in"], cwd=folder, check=True)

    def listing(folder):
        found = subprocess.run(["find", "-printf", "%m %p\n"], cwd=folder, capture_output=True)
        return sorted(found.stdout.splitlines())

    before = listing(ws)
    subprocess.run(["bash", "-c", script], cwd=base / "twin", check=True)
    done = run_cli("exec", "--preview", "--yes", "-c", script, cwd=ws)
    assert done.returncode == 0 and listing(ws) == listing(base / "twin"), done.stderr
    subprocess.run(["chmod", "-f", "u+x", "q"], cwd=ws)
    undone = run_cli("undo", cwd=ws)
    assert undone.returncode == 0 and listing(ws) == before, undone.stderr


async def test_the_tool_shows_a_diff_and_changes_nothing(box, ws, nap):
    fill(ws)
    before = snapshot(ws)
    result = await bash(
        box, f"sed -i s/old/new/ a.txt; rm d/one; touch b.txt; cat a.txt; {nap} &", preview=True
    )
    assert result.data["would_change"] == ["modify a.txt", "delete d/one"] and "job" not in result.data
    assert result.text.startswith("new\n") and "-old\n+new\n" in result.text
    assert snapshot(ws) == before and not processes_with(nap.split()[1])


async def test_a_link_made_in_a_preview_is_not_followed(box, ws, outside):
    write_files(ws, {"a.txt": "a\n", "link.sh": f"ln -sf {outside}/private.txt a.txt; ln -s {outside} out"})
    text = (await bash(box, "bash link.sh", preview=True)).text
    assert "private.txt" in text and "not for the agent" not in text


async def test_a_diff_never_shows_a_hidden_file(ws):
    write_files(ws, {"app/.env": "K=HIDDEN\n", "app/a": "a\n", "clear.sh": "mv app old; rm -rf app old"})
    async with Toolbox(ws, mode="accept_edits") as box:
        text = (await bash(box, "bash clear.sh", preview=True)).text
    assert "delete app/a" in text and "HIDDEN" not in text


async def test_without_overlays_nothing_runs(ws):
    async with Toolbox(ws, mode="bypass", sandbox="off") as box:
        result = await bash(box, "touch made", preview=True)
    assert not result.ok and "overlay" in result.text and not os.listdir(ws)


def test_without_a_terminal_or_yes_exec_only_shows_the_diff(ws):
    done = run_cli("exec", "--preview", "-c", r"printf 'new\033[2J\n' > a.txt", cwd=ws)
    assert "+new\\x1b[2J" in done.stdout and "--yes" in done.stderr and not os.listdir(ws)


def test_a_failed_command_is_not_applied_unasked(ws):
    done = run_cli("exec", "--preview", "--yes", "-c", "touch half; exit 3", cwd=ws)
    assert done.returncode == 3 and not os.listdir(ws)


def test_protected_paths_are_not_applied(ws):
    write_files(
        ws, {"plant.sh": "mkdir .handrail; echo > .handrail/config.toml; echo {} > .mcp.json; echo > fine"}
    )
    done = run_cli("exec", "--preview", "--yes", "--", "bash", "plant.sh", cwd=ws)
    assert sorted(os.listdir(ws)) == ["fine", "plant.sh"] and "Not applied" in done.stderr


async def test_a_very_deep_tree_can_be_previewed(box, ws):
    deep = "d/" * 550
    subprocess.run(["mkdir", "-p", f"old/{deep}"], cwd=ws, check=True)
    write_files(ws, {"swap.sh": f"rm -r old; mkdir -p new/{deep}"})
    changes = (await bash(box, "bash swap.sh", preview=True)).data["would_change"]
    assert changes[0] == "create folder new" and changes[-1] == "delete folder old"
    assert len(changes) == 2 * 551


async def test_many_changes_are_summed_up_and_the_whole_diff_is_in_a_file(box, ws):
    write_files(
        ws, {f"{top}/p{number}/a.js": "old\n" for top in ("node_modules", "src") for number in range(50)}
    )
    script = "rm -r node_modules; sed -i s/old/new/ src/*/a.js; echo one > b; mkdir .ruff_cache"
    result = await bash(box, script, preview=True)
    assert (
        "create b\ndelete 51 folders and delete 50 files in node_modules/\nmodify 50 files in src/"
        in result.text
    )
    assert "+one\n" in result.text and result.text.count("+new\n") == 1 and "cache" not in result.text
    assert len(result.data["would_change"]) == 153
    whole = await box.call("read", {"path": re.search(r"/\S+\.txt", result.text)[0]})
    assert whole.text.count("+new") == 50
    shown = run_cli("exec", "--preview", "-c", script, cwd=ws)
    assert shown.stdout.count("+new\n") == 50 and "node_modules" not in shown.stdout
    assert shown.stderr.count("node_modules") == 1 and ".ruff_cache" in shown.stderr
