"""The entry points. Neither raises: what cannot be followed comes back as opaque."""

from collections.abc import Sequence
from functools import lru_cache

from handrail.core.kept import Exports
from handrail.policy.shell.judge import ProgramCall, allowance
from handrail.policy.shell.kept import state_with
from handrail.policy.shell.model import Analysis, Word
from handrail.policy.shell.redirects import Redirects
from handrail.policy.shell.syntax import TOO_DEEP, Unclear
from handrail.policy.shell.walker import Walker

_LONGEST_SHORT = 2048
_LOOP_ALLOWANCE = 30_000


def analyse(command: str, *, plain_names: bool = False, variables: Exports = ()) -> Analysis:
    """Analyse a bash command line. With `plain_names`, the caller has to check `assumes_plain`."""
    return _analysed(command, plain_names, (), variables)


def analyse_argv(argv: Sequence[str]) -> Analysis:
    """Analyse a program and its arguments, which no shell expands."""
    return _analysed(" ".join(argv), False, tuple(argv), ()) if argv else Analysis()


def _analysed(text: str, plain_names: bool, argv: tuple[str, ...], variables: Exports) -> Analysis:
    return (_short if len(text) <= _LONGEST_SHORT else _long)(text, plain_names, argv, variables)


def _follow(text: str, plain_names: bool, argv: tuple[str, ...], variables: Exports) -> Analysis:
    start = state_with(variables)
    walker = Walker(allowance(text) + _LOOP_ALLOWANCE, plain_names)
    try:
        if argv:
            walker.call(ProgramCall(text, [Word(word) for word in argv], Redirects()), start)
        else:
            walker.text(text, start)
    except (Unclear, RecursionError) as error:
        walker.doubt(str(error) if isinstance(error, Unclear) else TOO_DEEP)
        walker.search_roughly(text, start)
    return walker.analysis()


_short = lru_cache(maxsize=512)(_follow)
# One call is judged in several passes, so even a long text is kept for a while.
_long = lru_cache(maxsize=4)(_follow)
