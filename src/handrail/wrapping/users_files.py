"""The user's own setup of an agent, as it is on the host. Nothing here writes to it."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from string import Template

from handrail.core.errors import ConfigError
from handrail.core.paths import is_within, parent_of
from handrail.core.recipes import AgentFileSettings, RecipeSettings
from handrail.core.wording import size
from handrail.files.disk import read_small
from handrail.files.trusted import is_out_of_reach
from handrail.wrapping import tables
from handrail.wrapping.arguments import flag_values, single_settings
from handrail.wrapping.project_files import ProjectSetup, dotenv_at
from handrail.wrapping.references import with_files
from handrail.wrapping.tables import LARGEST_FILE, Table


def is_a_file(name: str) -> bool:
    """Other settings come from a variable or a flag."""
    return not name.startswith(("$", "-"))


class UsersFiles:
    def __init__(
        self,
        recipe: RecipeSettings,
        variables: Mapping[str, str],
        workspace: str,
        folder: str,
        arguments: Sequence[str] = (),
    ) -> None:
        """`folder` is where the agent starts."""
        self.home = os.path.realpath(os.path.expanduser("~"))
        self.recipe, self.workspace, self.folder = recipe, workspace, folder
        self.variables, self.arguments = dict(variables), list(arguments)
        self.project = ProjectSetup(recipe, workspace, folder, self.home)
        for name in recipe.env_files:
            if name.startswith("./"):
                self.project.take_dotenv(name, self.variables)
            else:
                self.variables = dotenv_at(os.path.realpath(self.locate(name))) | self.variables
        files = {found: its for name, its in recipe.files.items() for found in self._names_for(name)}
        self.tables = {name: self._read(name) for name in files}
        """Each is empty if the user has no such file."""
        for its in recipe.files.values():
            if its.flag:
                files[its.flag] = AgentFileSettings(variables=its.variables)
                self.tables[its.flag] = self._take_flag(its.flag)
        self.recipe = replace(recipe, files=files)
        for name, its in files.items():
            found = tables.find(self.tables[name], f"{its.variables}.*") if its.variables else ()
            self.variables |= {keys[-1]: str(value) for keys, value in found}
        self.single_settings = single_settings(arguments, recipe.setting_flags)

    def locate(self, name: str) -> str:
        """Where the user has what a recipe names by its usual path under the home."""
        usual, place = self._moved(name)
        return place + name[len(usual) :]

    def has_set(self, setting: str) -> bool:
        """`setting` is `FLAG=VALUE` or `PLACE=VALUE`."""
        name, _, wanted = setting.partition("=")
        found = (value for table in self.tables.values() for _, value in tables.find(table, name))
        return wanted in (*found, *(value for _, value in flag_values(self.arguments, [name])))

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

    def _names_for(self, pattern: str) -> list[str]:
        return [name for name, _ in self.matching(pattern)] if "*" in pattern else [pattern]

    def _take_flag(self, flag: str) -> Table:
        """The last one counts. A file in the workspace is left to the agent."""
        for place, value in list(flag_values(self.arguments, [flag]))[-1:]:
            if value.lstrip().startswith("{"):
                del self.arguments[place]
                return self._parse(flag, flag, os.fsencode(value))
            if is_out_of_reach(path := os.path.normpath(os.path.join(self.folder, value)), [self.workspace]):
                del self.arguments[place]
                return self._load(flag, path)
        return {}

    def _read(self, name: str) -> Table:
        if not is_a_file(name):
            return self._parse(name, name, os.fsencode(self.variables.get(name[1:], "")))
        return self._load(name, path) if os.path.exists(path := self.locate(name)) else {}

    def _load(self, name: str, path: str) -> Table:
        if (content := read_small(os.path.realpath(path), LARGEST_FILE)) is None:
            raise ConfigError(f"Cannot read {path}. It has to be a file of up to {size(LARGEST_FILE)}.")
        return self._parse(name, path, content)

    def _parse(self, name: str, source: str, content: bytes) -> Table:
        try:
            table = tables.parse(name, content)
        except ValueError as error:
            raise ConfigError(
                f"The agent's settings in {source} cannot be read: {error}. Mend them."
            ) from None
        if self.recipe.includes_files:
            folder = parent_of(source) if source.startswith("/") else self.folder
            table = tables.with_texts(table, lambda keys, text: with_files(text, folder, self.workspace))
        return table
