"""Reads a program's arguments against a list of its known options."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from handrail.policy.shell.model import Word


@dataclass(frozen=True)
class Arguments:
    options: dict[str, list[Word]]
    """The known options that were given, with their values."""
    operands: list[Word]
    reads: list[Word]
    writes: list[Word]
    unknown: list[Word]
    """Words that hold an option that is not on the list. After one, the rest may be misread."""
    shifty: bool
    """A word that was not read as an option, such as a pattern, could turn out to be one."""

    @property
    def all_values(self) -> list[Word]:
        return [value for given in self.options.values() for value in given]

    def has(self, names: str) -> bool:
        return any(name in self.options for name in names.split())

    def values(self, names: str) -> list[Word]:
        return [value for name in names.split() for value in self.options.get(name, ())]


@cache
def _table(known: str) -> dict[str, str]:
    table = {}
    for entry in known.split():
        name = entry.rstrip("=<>?")
        names = [name] if name.startswith("--") else [f"-{letter}" for letter in name[1:]]
        table.update(dict.fromkeys(names, entry[len(name) :]))
    return table


def read_arguments(words: Sequence[Word], known: str, stop_at_operand: bool = False) -> Arguments:
    """Read arguments as getopt does, except that nothing may be abbreviated.

    `known` lists options such as `-abc --long`, with a mark for each value that they take: `=` for
    text, `<` for a file to read, `>` for one to write, and `?` for text that is optional and attached.
    `-#` stands for a number, as in `head -5`.
    """
    table = _table(known)
    found = Arguments({}, [], [], [], [], False)
    shifty = False
    rest = iter(words)
    for word in rest:
        shifty |= may_be_option(word)
        if word.text == "--":
            break
        if word.text.startswith("-") and word.text != "-":
            values = _read_option(word, rest, table, found)
            shifty |= any(_is_doubtful_value(word, value) for value in values)
        else:
            found.operands.append(word)
            if stop_at_operand:
                break
    found.operands.extend(rest)
    return replace(found, shifty=True) if shifty else found


def may_be_option(word: Word) -> bool:
    """Whether it could expand to an option other than the one that it spells."""
    if word.literal:
        return False
    start = word.pattern.partition("=")[0] if word.pattern.startswith("--") else ""
    if start and not any(wildcard in start for wildcard in "*?["):
        return word.splits
    return word.splits or word.pattern[:1] in "*?[-"


def _is_doubtful_value(option: Word, value: Word) -> bool:
    if value.splits or (value.glob and may_be_option(value)):
        return True
    # Should some version of the program take no value here, this would be an option that no one checked.
    looks_like_option = value.text.startswith("-") and value.text.lstrip("-")[:1].isalpha()
    return looks_like_option and option.text not in ("-e", "--regexp")


def tail(word: Word, start: int) -> Word:
    """The end of a word, such as the value in `--file=name`."""
    return word._replace(text=word.text[start:], pattern=word.pattern[start:], home=False)


def _read_option(word: Word, rest: Iterator[Word], table: dict[str, str], found: Arguments) -> list[Word]:
    """Record the options in one word, and return the further words that they took as values."""
    for name, attached in _split(word, table):
        if (marks := table.get(name)) is None:
            found.unknown.append(word)
            continue
        given = [] if attached is None else [attached]
        taken = [value for _, value in zip(marks.strip("?")[len(given) :], rest, strict=False)]
        found.options.setdefault(name, []).extend(given + taken)
        for mark, value in zip(marks, given + taken, strict=False):
            if mark in "<>":
                (found.reads if mark == "<" else found.writes).append(value)
        if marks:
            return taken
    return []


def _split(word: Word, table: dict[str, str]) -> Iterator[tuple[str, Word | None]]:
    text = word.text
    if text.startswith("--"):
        name, equals, _ = text.partition("=")
        yield name, tail(word, len(name) + 1) if equals else None
        return
    seen = set()
    for position, letter in enumerate(text[1:], 2):
        name = "-#" if letter.isdigit() and f"-{letter}" not in table else f"-{letter}"
        if name not in seen:
            seen.add(name)
            yield name, tail(word, position) if table.get(name) and text[position:] else None
