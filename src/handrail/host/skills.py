"""Finds Agent Skills: folders with a SKILL.md that starts with a name and a description."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from handrail.core.errors import HandrailError
from handrail.core.ports.files import WorkspaceView
from handrail.core.ports.session import Skill
from handrail.core.text import Document

log = logging.getLogger(__name__)

PROJECT_FOLDERS = (".handrail/skills", ".claude/skills")
MOST_SKILLS = 200
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)


class SkillFolders:
    """Implements `Skills`. Of two with one name, the project's wins over the user's."""

    def __init__(self, view: WorkspaceView, user_folder: str) -> None:
        self._view = view
        self._user_folder = user_folder

    def all(self) -> dict[str, Skill]:
        places = [(os.path.join(self._view.root, name), self._read_project_file) for name in PROJECT_FOLDERS]
        skills: dict[str, Skill] = {}
        for folder, read in (*places, (self._user_folder, _read_user_file)):
            for skill in _skills_in(folder, read):
                skills.setdefault(skill.name, skill)
        return skills

    def _read_project_file(self, path: str) -> bytes:
        # A cloned project could link its SKILL.md to a secret.
        target = self._view.resolve(path)
        if not self._view.may_read(target.path):
            raise HandrailError("the policy does not let it be read")
        return self._view.read_bytes(target)


def _read_user_file(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _skills_in(folder: str, read: Callable[[str], bytes]) -> Iterator[Skill]:
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
    for name in names[:MOST_SKILLS]:
        path = os.path.join(folder, name, "SKILL.md")
        try:
            if os.path.isfile(path):
                yield _parse(Document(read(path), path).text, os.path.join(folder, name))
        except (HandrailError, OSError) as error:
            log.warning("The skill %s was left out: %s", path, error)


def _parse(text: str, folder: str) -> Skill:
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    front = _FRONT_MATTER.match(text)
    fields = _fields(front[1]) if front else {}
    body = text[front.end() :].strip() if front else text.strip()
    name = str(fields.get("name") or os.path.basename(folder))
    description = str(fields.get("description") or body.partition("\n")[0].lstrip("# "))
    return Skill(" ".join(name.split())[:64], " ".join(description.split())[:1024], body, folder)


def _fields(front_matter: str) -> dict[str, Any]:
    import yaml

    try:
        fields = yaml.load(front_matter, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # People write `description: Use when: ...`, which YAML refuses.
        fields = dict(re.findall(r"(?m)^(\w+): *(.+)", front_matter))
    return (
        {key: value for key, value in fields.items() if isinstance(value, str)}
        if isinstance(fields, dict)
        else {}
    )
