"""Judges bash's own commands. Several of them evaluate text, and so can run code that looks like data."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import dropwhile, pairwise

from handrail.policy.shell.environment import harmless_to_export, is_ordinary
from handrail.policy.shell.model import Word
from handrail.policy.shell.options import may_be_option, read_arguments
from handrail.policy.shell.state import EXITS_ON_ERROR, PRESENT, Branches, ShellState, enter
from handrail.policy.shell.usage import UNKNOWN, ProgramUsage, paths, patterns, possible_paths

_FILE_TESTS = {f"-{letter}" for letter in "bcdefghkprsuwxGLNOS"}
_COMPARISONS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_HARMLESS_SETTINGS = r"([-+]([euxvE]+|[euxvE]*o (errexit|nounset|pipefail|xtrace|verbose|errtrace)) )+"
_READ = "-rs -dnNptu= -a="
_MAY_SET_ANYTHING = {
    "declare", "typeset", "local", "readonly", "export", "unset", "mapfile", "readarray", "getopts", "let",
    "source", ".", "eval", "shift", "set", "wait", "printf", "read", "trap",
}  # fmt: skip


def _prints(words: Sequence[Word]) -> ProgramUsage:
    return ProgramUsage(True, patterns(words, names_only=True))


def _echo(words: Sequence[Word]) -> ProgramUsage:
    """What it prints is passed on as a hint, which lets the floor be found in `echo ... | sh`."""
    printed = dropwhile(lambda word: word.text in ("-n", "-e"), words)
    return replace(_prints(words), lists=[*printed, UNKNOWN])


def _printf(words: Sequence[Word]) -> ProgramUsage:
    """Both `-v` and `%n` assign to a variable, whose subscript is then evaluated."""
    ended = bool(words) and words[0].text == "--"
    operands = words[1:] if ended else words
    safe = all(
        word.literal
        and (ended or not word.text.startswith("-v"))
        and not re.search(r"%[-+ #'\d.*hjlLtz]*+n", word.text.replace("%%", ""))
        for word in operands[:1]
    )
    return replace(_echo(operands[1:] or operands), read_only=safe)


def _tested_files(words: Sequence[Word]) -> ProgramUsage:
    files = [word for before, word in pairwise(words) if before.text in _FILE_TESTS and not word.computed]
    return ProgramUsage(True, paths(files, names_only=True))


def _test(words: Sequence[Word]) -> ProgramUsage:
    """`-v` evaluates a subscript, and a word that we cannot see could be `-v`."""
    # A pattern can even become both the `-v` and its operand.
    unseen = any(word.splits or (word.glob and not word.single) for word in words if may_be_option(word))
    evaluates = any(
        (before.text == "-v" or may_be_option(before)) and (not word.literal or "[" in word.text)
        for before, word in pairwise(words)
    )
    return replace(_tested_files(words), read_only=not (unseen or evaluates))


def _condition(words: Sequence[Word]) -> ProgramUsage:
    """In `[[ ... ]]` both sides of a numeric comparison are arithmetic expressions."""
    sides = [
        b if a.text in _COMPARISONS else a for a, b in pairwise(words) if {a.text, b.text} & _COMPARISONS
    ]
    numeric = all(re.fullmatch(r"-?\d+|\$[?#]", word.text) for word in sides)
    named = all(b.literal and b.text.isidentifier() for a, b in pairwise(words) if a.text in ("-v", "-R"))
    return replace(_tested_files(words), read_only=numeric and named)


def _set(words: Sequence[Word]) -> ProgramUsage:
    options = " ".join(word.text.replace(" ", "_") for word in words) + " "
    return ProgramUsage(not words or bool(re.fullmatch(_HARMLESS_SETTINGS, options)))


def _read(words: Sequence[Word]) -> ProgramUsage:
    found = read_arguments(words, _READ, stop_at_operand=True)
    names = all(word.text == "_" or is_ordinary(word.text) for word in found.operands + found.values("-a"))
    return ProgramUsage(names and not found.unknown and all(word.literal for word in words))


def _local(words: Sequence[Word]) -> ProgramUsage:
    plain = all(is_ordinary(word.text.partition("=")[0]) and "=(" not in word.text for word in words)
    return ProgramUsage(plain and not any(word.computed for word in words))


def _destination(words: Sequence[Word]) -> Word:
    found = read_arguments(words, "-L", stop_at_operand=True)
    target = found.operands[0] if found.operands else Word("~", home=True)
    return UNKNOWN if found.unknown or len(found.operands) > 1 or target.text == "-" else target


def _cd(words: Sequence[Word]) -> ProgramUsage:
    target = _destination(words)
    if target is UNKNOWN:
        return ProgramUsage(list(words) == [Word("-")], possible_paths(words))
    return ProgramUsage(not target.computed, paths([target], names_only=True))


BUILTINS: dict[str, Callable[[Sequence[Word]], ProgramUsage]] = {
    **dict.fromkeys(("true", "false", ":", "exit", "return", "break", "continue"), _prints),
    **dict.fromkeys(("test", "["), _test),
    **dict.fromkeys(("cd", "pushd"), _cd),
    **dict.fromkeys(("popd", "dirs", "wait", "jobs", "umask"), lambda words: ProgramUsage(not words)),
    "[[": _condition,
    "echo": _echo,
    "printf": _printf,
    "set": _set,
    "read": _read,
    "local": _local,
    "export": lambda words: ProgramUsage(all(map(harmless_to_export, words))),
}


def _with_settings(words: Sequence[Word], state: ShellState) -> ShellState:
    if any(word.text.startswith("+") for word in words):
        return state.assign(EXITS_ON_ERROR, None)
    if any(word.text == "errexit" or re.match(r"-\w*e", word.text) for word in words):
        return state.assign(EXITS_ON_ERROR, PRESENT)
    return state


def outcome_of(name: str, words: Sequence[Word], read_only: bool, state: ShellState) -> Branches:
    """How a command that runs in the shell itself changes the folder and the variables."""
    if name in ("cd", "pushd", "popd"):
        turns = name != "cd" and (name == "popd" or not words or words[0].text.startswith("+"))
        folders = None if turns else enter(state.folders, _destination(words))
        return Branches(replace(state, folders=folders), state)
    if name == "exit" and len(words) < 2 and all(word.text.isdigit() for word in words):
        state = replace(state, live=False)
    elif name == "set" and read_only:
        state = _with_settings(words, state)
    elif name in ("read", "local", "export") and (read_only or name == "export"):
        # The name in `read -aNAME` is attached to its option.
        for word in [*words, *read_arguments(words, _READ).values("-a")]:
            state = state.assign(word.text.partition("=")[0], None)
    elif name in _MAY_SET_ANYTHING and not read_only:
        state = replace(state, variables={})
    return Branches(state, state)
