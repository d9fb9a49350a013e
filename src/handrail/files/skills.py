"""Finds Agent Skills: folders with a SKILL.md that starts with a name and a description."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from handrail.core.errors import Failed, HandrailError
from handrail.core.ports.session import Skill
from handrail.core.text import Document
from handrail.core.view import WorkspaceView
from handrail.files.walk import pass_over, walk

log = logging.getLogger(__name__)

PROJECT_FOLDERS = (".handrail/skills", ".claude/skills")
MANIFEST = "SKILL.md"
MOST_SKILLS = 200
MOST_FILES = 200
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
# With its quotes and comment, which a line keeps if the front matter is not YAML.
_FALSE = re.compile(r"""(?i)['"]?(false|no|off|0|null|~|)['"]?\s*(#.*)?""")


class SkillFolders:
    """Implements `Skills`. Of two with one name, the project's wins over the user's."""

    def __init__(self, view: WorkspaceView, user_folder: str, session_id: str) -> None:
        self._view = view
        self._user_folder = user_folder
        self._session_id = session_id

    def all(self) -> dict[str, Skill]:
        """Those that a model may load. One that it may not still hides a later one of its name."""
        places = [(os.path.join(self._view.root, name), True) for name in PROJECT_FOLDERS]
        skills: dict[str, Skill | None] = {}
        for folder, in_workspace in (*places, (self._user_folder, False)):
            for skill, is_for_models in self._skills_in(folder, in_workspace):
                skills.setdefault(skill.name, self._filled_in(skill) if is_for_models else None)
        return {name: skill for name, skill in skills.items() if skill}

    def files(self, skill: Skill) -> list[str]:
        """Links and dotfiles are left out: they may lead to a secret, or be one."""
        top = os.path.realpath(skill.folder)
        found = []
        for listing in islice(walk(top, lambda prefix: "/." not in f"/{prefix}", pass_over), MOST_FILES):
            for entry in listing.entries:
                name = listing.prefix + entry.name
                is_plain = entry.is_file(follow_symlinks=False) and not entry.name.startswith(".")
                if is_plain and (not skill.in_workspace or self._may_read(os.path.join(top, name))):
                    found.append(name)
        found.sort(key=lambda name: name.rpartition("/")[::2])
        return [name for name in found if name != MANIFEST][:MOST_FILES]

    def read(self, skill: Skill, file: str) -> str:
        return self._text(os.path.join(skill.folder, file), skill.in_workspace)

    def _filled_in(self, skill: Skill) -> Skill:
        values = {"SKILL_DIR": skill.folder, "PROJECT_DIR": self._view.root, "SESSION_ID": self._session_id}
        body = re.sub(r"\$\{CLAUDE_(\w+)\}", lambda found: values.get(found[1], found[0]), skill.body)
        return replace(skill, body=body)

    def _skills_in(self, folder: str, in_workspace: bool) -> Iterator[tuple[Skill, bool]]:
        names = sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
        for name in names[:MOST_SKILLS]:
            path = os.path.join(folder, name, MANIFEST)
            try:
                if os.path.isfile(path):
                    yield _parse(self._text(path, in_workspace), os.path.join(folder, name), in_workspace)
            except (HandrailError, OSError) as error:
                log.warning("The skill %s was left out: %s", path, error)

    def _text(self, path: str, in_workspace: bool) -> str:
        if not in_workspace:
            with open(path, "rb") as file:
                return Document(file.read(), path).text
        if not self._may_read(path):
            raise Failed(f"The policy does not let {path} be read.")
        return Document(self._view.read_bytes(self._view.resolve(path)), path).text

    def _may_read(self, path: str) -> bool:
        # A cloned project could link a skill to a secret.
        return self._view.may_read(self._view.resolve(path).path)


def _parse(text: str, folder: str, in_workspace: bool) -> tuple[Skill, bool]:
    """The skill, and whether a model may load it."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    front = _FRONT_MATTER.match(text)
    fields = _fields(front[1]) if front else {}
    body = text[front.end() :].strip() if front else text.strip()
    name = str(fields.get("name") or os.path.basename(folder))
    description = str(fields.get("description") or body.partition("\n")[0].lstrip("# "))
    description = " ".join(f"{description} {fields.get('when_to_use', '')}".split())
    skill = Skill(" ".join(name.split())[:64], description[:1024], body, folder, in_workspace)
    return skill, bool(_FALSE.fullmatch(fields.get("disable-model-invocation", "")))


def _fields(front_matter: str) -> dict[str, Any]:
    import yaml  # Most sessions have no skills.

    try:
        fields = yaml.load(front_matter, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # People write `description: Use when: ...`, which YAML refuses.
        fields = dict(re.findall(r"(?m)^([\w-]+): *(.+)", front_matter))
    if not isinstance(fields, dict):
        return {}
    return {key: value for key, value in fields.items() if isinstance(value, str)}
