"""What the variables that a shell has kept mean for its next line."""

import re

from handrail.core.kept import Exports
from handrail.policy.patterns.commands import exact_command_pattern
from handrail.policy.shell.environment import harmless_to_export, is_ordinary
from handrail.policy.shell.expansion import value_of
from handrail.policy.shell.model import Command, Word
from handrail.policy.shell.state import START, ShellState

_HOLDS_CODE = r"BASH_ENV|ENV|PROMPT_COMMAND|GIT_CONFIG_(COUNT|PARAMETERS)"


def state_with(variables: Exports) -> ShellState:
    state = START
    for name, value in variables:
        if value is not None and is_ordinary(name):
            state = state.assign(name, value_of(Word(value)))
    return state


def commands_behind(variables: Exports) -> dict[str, Command]:
    """For each variable that may change what a program does, the command that would set it anew."""
    commands = {}
    for name, value in variables:
        words = ("unset", name) if value is None else ("export", f"{name}={value}")
        if value is None or not harmless_to_export(Word(words[1])):
            commands[name] = Command(exact_command_pattern(words), (), words, (words,))
    return commands


def may_hide_commands(name: str, value: str | None) -> bool:
    """Whether it can make bash or git run a command that the line does not show."""
    return bool(value and (re.fullmatch(_HOLDS_CODE, name) or "$(" in value or "`" in value))
