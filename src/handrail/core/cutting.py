"""Where text may be cut. Results are masked later and by whole values, so a cut must not split a secret."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

LONGEST_SECRET = 4096
"""Whatever keeps only the start of a line keeps this much more than it shows, so that `cut_at` can tell."""

_Rule = Callable[[str, int], int]
_rule: ContextVar[_Rule | None] = ContextVar("cutting", default=None)


@contextmanager
def cutting_by(rule: _Rule) -> Iterator[None]:
    """The pipeline lends each call its session's knowledge of secrets."""
    token = _rule.set(rule)
    try:
        yield
    finally:
        _rule.reset(token)


def cut_at(text: str, position: int) -> int:
    """That position, or the start of the secret that it lies within."""
    rule = _rule.get()
    return rule(text, position) if rule else position


def start_of(text: str, most: int) -> str:
    return text[: cut_at(text, most)]


def without_last_word(text: str) -> str:
    """For text whose rest was never read. The word goes whatever it is, or a guess could be tested."""
    if not text or text[-1].isspace():
        return text
    return start_of(text, len(text) - len(text[-LONGEST_SECRET:].split()[-1]))
