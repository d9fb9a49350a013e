"""The syntax tree of a command line."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

MAX_DEPTH = 24
MAX_COMMANDS = 10_000
MAX_WORDS = 30_000
INVALID = "It is not valid bash, or uses syntax that is not understood."
TOO_MANY = f"It has more than {MAX_COMMANDS:,} commands."
TOO_MANY_WORDS = f"It has more than {MAX_WORDS:,} words, quotations and expansions."
TOO_DEEP = "It is nested too deeply to follow."

Script = list["AndOr"]


class Unclear(Exception):
    """The text cannot be followed with certainty. The message is a sentence that says why."""


class Part(NamedTuple):
    """A piece of a word. A `pipe` is a process substitution; `match` is a name that a pattern matched."""

    kind: Literal["text", "variable", "computed", "pipe", "match"]
    text: str
    quoted: bool = False
    name: str = ""


@dataclass(frozen=True)
class Substitution:
    script: Script
    fed: bool = False
    """It is `>(...)`, and so reads what the command writes."""


@dataclass(frozen=True)
class Evaluation:
    """Arithmetic or indirection, in which bash may run code that is held in a variable."""

    source: str
    expression: str | None = None


class RawWord(NamedTuple):
    parts: tuple[Part, ...]
    nested: tuple[Substitution | Evaluation, ...] = ()

    @property
    def start(self) -> str:
        """The unquoted text that it begins with."""
        first = self.parts[0] if self.parts else None
        return first.text if first and first.kind == "text" and not first.quoted else ""

    @property
    def bare(self) -> str:
        """Its text if nothing in it is quoted or expanded, as in a reserved word."""
        return self.start if len(self.parts) == 1 else ""


@dataclass
class Redirect:
    descriptor: str
    operator: str
    target: RawWord
    """A here-document's body replaces it when the line has ended."""


@dataclass(frozen=True)
class Simple:
    source: str
    assignments: list[RawWord]
    words: list[RawWord]
    redirects: list[Redirect]


@dataclass(frozen=True)
class Compound:
    blocks: list[tuple[str, Script]]
    """Each list of commands with the token before it. The first token says what kind of statement it is."""
    name: str
    """The variable of a `for`."""
    words: list[RawWord]
    """What a `for` loops over, or the subject and patterns of a `case`."""
    closer: Simple
    """The closing token with its redirects."""


@dataclass(frozen=True)
class Function:
    name: str
    body: Simple | Compound


Statement = Simple | Compound | Function


@dataclass(frozen=True)
class ShellPipeline:
    stages: list[Statement]
    before: str = ";"
    """The operator before it: `&&`, `||`, or `;` where it starts a list."""
    negated: bool = False


@dataclass(frozen=True)
class AndOr:
    pipelines: list[ShellPipeline]
    background: bool = False


class Token(NamedTuple):
    """An operator, a reserved word or a whole simple command."""

    text: str
    """What the grammar is shown."""
    content: Simple | None = None
    name: str = ""
    negated: bool = False


# What the grammar is shown in place of the tokens that hold words.
COMMAND, FOR, CASE, PATTERN, FUNCTION = "c", "for v in w;", "case w in", "p)", "f()"


def bare_word(text: str) -> RawWord:
    return RawWord((Part("text", text),))
