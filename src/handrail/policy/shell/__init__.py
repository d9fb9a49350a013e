"""Shell analysis: what a command line would run and touch, judged from its text alone."""

from collections.abc import Sequence

from handrail.policy.shell.model import Analysis, Command, Hazard, PathUse, Word

__all__ = ["Analysis", "Command", "Hazard", "PathUse", "Word", "analyse", "analyse_argv"]


def analyse(command: str) -> Analysis:
    """Analyse a bash command line."""
    words = command.split()
    if not all(word.replace("-", "a").isalnum() for word in words) or "\n" in command:
        return Analysis(opaque=("Only plain words are understood.",))
    return analyse_argv(words)


def analyse_argv(argv: Sequence[str]) -> Analysis:
    """Analyse a program and its arguments, which no shell expands."""
    words = tuple(argv)
    return Analysis((Command(" ".join(words), tuple(map(Word, words)), words, (words,), words == ("true",)),))
