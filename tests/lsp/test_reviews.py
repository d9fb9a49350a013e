"""Diagnostics after a change, from servers with good and bad habits."""

import asyncio

import pytest

from handrail import Toolbox
from handrail.core.errors import ConfigError
from handrail.core.settings import ProfileSettings
from handrail.files.watcher import WorkspaceWatcher
from support import bash, processes_with, until, write_files


async def write(box, content, path="a.x"):
    await box.call("read", {"path": path})
    result = await box.call("write", {"path": path, "content": content})
    assert result.ok, result.text
    return result.text


@pytest.mark.parametrize(
    "habits",
    [{}, {"pull": True}, {"late_report": True}, {"versions": False, "pause_after_close": 0.2}],
    ids=["push", "registered pull", "late report", "no versions"],
)
async def test_every_kind_of_server_gives_fresh_diagnostics(ws, scripted, habits):
    write_files(ws, {"a.x": "BAD one\n"})
    async with scripted(**habits) as box:
        text = await write(box, "BAD two\nBAD one\n")
        assert "a.x: 2 errors (1 new).\n  new error a.x:1:1 bad line [fake]\n  error a.x:2:1" in text
        await bash(box, "echo BAD > b.x; echo good > a.x")
        text = (await box.call("diagnostics", {"path": "a.x"})).text
        assert "a.x: no problems.\nRest of the project: 1 error.\n  error b.x:1:1" in text


async def test_new_means_since_just_before_this_change(scripted):
    async with scripted() as box:
        assert "1 error (1 new)" in await write(box, "BAD\n")
        assert "2 errors (1 new)" in await write(box, "BAD\nBAD too\n")
        await bash(box, "echo BAD > b.x")
        assert "a.x: 1 error (0 new).\n  error" in (text := await write(box, "\nBAD\n"))
        assert "Rest of the project: 1 error (0 new)." in text


async def test_a_moved_file_keeps_its_problems_as_old_ones(ws, scripted):
    write_files(ws, {"old/a.x": "BAD\n"})
    async with scripted() as box:
        text = (await box.call("move", {"source": "old", "destination": "new"})).text
    assert "new/a.x: 1 error (0 new)." in text


@pytest.mark.parametrize("inotify", [True, False])
async def test_the_server_hears_what_happened_to_other_files(ws, scripted, monkeypatch, inotify):
    monkeypatch.setitem(WorkspaceWatcher.__init__.__kwdefaults__, "use_inotify", inotify)
    write_files(ws, {"a.x": "TELL\n", "changed.cfg": "1", "folder/gone.cfg": ""})
    async with scripted(pull=True) as box:
        await box.call("diagnostics", {"path": "a.x"})
        await bash(box, "echo 22 > changed.cfg; mv folder /tmp; mkdir new; touch new/{made,a,b,c,d,e}.cfg")
        text = (await box.call("diagnostics", {"path": "a.x"})).text
    assert all(news in text for news in ("heard 1 made.cfg", "heard 2 changed.cfg", "heard 3 gone.cfg"))
    assert text.count("heard 2") == 1


async def test_a_warning_of_the_server_is_in_the_log(scripted):
    async with scripted() as box:
        await write(box, "WARN\n")
        assert "fake says: no project file" in (await box.call("logs")).text


async def test_the_text_is_bounded_and_says_what_was_not_checked(ws, scripted):
    write_files(ws, {f"other{number}.x": "good\n" for number in range(30)} | {"z.x": "import wide BAD\n"})
    async with scripted() as box:
        text = await write(box, "BAD\n" * 5000, "wide.x")
    assert "5,000 errors (5,000 new)" in text and "and 4,990 more" in text and len(text) < 1500
    assert "error z.x:1:1" in text and "Unknown: 30 other files" in text


async def test_a_hung_server_is_not_waited_for_again_and_can_be_restarted(ws, scripted):
    write_files(ws, {"a.x": "good\n"})
    async with scripted(wait=2) as box:
        assert "no problems" in (await box.call("diagnostics", {"path": "a.x"})).text
        assert "a.x: unknown" in await write(box, "HANG\n")
        async with asyncio.timeout(30 * 2 - 10):
            for number in range(30):
                assert "a.x: unknown" in await write(box, f"BAD {number}\n")
        assert "fake is not answering" in (await box.call("info", {})).text
        assert (await box.call("lsp_restart", {})).text == "Restarted fake."
        assert "a.x: 1 error" in (await box.call("diagnostics", {"path": "a.x"})).text


async def test_a_silent_server_is_ended(base, scripted):
    marker = f"{base}/elsewhere/scripted_server.py"
    async with scripted(wait=0.2, timeout=1.5) as box:
        assert "a.x: unknown" in await write(box, "HANG\n")
        await until(lambda: processes_with(marker))
        await until(lambda: not processes_with(marker))


async def test_no_report_is_not_a_clean_report(scripted):
    async with scripted(wait=0.5) as box:
        assert "a.x: unknown" in await write(box, "MUTE\n")


@pytest.mark.parametrize(
    ("word", "said"),
    [("CRASH", "out of cheese"), ("GARBAGE", "not JSON"), ("MALFORMED", "breaks the protocol")],
)
async def test_a_broken_server_fails_no_edit_and_recovers(scripted, word, said):
    async with scripted() as box:
        text = await write(box, f"{word}\n")
        assert "a.x: unknown" in text and said in text
        assert "a.x: 1 error" in await write(box, "BAD\n")


async def test_a_server_that_keeps_crashing_is_off_until_restarted(scripted):
    async with scripted() as box:
        for number in range(3):
            await write(box, f"CRASH {number}\n")
        assert "off until lsp_restart" in await write(box, "BAD\n")
        assert (await box.call("lsp_restart", {"server": "other"})).status == "invalid"
        assert (await box.call("lsp_restart", {"server": "fake"})).ok
        assert "a.x: 1 error" in await write(box, "BAD again\n")


async def test_a_missing_server_is_named(ws):
    lsp = {"gone": {"command": ["no-such-server"], "extensions": [".x"]}}
    async with Toolbox(ws, mode="accept_edits", settings={"lsp": lsp}) as box:
        assert "there is no no-such-server" in await write(box, "text\n")
        assert "Diagnostics" not in await write(box, "text\n", "a.txt")
        assert "no language server" in (await box.call("diagnostics", {"path": "a.txt"})).text


async def test_an_unknown_server_needs_extensions(ws):
    with pytest.raises(ConfigError, match=r"lsp\.mine"):
        async with Toolbox(ws, settings={"lsp": {"mine": {"command": ["mine"]}}}):
            pass


async def test_a_server_can_write_only_its_caches_and_ends_with_the_session(base, ws, scripted):
    async with scripted() as box:
        assert "1 error (1 new).\n  new error a.x:1:1 cannot make planted.txt" in await write(box, "WRITE\n")
        assert processes_with(f"{base}/elsewhere")
        assert not (await bash(box, f"cat {base}/elsewhere/scripted_server.py")).ok
    assert [path.name for path in ws.iterdir()] == ["a.x"] and not processes_with(f"{base}/elsewhere")


@pytest.mark.parametrize("through_a_link", [False, True])
async def test_a_named_file_is_opened_to_the_server_but_not_through_a_planted_link(
    ws, outside, through_a_link
):
    (ws / "link").symlink_to(outside / "private.txt")
    named = ws / "link" if through_a_link else outside / "private.txt"
    lsp = {"cat": {"command": ["sh", "-c", 'cat "$0" >&2', str(named)], "extensions": [".x"]}}
    async with Toolbox(ws, mode="accept_edits", settings={"lsp": lsp, "diagnostics": {"wait": 60}}) as box:
        text = await write(box, "text\n")
    assert "cat exited" in text and ("not for the agent" in text) != through_a_link


async def test_files_that_may_not_be_read_are_never_shown(ws, scripted):
    write_files(ws, {"private/b.x": "BAD\n"})
    (ws / "link.x").symlink_to("private/b.x")
    async with scripted(deny=["read(private/**)"]) as box:
        assert "Rest of the project: no problems." in await write(box, "good\n")


@pytest.mark.parametrize("code", [True, False])
async def test_a_sub_agent_gets_diagnostics_only_if_its_profile_has_code(scripted, code):
    async with scripted() as box:
        child = box.child(ProfileSettings(read_only=False, code=code), "helper")
        assert ("1 error" in await write(child, "BAD\n")) == code
        assert (await child.call("diagnostics", {"path": "a.x"})).ok == code
