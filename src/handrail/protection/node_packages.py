"""The Node packages outside the workspace that it needs: those hoisted above it, and those behind PATH.

A command may have made any link, in this session or in one on a wider folder. So no link opens anything here,
and neither does a file in the workspace.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any, NamedTuple

from handrail.core.paths import is_within, lineage, parent_of
from handrail.files.disk import look, real_path
from handrail.policy.secret_files import SecretKind, secret_kind
from handrail.protection.survey import Looks

_SHARED_SETTINGS = re.compile(
    r"package(-lock)?\.json|yarn\.lock|pnpm-(lock|workspace)\.yaml|(lerna|nx|turbo|biome)\.jsonc?"
    r"|[jt]sconfig[\w.-]*\.json|\.(gitignore|gitattributes|editorconfig|nvmrc|node-version)"
    r"|\.(babel|browserslist|c8|eslint|mocha|nyc|prettier|stylelint|swc)(rc|ignore)(\.\w+)?"
    r"|(babel|eslint|jest|postcss|prettier|stylelint|vitest)\.(base|config|preset|shared|workspace)[\w.]*"
)
"""What tools look for in the folders above a package, or what its own settings extend."""
_MANAGER_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml")
_LOGIN = re.compile(r"auth|token|passw|secret|key|://[^/\s]*@", re.IGNORECASE)
_PLAIN_SETTING = re.compile(r"[\w\[\]-]+ *[=: ] *\"?([a-z*@/.~^-]{0,30}|\.yarn/[\w./-]+)\"?|")
_KEY_FILE = re.compile(
    r".*\.(pem|key|p12|pfx|jks|keystore|tfvars|tfstate|env)|(credentials|secrets?)\.(json|ya?ml)"
    r"|id_(rsa|dsa|ecdsa|ed25519)\w*"
)
_DEEPEST_PACKAGE = 6
_MOST_FOLDERS = 5000
_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")


class NodePackages(NamedTuple):
    installed: tuple[str, ...]
    """`node_modules` folders, and the files of settings around them."""
    sources: tuple[str, ...]
    """A monorepo's other packages, in which the person works."""
    secrets: tuple[str, ...]


def find_node_packages(workspace: str, home: str, programs: Iterable[str], looks: Looks) -> NodePackages:
    """`programs` are the `node_modules/.bin` folders on PATH, with no link in them."""
    search = _Search(workspace, home, looks)
    above = search.projects(parent_of(workspace))
    for folder in above:
        search.add_modules(folder)
        search.add_settings(folder)
        search.add_manifests(folder)
        search.add_members(folder, needed_by=[workspace])
    for folder in programs:
        project = parent_of(parent_of(folder))
        leads = [real_path(entry.path) for entry in looks.entries(folder) if entry.is_symlink()]
        search.add_modules(project)
        for top in search.projects(project):
            search.add_modules(top)
            search.add_members(top, needed_by=leads)
    return NodePackages(
        *(tuple(sorted(found)) for found in (search.installed, search.sources, search.secrets))
    )


