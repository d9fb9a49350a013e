import asyncio
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from handrail import BlockingToolbox, Hook, HookReply, Toolbox
from handrail.core.settings import AuditSettings
from handrail.files import sealed
from handrail.files.sealed import SealedRecords
from handrail.files.state import workspace_state_path
from handrail.pipeline.audit import AuditLog
from support import write_files

APPEND = ("bash", {"command": "echo x >> log"})
TEXT = "one\nmiddle\nlast\n"


def edit(old, new):
    return "edit", {"path": "f", "old_string": old, "new_string": new}


async def tickets_for(ws, *calls, **options):
    async with Toolbox(ws, **options) as box:
        await box.call("read", {"path": "f"})
        return [(await box.prepare(*call)).ticket for call in calls]


async def resumed(ws, ticket, answer="once", **options):
    async with Toolbox(ws, **options) as box:
        return await box.resume(ticket, answer)


def tree(ws):
    return {path.name: path.read_text() for path in ws.iterdir()}


CHANGES = [
    edit("one", "two"),
    ("write", {"path": "f", "content": "two\n"}),
    ("apply_patch", "*** Begin Patch\n*** Update File: f\n@@\n-one\n+two\n*** End Patch"),
    ("delete", {"path": "f"}),
    ("move", {"source": "f", "destination": "g"}),
    ("copy", b'{"source": "f", "destination": "g"}'),
    ("Edit", {"file_path": "f", "old_string": "one", "new_string": "two"}),
]


@pytest.mark.parametrize("call", CHANGES, ids=lambda call: call[0])
async def test_a_change_lands_in_a_later_session_only_on_the_file_that_was_shown(ws, call):
    write_files(ws, {"f": TEXT})
    early, late = await tickets_for(ws, call, call)
    write_files(ws, {"f": TEXT + "mine\n"})
    async with Toolbox(ws) as box:
        await box.call("read", {"path": "f"})
        assert "f has changed since" in (await box.resume(early, "once")).text
        assert tree(ws) == {"f": TEXT + "mine\n"}
        write_files(ws, {"f": TEXT})
        assert (await box.resume(late, "once")).ok and tree(ws) != {"f": TEXT}
        assert (await box.undo()).ok and tree(ws) == {"f": TEXT}


async def test_in_its_own_session_a_ticket_is_as_strict(ws):
    write_files(ws, {"f": TEXT})
    async with Toolbox(ws) as box:
        await box.call("read", {"path": "f"})
        prepared = await box.prepare(*edit("one", "two"))
        write_files(ws, {"f": TEXT + "mine\n"})
        await box.call("read", {"path": "f"})
        result = await box.resume(prepared.ticket, "once")
    assert not result.ok and prepared.result is result and tree(ws) == {"f": TEXT + "mine\n"}


async def test_a_link_that_leads_elsewhere_now_voids_the_yes(ws):
    write_files(ws, {"a": TEXT, "b": TEXT})
    (ws / "f").symlink_to("a")
    (ticket,) = await tickets_for(ws, edit("one", "two"))
    (ws / "f").unlink()
    (ws / "f").symlink_to("b")
    assert "no longer do what" in (await resumed(ws, ticket)).text and set(tree(ws).values()) == {TEXT}


async def test_approved_edits_of_one_file_do_not_void_each_other(ws):
    write_files(ws, {"f": TEXT})
    *good, late = await tickets_for(ws, edit("one", "1"), edit("middle", "2"), edit("last", "3"))
    for ticket in good:
        assert (await resumed(ws, ticket)).ok
    write_files(ws, {"f": "1\n2\nlast\nmine\n"})
    assert not (await resumed(ws, late)).ok


async def test_a_ticket_does_not_count_as_a_read_for_later_calls(ws):
    write_files(ws, {"f": TEXT})
    (ticket,) = await tickets_for(ws, edit("one", "two"))
    async with Toolbox(ws, mode="accept_edits") as box:
        assert (await box.resume(ticket, "once")).ok
        assert "Read it first" in (await box.call("write", {"path": "f", "content": ""})).text


async def test_of_many_who_resume_at_once_one_runs_it(ws):
    async with Toolbox(ws) as first, Toolbox(ws) as second:
        prepared = await first.prepare(*APPEND)
        results = await asyncio.gather(*(box.resume(prepared.ticket, "once") for box in [second, first] * 3))
        assert "answer before" in (await first.execute(prepared, "once")).text or prepared.result.ok
    assert sum(result.ok for result in results) == 1 and tree(ws) == {"log": "x\n"}


@pytest.mark.parametrize("ending", ["execute", "discard", "deny"])
async def test_any_end_of_the_call_uses_its_ticket_up(ws, ending):
    with BlockingToolbox(ws) as box:
        prepared = box.prepare(*APPEND)
        assert box.request_for(prepared.ticket) == prepared.request
        if ending == "discard":
            box.run(as_coroutine(box.toolbox.discard, prepared))
        else:
            box.execute(prepared, "once") if ending == "execute" else box.resume(prepared.ticket, "deny")
        assert box.request_for(prepared.ticket) is None
    assert "answer before" in (await resumed(ws, prepared.ticket)).text
    assert tree(ws) == ({"log": "x\n"} if ending == "execute" else {})


