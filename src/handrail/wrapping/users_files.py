"""The user's own setup of an agent, as it is on the host. Nothing here writes to it."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from string import Template

from handrail.core.encodings import decode
from handrail.core.errors import ConfigError
from handrail.core.paths import is_within
from handrail.core.settings import RecipeSettings
from handrail.core.wording import size
from handrail.files.disk import read_small
from handrail.secrets.settings_files import parse_dotenv
from handrail.wrapping import tables
from handrail.wrapping.tables import Table

LARGEST_FILE = 64 * 1024 * 1024
REFERENCE = re.compile(r"\$(\w+)|(?:\$\{|\{env:)(\w+)(?::-([^}]*))?\}")
"""The ways in which agents' settings name a variable."""


class UsersFiles:
    def __init__(self, recipe: RecipeSettings, variables: Mapping[str, str], folder: str) -> None:
        """`folder` is where the agent starts."""
        self.home = os.path.realpath(os.path.expanduser("~"))
        self.recipe, self.folder = recipe, folder
        self.variables = dict(variables)
        self.tables = {name: self._read(name) for name in recipe.files}
        """Each is empty if the user has no such file."""
        self.of_project: dict[str, str] = {}
        """The variables in the project's files, which the agent can write. They may be keys, and no more."""
        for name in recipe.env_files:
            is_of_project = name.startswith("./")
            path = f"{folder}/{name}" if is_of_project else os.path.realpath(self.locate(name))
            values = parse_dotenv(decode(content)).values if (content := read_small(path)) else {}
            for key, value in values.items():
                (self.of_project if is_of_project else self.variables).setdefault(key, value)
        for name, file in recipe.files.items():
            for keys, value in (
                tables.find(self.tables[name], f"{file.variables}.*") if file.variables else ()
            ):
                self.variables[keys[-1]] = str(value)

    def locate(self, name: str) -> str:
        """Where the user has what a recipe names by its usual path under the home."""
        usual, place = self._moved(name)
        return place + name[len(usual) :]

    def matching(self, pattern: str) -> Iterator[tuple[str, str]]:
        """Each entry's usual path under the home, and where it is."""
        usual, place = self._moved(pattern)
        for path in sorted(glob.glob(glob.escape(place) + pattern[len(usual) :])):
            yield usual + path[len(place) :], path

    def _moved(self, name: str) -> tuple[str, str]:
        for usual, place in self.recipe.moved.items():
            is_set = all(self.variables.get(each) for each in Template(place).get_identifiers())
            if is_set and is_within(name, usual):
                moved = os.path.expanduser(Template(place).safe_substitute(self.variables))
                return usual, os.path.normpath(os.path.join(self.folder, moved))
        return "", f"{self.home}/"

    def _read(self, name: str) -> Table:
        if name.startswith("$"):
            path, content = name, os.fsencode(self.variables.get(name[1:], ""))
        elif not os.path.exists(path := self.locate(name)):
            return {}
        elif (found := read_small(os.path.realpath(path), LARGEST_FILE)) is None:
            raise ConfigError(f"Cannot read {path}. It has to be a file of up to {size(LARGEST_FILE)}.")
        else:
            content = found
        try:
            return tables.parse(name, content)
        except ValueError as error:
            raise ConfigError(f"The agent's settings in {path} cannot be read: {error}. Mend them.") from None


def expanded(text: str, variables: Mapping[str, str]) -> str:
    """A variable that is not set stays as it was written, unless it has a default."""
    return REFERENCE.sub(
        lambda found: variables.get(found[1] or found[2]) or (found[0] if found[3] is None else found[3]),
        text,
    )
