"""The entry points. Neither raises: what cannot be followed comes back as opaque."""

from collections.abc import Sequence
from functools import lru_cache

from handrail.policy.shell.judge import CommandJudge, ProgramCall, allowance
from handrail.policy.shell.model import Analysis, Word
from handrail.policy.shell.redirects import Redirects
from handrail.policy.shell.state import START, ShellState
from handrail.policy.shell.syntax import TOO_DEEP, Unclear
from handrail.policy.shell.walker import Walker

_MAX_CACHED_LENGTH = 2048
_LOOP_ALLOWANCE = 30_000


class _WithoutParser(CommandJudge):
    """Enough for most argument lists, and quicker to load."""

    def text(self, text: str, state: ShellState) -> None:
        raise Unclear("It holds shell code.")


def analyse(command: str, *, plain_names: bool = False) -> Analysis:
    """Analyse a bash command line. With `plain_names`, the caller has to check `assumes_plain`."""
    return (_remembered if len(command) <= _MAX_CACHED_LENGTH else _follow)(command, plain_names)


def analyse_argv(argv: Sequence[str]) -> Analysis:
    """Analyse a program and its arguments, which no shell expands."""
    if not argv:
        return Analysis()
    call = ProgramCall(" ".join(argv), [Word(text) for text in argv], Redirects())
    judge = _WithoutParser(allowance(call.source))
    try:
        judge.call(call, START)
    except (Unclear, RecursionError):
        return _follow(call.source, False, call)
    return judge.analysis()


def _follow(text: str, plain_names: bool, call: ProgramCall | None = None) -> Analysis:
    walker = Walker(allowance(text) + _LOOP_ALLOWANCE, plain_names)
    try:
        if call:
            walker.call(call, START)
        else:
            walker.text(text, START)
    except (Unclear, RecursionError) as error:
        walker.doubt(str(error) if isinstance(error, Unclear) else TOO_DEEP)
        walker.search_roughly(text, START)
    return walker.analysis()


_remembered = lru_cache(maxsize=512)(_follow)
