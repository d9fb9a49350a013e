import io
import re

from rich.console import Console

from handrail.agent.model import ModelUnavailable
from handrail.cli.run_screen import Screen
from handrail.testing import ScriptedModel, call

HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b1m\rback\u202e[red]x[/red]"


async def shown(open_box, *turns, terminal=False):
    screen = Screen(Console(file=io.StringIO(), force_terminal=terminal, force_interactive=False, width=200))
    loop = (await open_box(ScriptedModel(*turns))).loop(on_event=screen.show)
    screen.turn_ended(await loop.run("Go"))
    return screen.console.file.getvalue()


async def test_nothing_that_a_model_or_a_tool_writes_controls_the_terminal(open_box):
    calls = [
        call("write", path="a\x1b[2J.txt", content=HOSTILE),
        call("bash", command=f"cat a*; echo '{HOSTILE}' > 'b\x1b[2J'"),
        call(HOSTILE),
        call("todo_write", todos=[{"step": HOSTILE, "status": "pending"}]),
        call("agent", prompt="Go", label=HOSTILE),
    ]
    turns = (ModelUnavailable(HOSTILE), [HOSTILE, *calls], call("ls"), HOSTILE, HOSTILE)
    text = re.sub(r"\x1b\[[\d;]*m", "", await shown(open_box, *turns, terminal=True))
    assert text.replace("\n", "").isprintable() and text.count("[red]x[/red]") > 5


async def test_prose_keeps_its_typography(open_box):
    said = "10\u202fkB for \U0001f469\u200d\U0001f4bb\n"
    assert await shown(open_box, said) == said


async def test_long_output_shows_its_start_and_its_end(open_box):
    text = await shown(open_box, call("bash", command="seq 1 100; printf last; exit 3"), "Done.")
    lines = [*range(1, 11), "… 86 more lines", *range(97, 101), "last", "Exit code 3."]
    assert text.splitlines()[1:] == [*(f"  │ {line}" for line in lines), "", "Done."]


async def test_a_sub_agents_calls_carry_its_label(open_box):
    text = await shown(
        open_box, call("agent", prompt="Go", label="scout"), ["Hmm.", call("ls")], "Empty.", "Done."
    )
    assert "  ● [scout] " in text and "│ Empty." in text and "Hmm." not in text
