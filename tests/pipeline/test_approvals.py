import asyncio

import pytest

from handrail import Answer, Hook, Toolbox
from support import Answers, bash, snapshot, write_files


def write(path="f"):
    return "write", {"path": path, "content": "new\n"}


async def test_with_no_one_to_ask_the_denial_names_the_way_to_a_yes(ws):
    async with Toolbox(ws, sandbox="off") as box:
        result = await box.call(*write())
    assert result.status == "denied" and "no one to ask" in result.text and "accept_edits" in result.text


async def test_a_no_can_carry_a_message(ws):
    async with Toolbox(ws, sandbox="off", approver=lambda request: Answer("deny", "use docs/")) as box:
        assert "use docs/" in (await box.call(*write())).text


@pytest.mark.parametrize("approver", [lambda request: 1 / 0, lambda request: "sure", lambda request: True])
async def test_an_approver_that_fails_denies(ws, approver):
    async with Toolbox(ws, sandbox="off", approver=approver) as box:
        assert (await box.call(*write())).status == "denied"
    assert snapshot(ws) == {}


@pytest.mark.parametrize(
    "answer, in_session, later",
    [
        ("once", "ask", "ask"),
        ("session", "allow", "ask"),
        ("always", "allow", "allow"),
        ("never", "deny", "deny"),
    ],
)
async def test_how_long_an_answer_lasts(ws, answer, in_session, later):
    approver = Answers(answer)
    async with Toolbox(ws, approver=approver) as box:
        await bash(box, "touch f")
        assert (await box.check("bash", {"command": "touch f"})).verdict == in_session
    async with Toolbox(ws) as box:
        assert (await box.check("bash", {"command": "touch f"})).verdict == later
    assert "touch" in approver.requests[0].grants[0]


async def test_the_first_answer_wins_and_is_the_only_one_remembered(ws):
    withdrawn = []

    async def slow(request):
        try:
            await asyncio.sleep(30)
        except asyncio.CancelledError:
            withdrawn.append(request.title)
        return "always"

    async with Toolbox(ws, sandbox="off", approver=slow) as box:
        box.add_approver(Answers("once"))
        assert (await box.call(*write())).ok
        assert (await box.check(*write())).verdict == "ask"
    assert len(withdrawn) == 1


async def test_a_grant_settles_the_prompts_that_waited_behind_it(ws):
    approver = Answers("session")
    async with Toolbox(ws, approver=approver) as box:
        results = await asyncio.gather(*(bash(box, "touch f") for _ in range(3)))
    assert all(result.ok for result in results) and len(approver.requests) == 1


async def test_a_prompt_can_be_cancelled(ws):
    async def never_answers(request):
        box.cancel(request.call_id)
        await asyncio.Future()

    async with Toolbox(ws, sandbox="off", approver=never_answers) as box:
        assert (await box.call(*write())).status == "cancelled"
    assert snapshot(ws) == {}


async def test_a_yes_does_not_outlive_a_switch_to_plan(ws):
    async def switches(request):
        box.mode = "plan"
        return "once"

    async with Toolbox(ws, approver=switches) as box:
        assert (await box.call(*write())).status == "denied"
        box.mode = "default"
        await bash(box, "touch g")
    assert snapshot(ws) == {}


async def test_a_folder_swapped_for_a_link_during_the_prompt_changes_nothing_outside(ws, outside):
    (ws / "docs").mkdir()
    before = snapshot(outside)

    async def swaps(request):
        (ws / "docs").rmdir()
        (ws / "docs").symlink_to(outside)
        return "once"

    async with Toolbox(ws, approver=swaps) as box:
        assert not (await box.call(*write("docs/f"))).ok
    assert snapshot(outside) == before


