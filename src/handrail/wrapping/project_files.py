"""The project's settings for an agent. It can write them, so they never say where a user's key goes."""

import glob
import os
from collections.abc import Container, Iterator
from contextlib import suppress

from handrail.core.encodings import decode
from handrail.core.paths import ancestors, is_within, lineage
from handrail.core.recipes import ProjectFileSettings, RecipeSettings
from handrail.files.disk import read_small
from handrail.protection.repository import find_repository
from handrail.secrets.settings_files import parse_dotenv
from handrail.wrapping import tables
from handrail.wrapping.tables import LARGEST_FILE, Table


class ProjectSetup:
    def __init__(self, recipe: RecipeSettings, workspace: str, folder: str, home: str) -> None:
        self._folder, self._home = folder, home
        repository = find_repository(workspace, home, ())
        top = repository.top if repository else workspace
        self._folders_above = [each for each in ancestors(workspace) if is_within(each, top)]
        self.variables: dict[str, str] = {}
        self.files: dict[str, ProjectFileSettings] = {}
        """By their paths from `folder`, each with `./` before it."""
        self.tables: dict[str, Table] = {}
        for name, its in recipe.project_files.items():
            inside = [name] * is_within(self.locate(name), workspace)
            for found in (*inside, *(os.path.relpath(path, folder) for path in self.above(name))):
                with suppress(ValueError):  # The agent cannot read it either.
                    table = tables.parse(name, read_small(self.locate(found), LARGEST_FILE) or b"")
                    self.files[f"./{found}"], self.tables[f"./{found}"] = its, table

    def locate(self, name: str) -> str:
        return os.path.realpath(os.path.join(self._folder, name))

    def above(self, pattern: str) -> Iterator[str]:
        """In the folders of the repository above the workspace. A link is left out: it may lead anywhere."""
        for folder in self._folders_above:
            found = glob.glob(os.path.join(glob.escape(folder), pattern.removeprefix("./")))
            yield from (path for path in found if os.path.realpath(path) == path)

    def take_dotenv(self, name: str, already_set: Container[str]) -> None:
        """From the nearest file of this name."""
        above = (each for each in lineage(self._folder) if each != self._home)
        path = next(filter(os.path.isfile, (f"{each}/{name}" for each in above)), "")
        found = {key: value for key, value in dotenv_at(path).items() if key not in already_set}
        self.variables = found | self.variables


def dotenv_at(path: str) -> dict[str, str]:
    return dict(parse_dotenv(decode(read_small(path) or b"")).values)
