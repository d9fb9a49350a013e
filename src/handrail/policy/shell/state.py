"""What is known about the shell at one point of a command line."""

import posixpath
from dataclasses import dataclass, replace
from typing import NamedTuple

from handrail.policy.shell.expansion import Variables
from handrail.policy.shell.model import Word
from handrail.policy.shell.syntax import Part

Folders = tuple[str, ...] | None

# Facts that are kept among the variables, under names that no variable can have.
EXITS_ON_ERROR = "set -e"
PRESENT = Part("text", "")

_MAX_FOLDERS = 16
_MAX_FOLDER_LENGTH = 1024
_MAX_VARIABLES = 64


@dataclass(frozen=True)
class ShellState:
    folders: Folders
    variables: Variables
    """The values that are certain. A function that is certainly defined is here too, as `name()`."""
    live: bool = True
    """False after `exit`. What follows is still judged, but tells nothing about other branches."""

    def merge(self, other: "ShellState") -> "ShellState":
        """What is true whichever of two ways was taken."""
        if self is other or self.live != other.live:
            return self if self.live else other
        folders = None
        if self.folders is not None and other.folders is not None:
            folders = tuple(dict.fromkeys(self.folders + other.folders))
        shared = {name: value for name, value in self.variables.items() if other.variables.get(name) == value}
        return ShellState(folders if folders and len(folders) <= _MAX_FOLDERS else None, shared, self.live)

    def assign(self, name: str, value: Part | None) -> "ShellState":
        variables = {key: known for key, known in self.variables.items() if key != name}
        if value is not None and len(variables) < _MAX_VARIABLES:
            variables[name] = value
        return replace(self, variables=variables)


START = ShellState((".",), {})


class Branches(NamedTuple):
    """The state after a command, by whether it succeeded."""

    success: ShellState
    failure: ShellState

    @property
    def either(self) -> ShellState:
        return self.success.merge(self.failure)


def path_of(word: Word) -> str:
    path = word.pattern or word.text
    return f"./{path}" if path.startswith("~") and not word.home else path


def enter(folders: Folders, target: Word) -> Folders:
    """Where `cd target` leads. Like bash, this takes `..` off the text without looking at links."""
    if not target.literal:
        return None
    path = path_of(target)
    if path.startswith(("/", "~")):
        folders = (".",)
    if folders is None or len(path) + max(map(len, folders)) > _MAX_FOLDER_LENGTH:
        return None
    joined = (path if target.home else posixpath.join(folder, path) for folder in folders)
    return tuple(dict.fromkeys(map(_normalise, joined)))


def _normalise(path: str) -> str:
    if path.startswith("~"):
        return f"~/{posixpath.normpath('.' + path[1:])}".removesuffix("/.")
    path = posixpath.normpath(path)
    return f"./{path}" if path.startswith("~") else path