class _Search:
    def __init__(self, workspace: str, home: str, looks: Looks) -> None:
        self._workspace, self._home, self._looks = workspace, home, looks
        self.installed: set[str] = set()
        self.sources: set[str] = set()
        self.secrets: set[str] = set()

    def projects(self, start: str) -> list[str]:
        """From `start` up to the last folder with a `node_modules`, short of a home or shared folder."""
        folders = list(takewhile(self._is_the_persons, lineage(start)))
        while folders and not self._looks.is_folder(f"{folders[-1]}/node_modules"):
            folders.pop()
        return folders

    def add_modules(self, project: str) -> None:
        modules, looks = f"{project}/node_modules", self._looks
        if modules in self.installed or is_within(self._workspace, modules) or not looks.is_folder(modules):
            return
        self.installed.add(modules)
        # What was published holds no secret of the person's, so the top of each package is deep enough.
        unnoted = Looks()
        packages = [entry.path for entry in unnoted.folders(modules)]
        packages += [
            each.path for scope in packages if "/node_modules/@" in scope for each in unnoted.folders(scope)
        ]
        for entry in (entry for folder in (modules, *packages) for entry in unnoted.entries(folder)):
            # Bundlers keep code in `.cache` with the values of variables filled in.
            is_dotenv = secret_kind(entry.name) is SecretKind.DOTENV
            self._hide_if(is_dotenv or entry.name in (".npmrc", ".ssh", ".cache"), entry)

    def add_settings(self, folder: str) -> None:
        for entry in self._looks.entries(folder):
            is_setting = _SHARED_SETTINGS.fullmatch(entry.name) or self._is_plain(entry)
            if is_setting and entry.is_file(follow_symlinks=False):
                self.installed.add(entry.path)

    def add_manifests(self, top: str) -> None:
        """A package manager reads that of every package, before it runs a script in one."""
        for member in self._members(top):
            if not is_within(member, self._workspace) and self._manifest(member):
                self.installed.add(f"{member}/package.json")

    def add_members(self, top: str, needed_by: list[str]) -> None:
        """The packages that a monorepo declares, if one of those paths lies in one of them."""
        members, (patterns, of_pnpm) = self._members(top), self._declared(top)
        if not any(is_within(path, member) for path in needed_by for member in members):
            return
        excluded = [os.path.normpath(pattern[1:]) for pattern in patterns if pattern.startswith("!")]
        for member in members:
            relative = member[len(top) + 1 :]
            names = (relative, f"{relative}/", f"/{relative}/")
            is_excluded = any(fnmatchcase(name, pattern) for name in names for pattern in excluded)
            if is_excluded or is_within(self._workspace, member) or not (manifest := self._manifest(member)):
                continue
            # pnpm's links lie in the workspace, where they prove nothing. The others link at the top.
            if of_pnpm or real_path(f"{top}/node_modules/{manifest.get('name', relative)}") == member:
                self._add_source(member)

    def _declared(self, top: str) -> tuple[list[str], bool]:
        """The patterns of its packages' folders, and whether they are pnpm's."""
        of_pnpm = _patterns(_from_yaml(self._looks.text(f"{top}/pnpm-workspace.yaml")))
        return of_pnpm or _patterns(self._manifest(top).get("workspaces")), bool(of_pnpm)

    def _members(self, top: str) -> set[str]:
        return {folder for pattern in self._declared(top)[0] for folder in self._matching(top, pattern)}

    def _add_source(self, package: str) -> None:
        self.sources.add(package)
        folders = [package]
        for folder in folders:
            for entry in self._looks.entries(folder):
                is_doubtful = entry.name.startswith(".") or _KEY_FILE.fullmatch(entry.name) is not None
                is_secret = is_doubtful and not _SHARED_SETTINGS.fullmatch(entry.name)
                is_searched = (
                    not is_secret and entry.name != "node_modules" and entry.is_dir(follow_symlinks=False)
                )
                # What is too deep to search is hidden whole.
                self._hide_if(is_secret or (is_searched and len(folders) > _MOST_FOLDERS), entry)
                folders += [entry.path] * (is_searched and len(folders) <= _MOST_FOLDERS)

    def _hide_if(self, is_secret: bool, entry: os.DirEntry[str]) -> None:
        if is_secret and not entry.is_symlink():
            self.secrets.add(entry.path)

    def _is_plain(self, entry: os.DirEntry[str]) -> bool:
        """Whether it holds a package manager's settings, and nothing that could be a login."""
        if entry.name not in _MANAGER_SETTINGS or not (text := self._looks.text(entry.path)):
            return False
        lines = (line.strip() for line in text.splitlines())
        return not _LOGIN.search(text) and all(map(_PLAIN_SETTING.fullmatch, lines))

    def _is_the_persons(self, folder: str) -> bool:
        found, owners = look(folder), (os.geteuid(), (own := look(self._workspace)) and own.st_uid)
        is_shared = folder in _SHARED_FOLDERS or is_within(self._home, folder)
        return not is_shared and found is not None and found.st_uid in owners

    def _manifest(self, package: str) -> dict[str, Any]:
        try:
            manifest = json.loads(self._looks.text(f"{package}/package.json").lstrip("\ufeff"))
        except (ValueError, RecursionError):
            return {}
        return manifest if isinstance(manifest, dict) else {}

    def _matching(self, top: str, pattern: str) -> Iterator[str]:
        """By listing, so that neither `..` nor a link leads out."""
        names = os.path.normpath(pattern).split("/")
        pending = [(top, 0, 0)]
        while pending:
            folder, matched, depth = pending.pop()
            if matched == len(names):
                yield from [folder] * (folder != top)
            elif folder == self._workspace:
                yield folder
            elif depth < _DEEPEST_PACKAGE:
                is_any_depth = names[matched] == "**"
                pending += [(folder, matched + 1, depth)] * is_any_depth
                pending += (
                    (entry.path, matched + (not is_any_depth), depth + 1)
                    for entry in self._looks.folders(folder)
                    if entry.name != "node_modules"
                    and entry.name[0] != "."
                    and fnmatchcase(entry.name, names[matched])
                )


def _from_yaml(text: str) -> object:
    if not text:
        return None
    import yaml

    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError):
        return None


def _patterns(declared: object) -> list[str]:
    listed = declared.get("packages") if isinstance(declared, dict) else declared
    return [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []
