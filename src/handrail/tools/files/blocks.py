"""Takes a long text apart into lines only where a search may find something."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import accumulate, pairwise

from handrail.core.text import split_lines, with_line_feeds
from handrail.core.typography import ODD_SPACES, PLAIN_FORMS
from handrail.tools.files.indentation import BLANKS

BLOCK_CHARACTERS = 128 * 1024

_LINE_END = re.compile(r"\r\n?|\n")
_MAY_DIFFER = re.compile(f"[\r\n{''.join(PLAIN_FORMS)}{''.join(set(PLAIN_FORMS.values()))}]")


def sure_part(wanted: str, tidy: Callable[[str], str]) -> str:
    """A long piece of the wanted text that is in the file as it is, wherever the tidied file matches."""
    keeps_typography = tidy(ODD_SPACES) == ODD_SPACES
    pieces = (_LINE_END if keeps_typography else _MAY_DIFFER).split(wanted[:BLOCK_CHARACTERS])
    return max((piece.strip(BLANKS) for piece in pieces), key=len)


def block_edges(text: str, least_lines: int = 1) -> list[int]:
    """Where each block of whole lines starts, and at last where the text ends."""
    edges = [0]
    length = BLOCK_CHARACTERS
    while (line_end := _LINE_END.search(text, edges[-1] + length)) and line_end.end() < len(text):
        if least_lines == 1 or _line_ends(text, edges[-1], line_end.end()) >= least_lines:
            edges.append(line_end.end())
            length = BLOCK_CHARACTERS
        else:
            length = 2 * (line_end.end() - edges[-1])
    return [*edges, len(text)]


class NumberedLines:
    """The lines of a text by number, from 0."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._edges = edges = block_edges(text)
        counts = [_line_ends(text, start, end) for start, end in pairwise(edges)]
        counts[-1] += text[-1:] not in "\r\n"
        self._firsts = [0, *accumulate(counts)]
        # With a bound method, a cycle would keep the text in memory.
        self._split = lru_cache(4)(partial(_split_block, text, edges))
        self._tidied: dict[tuple[int, Callable[[str], str]], str] = {}

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, line: int) -> str:
        """Without its end."""
        return self.whole(line).rstrip("\r\n")

    def between(self, first: int, last: int) -> list[str]:
        found: list[str] = []
        while (line := first + len(found)) < min(last, len(self)):
            block = self._block_of(line)
            found += self._split(block)[0][line - self._firsts[block] : last - self._firsts[block]]
        return [line.rstrip("\r\n") for line in found]

    def whole(self, line: int) -> str:
        block = self._block_of(line)
        return self._split(block)[0][line - self._firsts[block]]

    def start(self, line: int) -> int:
        """Its position in the text. The line after the last starts at the end."""
        block = self._block_of(line)
        return self._split(block)[1][line - self._firsts[block]]

    def find(self, wanted: str, tidy: Callable[[str], str], first: int, whole: bool = True) -> Iterator[int]:
        """The lines from `first` on that, once tidied, are the wanted text, or else start with it."""
        sure, needle = sure_part(wanted, tidy), f"\n{wanted}" + "\n" * whole
        for block in range(self._block_of(first), len(self._edges) - 1):
            if self.text.find(sure, self._edges[block], self._edges[block + 1]) < 0:
                continue
            tidied, line, counted = self._tidy(block, tidy), self._firsts[block], 0
            for position in occurrences(tidied, needle):
                line, counted = line + tidied.count("\n", counted, position), position
                if first <= line < self._firsts[block + 1]:
                    yield line

    def _block_of(self, line: int) -> int:
        return min(bisect_right(self._firsts, line), len(self._firsts) - 1) - 1

    def _block(self, block: int) -> str:
        return self.text[self._edges[block] : self._edges[block + 1]]

    def _tidy(self, block: int, tidy: Callable[[str], str]) -> str:
        if (block, tidy) not in self._tidied:
            lines = with_line_feeds(self._block(block)).split("\n")
            self._tidied[block, tidy] = "\n".join(["", *map(tidy, lines), ""])
        return self._tidied[block, tidy]


def occurrences(text: str, needle: str) -> Iterator[int]:
    position = text.find(needle)
    while position >= 0:
        yield position
        position = text.find(needle, position + 1)


def _line_ends(text: str, start: int, end: int) -> int:
    feeds = text.count("\n", start, end)
    if text.find("\r", start, end) < 0:
        return feeds
    return feeds + text.count("\r", start, end) - text.count("\r\n", start, end)


def _split_block(text: str, edges: list[int], block: int) -> tuple[list[str], list[int]]:
    lines = split_lines(text[edges[block] : edges[block + 1]])
    return lines, list(accumulate(map(len, lines), initial=edges[block]))
