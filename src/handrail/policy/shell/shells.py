"""Finds the code that a command hands to a shell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from handrail.policy.shell.expansion import PIPE_PATH
from handrail.policy.shell.model import Word
from handrail.policy.shell.programs import asks_version, is_standard, name_of

_BASH_LIKE = {"bash", "sh", "dash", "ash"}
_SHELLS = _BASH_LIKE | {"zsh", "ksh", "mksh", "fish", "csh", "tcsh", "rbash"}
_HARMLESS_OPTION = r"-[celuxs]+|[-+][eux]*o|--(login|noprofile|norc)?|pipefail|errexit|nounset|xtrace|-"
# What a plain POSIX shell reads differently from bash: to dash, `[[ a > b ]]` writes to b.
_BASHISM = r"\[\[|(?<!\$)\(\(|\$'|&>"


@dataclass(frozen=True)
class ShellCode:
    source: Literal["text", "input", "stream", "file"]
    """Where it comes from: an argument, standard input, another pipe, or a script."""
    text: Word = Word("")
    arguments: Sequence[Word] = ()
    """The values of `$0`, `$1` and so on."""
    transparent: bool = False
    """The shell does nothing but run the code, and runs it as bash would."""
    posix: bool = False
    opaque: str = ""

    def differs_from_bash(self, text: str) -> bool:
        return self.posix and re.search(_BASHISM, text) is not None


def code_of(words: Sequence[Word]) -> ShellCode | None:
    name, arguments = name_of(words[0]), words[1:]
    if name in _SHELLS and not asks_version(words[0], arguments):
        return _shell(words[0], arguments)
    if arguments and arguments[0].text == "--":
        arguments = arguments[1:]
    if not arguments:
        return None
    match name:
        case "source" | ".":
            return _script(arguments[0])
        case "eval":
            return ShellCode("text", _joined(arguments), opaque="eval runs text as a command.")
        case "alias" if "=" in arguments[0].text:
            value = Word(arguments[0].text.partition("=")[2])
            return ShellCode("text", value, opaque="An alias changes what later commands mean.")
        case "trap" if len(arguments) > 1 and arguments[0].text not in ("-", "-p"):
            return ShellCode("text", arguments[0])
    return None


def code_in_wrapper(outer: Sequence[Word], inner: Sequence[Word]) -> ShellCode | None:
    """`watch` and `flock -c` pass their command to a shell."""
    if name_of(outer[0]) == "watch":
        return ShellCode("text", _joined(inner))
    if name_of(outer[0]) == "flock" and inner[0].text in ("-c", "--command") and inner[1:]:
        return ShellCode("text", inner[1])
    return None


def _joined(words: Sequence[Word]) -> Word:
    return Word(" ".join(word.text for word in words), computed=any(word.computed for word in words))


def _script(word: Word) -> ShellCode:
    if word.text in ("-", "/dev/stdin"):
        return ShellCode("input")
    return ShellCode(
        "stream" if word.pattern == PIPE_PATH or word.text.startswith(("/dev/", "/proc/")) else "file"
    )


def _shell(program: Word, words: Sequence[Word]) -> ShellCode:
    letters, position = "", 0
    while position < len(words) and (text := words[position].text).startswith(("-", "+")):
        position += 1
        if text in ("-", "--"):
            break
        if text.startswith("--"):
            position += text in ("--rcfile", "--init-file")
        else:
            letters += text
            position += text.count("o") + text.count("O")
    options, operands = words[:position], words[position:]
    harmless = all(word.literal and re.fullmatch(_HARMLESS_OPTION, word.text) for word in options)
    transparent = harmless and is_standard(program) and name_of(program) in _BASH_LIKE
    posix = name_of(program) in _BASH_LIKE - {"bash"}
    if "c" in letters and operands:
        return ShellCode("text", operands[0], operands[1:], transparent, posix)
    if operands and "s" not in letters:
        return _script(operands[0])
    return ShellCode("input", posix=posix)
