"""`bash(...)` patterns: the words of one simple command, quoted as in a shell, with `*` for anything."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from handrail.policy.patterns.wildcard import fits

T = TypeVar("T")

# No argument can hold a NUL, so a pattern cannot take one argument with a space for two.
GAP = "\0"
_TOKEN = r"""(?s)(\s+)|'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\*|&;<>]+)|(.)"""
_PLAIN_PUNCTUATION = frozenset("_-+=/.,:@%^~")


class CommandPattern:
    def __init__(self, pattern: str) -> None:
        self._pieces = _pieces(pattern)
        # A last word of `*` also matches no word at all: `ls *` matches `ls`.
        *before, last = self._pieces
        optional = bool(before) and not last and before[-1].endswith(GAP)
        self._shorter = [*before[:-1], before[-1][:-1]] if optional else None
        first, gap, _ = self._pieces[0].partition(GAP)
        self.program = first if gap or not before else None
        """The first word, unless it has a wildcard."""

    def matches(self, line: str) -> bool:
        return fits(self._pieces, line) or (self._shorter is not None and fits(self._shorter, line))

    def may_follow(self, start: str, unknown: str) -> bool:
        """Whether it spells out a word after `start`, and the shell pattern `unknown` could be that word."""
        pieces = self._shorter or self._pieces
        if not pieces[0].startswith(start):
            return False
        word, gap, _ = pieces[0][len(start) :].partition(GAP)
        is_whole = bool(gap) or len(pieces) == 1
        return not is_whole or "[" in unknown or fits(unknown.replace("?", "*").split("*"), word)


class CommandIndex(Generic[T]):
    """Patterns by program, so that a command is tried only against those that can match it."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._by_program: dict[str | None, list[tuple[CommandPattern, T]]] = {}
        for text, value in entries:
            pattern = CommandPattern(text)
            self._by_program.setdefault(pattern.program, []).append((pattern, value))

    def __bool__(self) -> bool:
        return bool(self._by_program)

    def find(self, words: Sequence[str]) -> T | None:
        line = GAP.join(words)
        return next((value for pattern, value in self._candidates(words) if pattern.matches(line)), None)

    def find_possible(self, known: Sequence[str], unknown: str) -> T | None:
        """One that could match these first words, followed by one that fits the shell pattern `unknown`."""
        start = GAP.join(known) + GAP
        return next((v for pattern, v in self._candidates(known) if pattern.may_follow(start, unknown)), None)

    def _candidates(self, words: Sequence[str]) -> Iterator[tuple[CommandPattern, T]]:
        if words:
            yield from self._by_program.get(words[0], ())
            yield from self._by_program.get(None, ())


def exact_command_pattern(words: Sequence[str]) -> str:
    """The pattern that matches these words and no others."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if word and all(c.isalnum() or c in _PLAIN_PUNCTUATION for c in word):
        return word
    return "'" + word.replace("'", "'\\''") + "'"


def _pieces(pattern: str) -> list[str]:
    """The literal text between the wildcards."""
    pieces: list[list[str]] = [[]]
    for token in re.finditer(_TOKEN, pattern):
        space, single, double, escaped, plain, special = token.groups()
        if special == "*":
            pieces.append([])
        elif special and special in "'\"\\":
            raise ValueError(f"Its {special} is not closed. Close it, or put a backslash before it.")
        elif special:
            raise ValueError(
                f"A rule matches one command, without `{special}`. Write a rule for each command, "
                "or script(...) for one exact command line."
            )
        elif double:
            pieces[-1].append(re.sub(r'\\(["\\$`])', r"\1", double))
        else:
            pieces[-1].append(GAP if space else single or escaped or plain or "")
    return ["".join(piece) for piece in pieces]
