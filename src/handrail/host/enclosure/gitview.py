"""The settings that git gets in the sandbox: the user's identity, and hidden files to ignore."""

import os

from handrail.core.paths import is_within, shown_from
from handrail.core.places import Places
from handrail.host.enclosure import gitconfig
from handrail.host.enclosure.disk import holder_in, parent_of, read_text, write_own
from handrail.host.enclosure.gitconfig import Setting

_CARRIED = frozenset({
    "user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email",
    "init.defaultbranch", "core.autocrlf", "core.eol", "core.quotepath", "pull.rebase", "pull.ff",
    "merge.conflictstyle", "push.default", "safe.directory", "http.sslcainfo",
})  # fmt: skip
_SYSTEM_CONFIG = "/etc/gitconfig"


class GitView:
    """Its files stand in for git's system config, in a folder that commands can only read."""

    def __init__(self, places: Places, folder: str) -> None:
        self._places = places
        self._folder = folder
        self.config = f"{folder}/gitconfig"
        self._written: dict[str, str] = {}
        self._copies = 0
        self._ignore_file = f"{gitconfig.user_folder(places.home)}/ignore"
        self._carried = [s for path in gitconfig.user_files(places.home) for s in self._carry(path)]
        self._ignored = read_text(os.path.realpath(self._ignore_file))

    def ignore(self, hidden: frozenset[str], trees: dict[str, str]) -> None:
        """`trees` has the top of each working tree, with its git folder."""
        patterns: dict[str, list[str]] = {}
        for path in sorted(hidden):
            if is_within(path, self._places.workspace) and (top := holder_in(trees, parent_of(path))):
                patterns.setdefault(top, []).append(f"/{_literal(shown_from(top, path))}\n")
        settings = [Setting("include", None, "path", _SYSTEM_CONFIG)] * os.access(_SYSTEM_CONFIG, os.R_OK)
        settings += [*self._carried, self._excluding("ignore", [])]
        for number, (top, lines) in enumerate(patterns.items()):
            config = self._write(
                f"tree-{number}", gitconfig.render([self._excluding(f"ignore-{number}", lines)])
            )
            settings.append(Setting("includeif", f"gitdir:{_literal(trees[top])}", "path", config))
        self._write("gitconfig", gitconfig.render(settings))

    def _excluding(self, name: str, lines: list[str]) -> Setting:
        return Setting(
            "core", None, "excludesfile", self._write(name, "".join([self._ignored, "\n", *lines]))
        )

    def _carry(self, config: str) -> list[Setting]:
        """An included file becomes a filtered copy, so that git itself still weighs the condition."""
        carried = []
        for setting in gitconfig.read(config):
            if setting.key in _CARRIED or setting[:2] == ("filter", "lfs"):
                carried.append(setting)
            elif setting.key == "core.excludesfile":
                self._ignore_file = os.path.expanduser(setting.value)
            elif (included := gitconfig.included_file(setting, config)) and self._copies < 50:
                self._copies += 1
                copy = self._write(f"included-{self._copies}", gitconfig.render(self._carry(included)))
                condition = setting.subsection and setting.subsection.replace(":~/", f":{self._places.home}/")
                carried.append(setting._replace(subsection=condition, value=copy))
        return carried

    def _write(self, name: str, text: str) -> str:
        path = f"{self._folder}/{name}"
        if self._written.get(name) != text:
            write_own(path, os.fsencode(text))
            self._written[name] = text
        return path


def _literal(path: str) -> str:
    """A pattern that matches this path. A line break cannot be written in one."""
    return "".join("?" if char in "\r\n" else f"\\{char}" if char in "\\*?[ " else char for char in path)
