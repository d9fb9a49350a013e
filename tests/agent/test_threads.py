import os
from contextlib import closing
from pathlib import Path

import pytest

from handrail import ConfigError, Failed, Image
from handrail.agent.model import Reply, ToolCall, ToolMessage, Usage, UserMessage
from handrail.agent.threads import UNANSWERED, ThreadStore
from handrail.testing import ScriptedModel

MESSAGES = [
    UserMessage("Look at\nthis \udcff", (Image("image/png", b"\x89PNG"),), "Look"),
    Reply(
        "Yes.", (ToolCall("a", "ls", "{}"), ToolCall("b", "ls", "{")), Usage(1, 2, 0, 0.5), native={"k": [1]}
    ),
    ToolMessage("a", "ls", "ok", "files"),
    ToolMessage("b", "ls", "invalid", "no"),
    Reply("Done."),
]


@pytest.fixture
def store(ws):
    return ThreadStore(str(ws))


def saved(store, base, messages=MESSAGES, **header):
    with closing(store.new(**header)) as thread:
        for message in messages:
            thread.add(message)
    return thread.id, next(base.glob(f"state/**/{thread.id}.jsonl"))


def loaded(store, name):
    with closing(store.open(store.find(name))) as thread:
        return thread.messages


def test_a_thread_comes_back_as_it_was_and_is_private(store, base):
    name, path = saved(store, base)
    assert loaded(store, name) == MESSAGES
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_results_that_were_saved_as_they_came_are_put_in_order(store, base):
    name, _ = saved(store, base, [MESSAGES[i] for i in (0, 1, 3, 2, 4)])
    assert loaded(store, name) == MESSAGES


def test_a_file_cut_anywhere_goes_on_with_every_call_answered(store, base):
    name, path = saved(store, base)
    whole = path.read_bytes()
    for length in range(whole.index(b"\n") + 1, len(whole), 7):
        path.write_bytes(whole[:length])
        with closing(store.open(store.find(name))) as thread:
            thread.add(UserMessage("Go on"))
        messages = loaded(store, name)
        calls = [call.id for each in messages if isinstance(each, Reply) for call in each.calls]
        results = [each for each in messages if isinstance(each, ToolMessage)]
        assert [each.call_id for each in results] == calls and messages[-1].text == "Go on"
        assert all(each in MESSAGES or each.text == UNANSWERED for each in results)


def test_the_latest_is_the_last_that_a_person_worked_in(store, base):
    names = []
    for age, profile in enumerate(["default", None, None]):
        name, path = saved(store, base, profile=profile)
        os.utime(path, (1000 - age, 1000 - age))
        names.append(name)
    assert store.find("latest").id == names[1]
    with pytest.raises(Failed, match=f"no thread `../x`.*{names[1]}"):
        store.find("../x")


def test_two_runs_cannot_share_a_thread(store, base):
    name, _ = saved(store, base)
    with closing(store.open(store.find(name))), pytest.raises(Failed, match="in use"):
        loaded(store, name)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [(b'"format": 2', b'"format": 3', "newer Handrail"), (b'"role": "tool"', b"oops", "Line 5 of")],
)
def test_a_file_that_cannot_be_read_says_why_and_is_left_alone(store, base, old, new, said):
    name, path = saved(store, base)
    path.write_bytes(damaged := path.read_bytes().replace(old, new))
    with pytest.raises(ConfigError, match=said):
        loaded(store, name)
    assert path.read_bytes() == damaged


async def test_old_threads_go_when_a_session_ends_unless_they_are_open(store, base, open_box):
    _, (held, _), (resumed, _), (fresh, _) = threads = [saved(store, base) for _ in range(4)]
    for _, path in threads[:3]:
        os.utime(path, (1000, 1000))
    with closing(store.open(store.find(held))):
        box = await open_box(ScriptedModel())
        box.loop(resume=resumed)
        await box.close()
    assert {header.id for header, _ in store.recent()} == {held, resumed, fresh}


def test_a_thread_of_format_2_opens(store, base):
    name, path = saved(store, base)
    path.write_bytes(Path(__file__).with_name("thread_format_2.jsonl").read_bytes())
    with closing(store.open(store.find(name))) as thread:
        assert thread.sessions == ["0123456789ab"] and thread.messages[2].loaded == ("move",)


def test_a_thread_of_format_1_opens(store, base):
    name, path = saved(store, base)
    path.write_bytes(Path(__file__).with_name("thread_format_1.jsonl").read_bytes())
    assert loaded(store, name) == MESSAGES and store.find(name).model == "m"
