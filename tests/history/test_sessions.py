"""Scanned commands that run while other sessions change the same files. The order of events is scripted."""

import random

import pytest

from handrail.core.errors import Failed
from support import snapshot, write_files


@pytest.fixture
def sessions(ws, open_session):
    write_files(ws, {"f": "", "g": ""})
    opened = [open_session() for _ in range(3)]
    for each in opened:
        each.sh("true")
    return opened


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def begin(session):
    checkpoint = session.history.begin("command", "call")
    session.history.start_scan(checkpoint)
    return checkpoint


def edit(session, name, text):
    return session.commit(session.put(name, (session.root / name).read_bytes() + text.encode()))


def test_undo_spares_an_edit_that_another_session_made_in_mid_step(ws, sessions):
    one, other, _ = sessions
    one.act(lambda: (append(ws / "f", "a"), edit(other, "f", "B"), append(ws / "f", "c")))
    one.undo()
    assert (ws / "f").read_text() == "aB"
    with pytest.raises(Failed, match="would be lost: f"):
        one.undo()
    other.undo()
    one.undo()
    assert (ws / "f").read_text() == ""


def test_a_command_whose_only_change_was_built_on_keeps_its_place(ws, sessions):
    one, other, _ = sessions
    one.act(lambda: (append(ws / "f", "a"), edit(other, "f", "B")))
    other.undo()
    one.undo()
    assert (ws / "f").read_text() == ""


def test_undo_says_when_a_step_may_hold_another_commands_changes(ws, sessions):
    one, other, later = sessions
    running = begin(other)
    one.act(lambda: (append(ws / "f", "mine"), append(ws / "f", " theirs")))
    other.history.finish(running)
    assert "some of theirs may have gone too" in later.undo().text
    later.redo()
    assert (ws / "f").read_text() == "mine theirs"
    one.sh("echo alone > g")
    assert "some of theirs" not in later.undo().text


def test_going_back_over_a_command_that_still_runs_loses_nothing(ws, sessions):
    one, other, _ = sessions
    edit(other, "f", "A")
    running = begin(one)
    append(ws / "f", "b")
    edit(other, "f", "C")
    other.undo(back_to=0)
    assert one.history.finish(running).id is None and (ws / "f").read_text() == ""
    other.redo()
    assert (ws / "f").read_text() == "AbC"


@pytest.mark.parametrize("seed", range(10))
def test_in_any_order_no_undo_takes_another_sessions_edit_and_going_back_works(ws, sessions, seed):
    chance, start, running, edits = random.Random(seed), snapshot(ws), {}, {}
    for number in range(40):
        session, name, move = chance.choice(sessions), chance.choice("fg"), chance.random()
        if move < 0.3:
            edit(session, name, f"edit{number} ")
            edits[f"edit{number}"] = session
        elif session not in running:
            running[session] = begin(session)
        elif move < 0.75:
            append(ws / name, f"command{number} ")
        else:
            session.history.finish(running.pop(session))
    for session, checkpoint in running.items():
        session.history.finish(checkpoint)

    def words():
        return {word for name in "fg" for word in (ws / name).read_text().split()}

    last = snapshot(ws)
    sessions[0].undo(back_to=0)
    assert snapshot(ws) == start
    sessions[0].redo()
    assert snapshot(ws) == last
    for step in sessions[0].history.steps(100)[2:]:
        before = words()
        sessions[0].undo(step.id)
        assert len({edits[word] for word in before - words() if word in edits}) <= 1
    assert snapshot(ws) == start