async def as_coroutine(function, *arguments):
    return function(*arguments)


async def test_an_altered_old_or_foreign_ticket_does_nothing(ws, tmp_path, monkeypatch):
    (ticket,) = await tickets_for(ws, APPEND)
    (other := ws.parent / "other").mkdir()
    results = [await resumed(other, ticket), await resumed(ws, ticket, state_dir=tmp_path / "state")]
    async with Toolbox(ws) as box:
        altered = [ticket[:-1], ticket + "0", ticket.upper(), "", None, {"ticket": ticket}, "ticket-\ud800"]
        results += [await box.resume(each, "once") for each in altered]
        with monkeypatch.context() as patched:
            patched.setattr(sealed, "KEEP_DAYS", 0)
            results.append(await box.resume(ticket, "once"))
        with pytest.raises(ValueError, match="not an answer"):
            await box.resume(ticket, "sure")
        assert {result.status for result in results} == {"invalid"} and not tree(ws) and not tree(other)
        assert (await box.resume(ticket, "once")).ok


@pytest.mark.parametrize(
    "options",
    [{"deny": ["bash(echo *)"]}, {"mode": "plan"}, {"settings": {"features": {"shell": False}}}],
)
async def test_what_forbids_it_now_wins_over_the_yes(ws, options):
    (ticket,) = await tickets_for(ws, APPEND)
    await resumed(ws, ticket, **options)
    assert not tree(ws)


async def test_a_yes_does_not_answer_a_question_that_was_not_asked(ws):
    unasked, asked = await tickets_for(
        ws,
        ("bash", {"command": "touch a"}),
        ("bash", {"command": "touch a; mkdir b"}),
        mode="accept_edits",
        ask=["bash(mkdir *)"],
    )
    for ticket in (unasked, asked):
        assert not (await resumed(ws, ticket, mode="accept_edits", ask=["bash(*)"])).ok
    assert not tree(ws)


async def test_a_kept_shell_that_is_gone_voids_the_yes(ws):
    (ws / "sub").mkdir()
    async with Toolbox(ws) as box:
        await box.call("Bash", {"command": "cd sub"})
        ticket = (await box.prepare("Bash", {"command": "touch made"})).ticket
    assert not (await resumed(ws, ticket)).ok and not list(ws.rglob("made"))


async def test_always_is_remembered_and_what_a_yes_opens_is_open(ws):
    (outside := ws.parent / "outside").mkdir()
    wider = {"command": f"touch {outside}/made", "escalate": {"write": [str(outside)]}}
    remembered, opening = await tickets_for(ws, APPEND, ("bash", wider))
    assert (await resumed(ws, remembered, "always")).ok and (await resumed(ws, opening)).ok
    async with Toolbox(ws) as box:
        assert (await box.check(*APPEND)).verdict == "allow" and (outside / "made").exists()


async def test_neither_the_ticket_nor_its_file_quotes_the_call(ws):
    (ticket,) = await tickets_for(ws, ("write", {"path": "g", "content": "a-private-value"}))
    files = list(Path(workspace_state_path(str(ws))).glob("tickets.db*"))
    stored = b"".join(path.read_bytes() for path in files)
    assert files and b"private-value" not in stored + ticket.encode() and ticket.encode() not in stored


async def test_an_altered_record_is_named_as_damage(ws):
    (ticket,) = await tickets_for(ws, APPEND)
    with closing(sqlite3.connect(f"{workspace_state_path(str(ws))}/tickets.db")) as database, database:
        database.execute("UPDATE records SET body = randomblob(100)")
    assert "tickets.db is damaged" in (await resumed(ws, ticket)).text and not tree(ws)


def test_old_records_go_and_large_results_make_room_but_stay_known(ws, monkeypatch):
    monkeypatch.setattr(sealed, "EXPENDABLE_BYTES", 20_000)
    with closing(SealedRecords(str(ws))) as records:
        with monkeypatch.context() as patched:
            patched.setattr(time, "time", lambda: 0.0)
            records.put("old", 1)
        records.put("ticket", "x" * 30_000)
        for number in range(10):
            records.put(f"result {number}", os.urandom(2500).hex(), expendable=True)
        assert records.get("old") is None and records.add("old")
        assert records.get("ticket").value and records.get("result 9").value
        assert records.get("result 0").value is None and not records.add("result 0")


async def test_in_its_own_session_hooks_run_again_and_it_is_one_call_in_the_audit_log(ws):
    verdicts = [None, HookReply("deny", "Not now.")]
    async with Toolbox(ws, hooks=[Hook("pre_tool", lambda given: verdicts.pop(0))]) as box:
        result = await box.resume((await box.prepare(*APPEND)).ticket, "once")
    assert "Not now" in result.text and not tree(ws)
    with closing(AuditLog(str(ws), AuditSettings())) as log:
        assert [call["status"] for call in log.calls()] == ["denied"]


async def test_a_new_file_in_the_private_tmp_can_be_approved_later(ws):
    (ticket,) = await tickets_for(ws, ("write", {"path": "/tmp/made", "content": ""}), ask=["write(/tmp/**)"])
    assert (await resumed(ws, ticket, ask=["write(/tmp/**)"])).ok
