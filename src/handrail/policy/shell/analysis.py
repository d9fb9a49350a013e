"""The entry points. Neither raises: what cannot be followed comes back as opaque."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from handrail.policy.shell.judge import Call
from handrail.policy.shell.model import Analysis, Word
from handrail.policy.shell.redirects import Redirects
from handrail.policy.shell.state import State
from handrail.policy.shell.syntax import TOO_DEEP, Unclear
from handrail.policy.shell.walker import Walker, allowance

_START = State((".",), {})
_MAX_CACHED_LENGTH = 2048
_LOOP_ALLOWANCE = 30_000


def analyse(command: str) -> Analysis:
    """Analyse a bash command line."""
    return _remembered(command) if len(command) <= _MAX_CACHED_LENGTH else _analyse(command)


def analyse_argv(argv: Sequence[str]) -> Analysis:
    """Analyse a program and its arguments, which no shell expands."""
    if not argv:
        return Analysis()
    call = Call(" ".join(argv), [Word(text) for text in argv], Redirects())
    return _follow(call.source, lambda walker: walker.call(call, _START))


def _analyse(command: str) -> Analysis:
    return _follow(command, lambda walker: walker.text(command, _START))


_remembered = lru_cache(maxsize=512)(_analyse)


def _follow(text: str, walk: Callable[[Walker], object]) -> Analysis:
    walker = Walker(allowance(text) + _LOOP_ALLOWANCE)
    try:
        walk(walker)
    except (Unclear, RecursionError) as error:
        walker.doubt(str(error) if isinstance(error, Unclear) else TOO_DEEP)
        walker.search_roughly(text, _START)
    return walker.analysis()
