"""One masker serves results, events, diffs, titles and the audit log. Every value here is made up."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import Result, Toolbox, tool
from handrail.commands.transcript import Transcript
from handrail.core.ports.shell import Window
from handrail.core.settings import Limits
from handrail.secrets.masking import Masker
from support import Answers, bash, run_cli, write_files

REAL = "made-up-7f3a9c1e5b2d"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def files(ws):
    write_files(
        ws, {".env": f"API_KEY={REAL}\nDB_PASSWORD=postgres\n", "app.py": f"key = '{REAL}'\nold = 1\n"}
    )


async def test_a_value_from_a_hidden_file_is_masked_wherever_it_turns_up(base, ws, files):
    events, person = [], Answers("once")
    async with Toolbox(ws, approver=person, on_event=events.append) as box:
        results = [
            await box.call("read", {"path": "app.py"}),
            await box.call("grep", {"pattern": "key"}),
            await box.call("edit", {"path": "app.py", "old_string": "old", "new_string": "new"}),
            await box.call("history", {"step": 1}),
            await bash(box, "grep --color=always 7f app.py; seq 50000; cat app.py; seq 50000; echo postgres"),
        ]
        kept = b"".join(file.read_bytes() for file in base.glob("state/**/outputs/*.*") if file.is_file())
    assert all("[masked]" in results[at].text for at in (0, 1, 3, 4)) and "postgres" in results[-1].text
    assert "[masked]" in person.requests[0].diff and b"[masked]" in kept
    assert REAL not in f"{results} {events} {person.requests[0].diff} {kept}"
    assert REAL in (ws / "app.py").read_text()


async def test_a_value_is_masked_in_a_tuple_of_a_results_data(ws, files):
    @tool(effects=[])
    def rows():
        """Give rows as a database does."""
        return Result("One row.", {"rows": [(1, REAL)]})

    async with Toolbox(ws, tools=[rows]) as box:
        assert (await box.call("rows", {})).data["rows"] == [(1, "[masked]")]


async def test_a_mask_is_not_written_over_the_value(ws, files, box):
    await box.call("read", {"path": "app.py"})
    result = await box.call("write", {"path": "app.py", "content": "key = '[masked]'\nnew = 1\n"})
    assert "would be lost" in result.text and REAL in (ws / "app.py").read_text()
    assert (await box.call("write", {"path": "app.py", "content": "key = os.environ['API_KEY']\n"})).ok


async def test_a_typed_secret_is_in_no_title_and_nowhere_in_the_state(base, ws):
    events, person = [], Answers("once")
    command = f"DB_PASSWORD=opensesame touch a; echo {TOKEN}"
    async with Toolbox(ws, approver=person, on_event=events.append) as box:
        result = await bash(box, command)
    shown = run_cli("history", cwd=ws).stdout + run_cli("audit", "--json", cwd=ws).stdout
    stored = b"".join(file.read_bytes() for file in (base / "state").rglob("*") if file.is_file())
    everything = f"{shown} {stored} {result.text} {json.dumps([event.text for event in events])}"
    assert "touch a" in shown and "opensesame" not in everything and TOKEN not in everything
    assert command in person.requests[0].title


@pytest.mark.parametrize("secret", [REAL, TOKEN])
@given(
    st.lists(st.tuples(st.integers(1, 30), st.booleans()), max_size=8), st.sampled_from(["", "\n", " made"])
)
def test_a_value_that_is_split_between_pieces_is_masked(base, secret, cuts, ending):
    rest, events, taken = f"a {secret}{ending}".encode(), [], []
    transcript = Transcript(Limits(), str(base), Masker([REAL]), None)
    transcript.listener = events.append
    for length, takes in cuts:
        transcript.feed(rest[:length])
        rest = rest[length:]
        taken += [transcript.take(Window(), False, False)[0]] if takes else []
    transcript.feed(rest)
    transcript.end_stream()
    taken.append(transcript.take(Window(), True, False)[0])
    for shown in ("".join(events), "".join(taken)):
        assert secret[:12] not in shown and secret[-8:] not in shown and shown.endswith(ending)
    if not any(takes for _, takes in cuts):
        # A line is streamed again if what came of it, such as `gh`, turns out to start a token.
        assert re.fullmatch(rf"(a gh?p?\n)?a \[masked\]{ending}", "".join(events))
        assert "".join(taken) == f"a [masked]{ending}"
