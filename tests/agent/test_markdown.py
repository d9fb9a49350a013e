import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from handrail.cli.run_markdown import Prose

WRITTEN = """\
# Plan

Some **bold** `code` in __init__.py,
and a [link](https://example.com/é).

1. First, with more words than fit on one line
   - inner
1. Second

> Quoted

```python
def f():

    return "**"
```

| Name | N |
|---|--:|
| a | 10 |
"""
SHOWN = """\
Plan

Some bold code in __init__.py,
and a link (https://example.com/é).

1. First, with more words than fit on
   one line
   • inner
2. Second

▌ Quoted

python
  def f():

      return "**"

Name   N
────  ──
a     10"""


def prose(terminal=True):
    return Prose(Console(file=io.StringIO(), force_terminal=terminal, width=40, height=20))


def shown(text, piece=1000, terminal=True):
    reply, lines = prose(terminal), []
    for start in range(0, len(text), piece):
        lines += reply.feed(text[start : start + piece])
    return "\n".join(line.plain for line in lines + reply.end())


@pytest.mark.parametrize("piece", [1, 7, 1000])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_markdown_is_laid_out_however_it_arrives(piece, line_end):
    assert shown(WRITTEN.replace("\n", line_end), piece) == SHOWN


@pytest.mark.parametrize(
    "text",
    [
        "rm build/*.o src/*.o",
        "2*3*4 and a**2 + b**2",
        "*.c,*.h",
        r"C:\_x \\host \*",
        "**/a/**/b",
        r"\`a\` \[x\](y)",
    ],
)
def test_code_in_a_sentence_keeps_its_characters(text):
    assert shown(f"*Try* (**a**/**b**): {text}") == f"Try (a/b): {text}"


def test_a_pipe_gets_it_as_it_was_written():
    assert shown(WRITTEN, 7, terminal=False) + "\n" == WRITTEN


def test_a_block_is_previewed_until_the_next_one_settles_it():
    reply = prose()
    assert reply.feed("Some **bold**\n\n") == [] and reply.preview()[0].plain == "Some bold"
    [line] = reply.feed("Next\n")
    assert line.markup == "Some [bold]bold[/bold]"


@pytest.mark.parametrize(
    "text",
    [
        "<!-- SEEN -->",
        "List<SEEN>",
        "[SEEN]: https://example.com",
        "![a](SEEN.png)",
        '[a](b "SEEN")',
        "| a |\n|---|\n| b | SEEN |",
        ">" * 30 + " SEEN",
        "*" * 3000 + "SEEN" + "*" * 3000,
        "```SEEN\n```",
        "x\n" * 15_000 + "SEEN",
    ],
    ids=lambda text: text[:20],
)
def test_nothing_is_hidden(text):
    assert "SEEN" in shown(text).replace("\n", "")


PIECES = [
    "\n",
    "\n\n",
    "\r",
    " ",
    "\t",
    "a",
    "# ",
    "- ",
    "1. ",
    "> ",
    "```",
    "`",
    "*",
    "|",
    "|-|",
    "[a](",
    ")",
    "[red]",
]
CONTROLS = ["\x1b[2J", "\x9b", "\u202e", "&#x202e;", "&#13;", "%1b", "\0", "\udcff", "<http://a/%1b>"]


@given(st.lists(st.sampled_from(PIECES + CONTROLS), max_size=30).map("".join))
def test_whatever_is_written_stays_text(text):
    reply = prose()
    for line in [*reply.feed(text), *reply.preview(), *reply.end()]:
        assert line.plain.replace("\t", "").isprintable() and "link" not in str(line.spans)