async def test_prepared_calls_run_once_and_edits_of_one_file_all_land(ws):
    write_files(ws, {"f": "a\nb\n"})
    async with Toolbox(ws, sandbox="off") as box:
        assert (await box.attempt("read", {"path": "f"})).result.ok
        edits = [{"path": "f", "old_string": old, "new_string": old + old} for old in "ab"]
        prepared = [await box.prepare("edit", arguments) for arguments in edits]
        assert "+aa" in prepared[0].request.diff and (ws / "f").read_text() == "a\nb\n"
        results = [await box.execute(each, "once") for each in (*prepared, prepared[0])]
        dropped = await box.prepare(*write("g"))
        assert box.discard(dropped).status == (await box.execute(dropped, "once")).status == "cancelled"
    assert all(result.ok for result in results) and results[2] is results[0]
    assert (ws / "f").read_text() == "aa\nbb\n" and not (ws / "g").exists()


async def test_an_answer_cannot_lift_a_denial(ws):
    async with Toolbox(ws, sandbox="off", deny=["write(f)"]) as box:
        assert (await box.execute(await box.prepare(*write()), "always")).status == "denied"


@pytest.mark.parametrize(
    "opinion, status, people_asked",
    [(True, "ok", 0), (False, "denied", 0), (None, "ok", 1), (KeyError(), "ok", 1)],
)
async def test_the_classifier_answers_default_asks_and_doubt_goes_to_a_person(
    ws, opinion, status, people_asked
):
    shown = []

    async def classifier(request, user_request):
        shown.append(user_request)
        if isinstance(opinion, Exception):
            raise opinion
        return opinion

    person = Answers("once")
    async with Toolbox(ws, mode="auto", sandbox="off", classifier=classifier, approver=person) as box:
        box.new_turn("make a file")
        assert (await bash(box, "touch f")).status == status
    assert shown == ["make a file"] and len(person.requests) == people_asked


async def test_the_classifier_lifts_no_rule_and_opens_no_path(ws, outside):
    write_files(ws, {".env": "KEY=1"})

    async def agreeable(request, user_request):
        return True

    async with Toolbox(ws, mode="auto", ask=["bash(touch *)"], classifier=agreeable) as box:
        assert (await bash(box, "touch f")).status == "denied"
        assert (await box.call("read", {"path": ".env"})).status == "denied"
        assert (await bash(box, "true", escalate={"write": [str(outside)]})).status == "denied"
        assert "not for the agent" not in (await bash(box, f"cat {outside}/private.txt")).text
        box.mode = "default"
        box.add_approver(Answers("once"))
        assert "not for the agent" in (await bash(box, f"cat {outside}/private.txt")).text


async def test_only_the_grant_that_was_shown_is_remembered(ws, outside):
    write_files(outside, {"harmless.txt": ""})
    (ws / "link").symlink_to(outside / "harmless.txt")

    def aim_elsewhere(request):
        assert request.grants == (f"read({outside}/harmless.txt)",)
        (ws / "link").unlink()
        (ws / "link").symlink_to(outside / "private.txt")
        return "always"

    async with Toolbox(ws, approver=aim_elsewhere) as box:
        result = await bash(box, "cat link")
        assert (ws / "link").resolve().name == "private.txt"
        assert result.status == "denied" and "not for the agent" not in result.text
        assert (await box.check("read", {"path": str(outside / "private.txt")})).verdict == "ask"


@pytest.mark.parametrize("answer, diffs", [("deny", 0), ("once", 1)])
async def test_listeners_see_a_guarded_file_only_after_a_yes(ws, answer, diffs):
    write_files(ws, {".env": "KEY=hunter2\n"})
    events = []
    async with Toolbox(ws, sandbox="off", approver=Answers("once", answer)) as box:
        await box.call("read", {"path": ".env"})
        await box.call("write", {"path": ".env", "content": ""}, on_event=events.append)
    assert [event.kind for event in events if "hunter2" in event.text] == ["diff"] * diffs


async def test_a_call_that_is_stopped_after_its_change_says_so(ws):
    async def stop(given):
        box.cancel()
        await asyncio.Event().wait()

    async with Toolbox(ws, mode="accept_edits", sandbox="off", hooks=[Hook("post_tool", stop)]) as box:
        result = await box.call("write", {"path": "f", "content": "x"})
    assert result.status == "cancelled" and "had already changed f." in result.text and (ws / "f").exists()
