"""The compilers and interpreters that PATH and the workspace's virtual environment lead to."""

import os
import sys
from collections.abc import Mapping
from functools import partial

from handrail.core.paths import is_within, name_of, outermost, parent_of, within_any
from handrail.files.disk import entries, link_target, read_text, real_path, signature
from handrail.files.trusted import is_out_of_reach
from handrail.protection.downloads import find_downloads
from handrail.protection.node_packages import NodePackages, find_node_packages
from handrail.protection.survey import Looks, Survey

_SYSTEM = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/snap", "/nix/store",
    "/gnu/store", "/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/fs/cgroup",
    "/sys/kernel/mm/transparent_hugepage", "/var/lib/dpkg", "/var/lib/ca-certificates",
    "/var/cache/fontconfig",
)  # fmt: skip
_MACOS_SYSTEM = ("/System", "/Library", "/Applications", "/private/var/db/timezone", "/private/var/select")
# A version manager's programs need its whole folder. Each is given with the variable that finds it, and
# its usual places under the home.
MANAGERS = {
    "PYENV_ROOT": (".pyenv",),
    "RBENV_ROOT": (".rbenv",),
    "NODENV_ROOT": (".nodenv",),
    "GOENV_ROOT": (".goenv",),
    "NVM_DIR": (".nvm", ".config/nvm"),
    "VOLTA_HOME": (".volta",),
    "SDKMAN_DIR": (".sdkman",),
    "ASDF_DATA_DIR": (".asdf",),
    "MISE_DATA_DIR": (".local/share/mise",),
    "RUSTUP_HOME": (".rustup",),
    "ELAN_HOME": (".elan",),
    "GHCUP_HOME": (".ghcup",),
    "OPAMROOT": (".opam",),
    "PERLBREW_ROOT": ("perl5/perlbrew",),
}
_HOME_VARIABLES = ("JAVA_HOME", "GOROOT", "DOTNET_ROOT", "CONDA_PREFIX", "VIRTUAL_ENV")
_INSTALLATION_MARKS = (
    "conda-meta", "lib/node_modules", "lib/rustlib", "lib/ruby", "lib/perl5", "lib/gcc", "lib/clang",
    "lib/jvm.cfg", "lib/erlang", "pkg/tool", "host/fxr", "Cellar", "bin/m2.conf", "init.d/readme.txt",
)  # fmt: skip
_VENV_PARTS = ("pyvenv.cfg", "bin", "lib", "lib64", "include", "share")
_VENV_NAMES = (".venv", "venv", "env", ".env")
# Other system folders of programs are long, and their links stay among system folders.
_LINK_FARMS = ("/usr/local/bin",)


def search_path(variables: Mapping[str, str]) -> list[str]:
    """The user's PATH, less relative entries, which would find whatever the current folder holds."""
    folders = variables.get("PATH", os.defpath).split(os.pathsep)
    return list(dict.fromkeys(os.path.normpath(folder) for folder in folders if folder.startswith("/")))


def manager_folders(home: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Where each installed version manager is, by the variable that tells it so."""
    found = {}
    for variable, usual in MANAGERS.items():
        for folder in (variables.get(variable, ""), *(f"{home}/{place}" for place in usual)):
            if folder.startswith("/") and os.path.isdir(folder):
                found[variable] = os.path.realpath(folder)
                break
    return found


def uv_pythons(home: str, variables: Mapping[str, str]) -> str:
    return os.path.realpath(variables.get("UV_PYTHON_INSTALL_DIR") or f"{home}/.local/share/uv/python")


class Toolchains:
    """Collects folders to make readable. It takes no more around a program than the program needs."""

    def __init__(self, workspace: str, variables: Mapping[str, str]) -> None:
        self._workspace = workspace
        self._variables = variables
        self._home = os.path.realpath(os.path.expanduser("~"))
        names = _SYSTEM + _MACOS_SYSTEM if sys.platform == "darwin" else _SYSTEM
        self.system = outermost({os.path.realpath(name) for name in names if os.path.isdir(name)})
        self._looked_at: object = None
        self._found: set[str] = set()
        self._seen: set[str] = set()
        self.node_packages = Survey(self._find_node_packages)
        self.downloads = Survey(partial(find_downloads, workspace, self._home, variables))

    def find(self) -> tuple[str, ...]:
        """It is slow, so it searches again only when a folder on PATH or a virtual environment changes."""
        workspace, variables = self._workspace, self._variables
        on_path = [folder for folder in search_path(variables) if not is_within(folder, workspace)]
        venvs = [*(f"{workspace}/{name}" for name in _VENV_NAMES), variables.get("VIRTUAL_ENV", "")]
        paths = (*(f"{folder}/." for folder in on_path), *(f"{venv}/pyvenv.cfg" for venv in venvs))
        if (looked_at := list(map(signature, paths))) != self._looked_at:
            self._found, self._seen = set(), set()
            self._search(on_path, venvs)
            self._looked_at = looked_at
        return outermost(self._found)

    def _search(self, on_path: list[str], venvs: list[str]) -> None:
        self._managers = manager_folders(self._home, self._variables)
        self._uv_pythons = uv_pythons(self._home, self._variables)
        for folder in filter(self._is_beyond_commands, on_path):
            if not _is_of_node_modules(folder):
                self._add_path_entry(os.path.realpath(folder))
        homes = (self._variables.get(name, "") for name in _HOME_VARIABLES)
        for folder in (sys.prefix, sys.base_prefix, *homes):
            if self._is_beyond_commands(folder):
                self._add_installation(os.path.realpath(folder))
        self._add(os.path.realpath(f"{parent_of(__file__)}/../.."))
        for venv in venvs:
            if venv.startswith("/") and not self._is_beyond_commands(venv):
                self._add_base_python(venv)

    def _find_node_packages(self, looks: Looks) -> NodePackages:
        programs = []
        for folder in filter(_is_of_node_modules, search_path(self._variables)):
            looks.is_folder(folder)  # A link above it may come to lead elsewhere.
            real = f"{real_path(parent_of(parent_of(folder))).rstrip('/')}/node_modules/.bin"
            if self._is_beyond_commands(folder) and real_path(real) == real and looks.is_folder(real):
                programs.append(real)
        return find_node_packages(self._workspace, self._home, programs, looks)

    def _is_beyond_commands(self, path: str) -> bool:
        """Not if it passes through the workspace, by whatever name: a command could aim it anywhere."""
        return is_out_of_reach(path, [self._workspace])

    def _add(self, path: str) -> None:
        too_wide = is_within(self._home, path) or is_within(self._workspace, path)
        too_wide = too_wide or path in (f"{self._home}/.local", f"{self._home}/.config", "/tmp", "/var/tmp")
        if not too_wide and not self._is_open(path) and os.path.exists(path):
            self._found.add(path)

    def _is_open(self, path: str) -> bool:
        return is_within(path, self._workspace) or within_any(path, self.system)

    def _add_path_entry(self, folder: str) -> None:
        if self._is_open(folder) and folder not in _LINK_FARMS:
            return
        is_project = os.path.lexists(f"{folder}/.git")
        if not is_project:
            self._add(folder)
        self._add_surroundings(folder)
        for entry in entries(folder):
            if is_project and entry.is_file(follow_symlinks=False) and os.access(entry.path, os.X_OK):
                self._add(entry.path)
            if entry.name in ("rustup", "cargo") and "RUSTUP_HOME" in self._managers:
                self._add(self._managers["RUSTUP_HOME"])
            elif entry.name == "uv":
                self._add(self._uv_pythons)
            if entry.is_symlink():
                self._add_linked_program(entry.path)

    def _add_linked_program(self, link: str) -> None:
        # Step by step, since a link such as pipx's leads through one toolchain into another.
        for _ in range(8):
            if (aim := link_target(link)) is None:
                return
            target = os.path.normpath(os.path.join(parent_of(link), aim))
            if parent_of(target) != parent_of(link):
                if self._is_open(target):
                    return
                folder = os.path.realpath(parent_of(target))
                target = f"{folder}/{name_of(target)}"
                if self._is_open(target) or not os.path.isfile(target) or not os.access(target, os.X_OK):
                    return
                self._add(os.path.realpath(target))
                self._add_surroundings(folder)
            link = target

    def _add_surroundings(self, folder: str) -> None:
        """What the programs in `folder` need besides themselves."""
        for root in (*self._managers.values(), self._uv_pythons):
            if is_within(folder, root):
                self._add(root)
                return
        if "/lib/node_modules/" in folder:
            self._add(folder[: folder.index("/lib/node_modules/")] + "/lib/node_modules")
        elif folder == f"{self._home}/.local/bin":
            self._add(os.path.realpath(f"{self._home}/.local/lib"))
        else:
            in_prefix = name_of(folder) in ("bin", "sbin", "condabin")
            self._add_installation(parent_of(folder) if in_prefix else folder)

    def _add_installation(self, prefix: str) -> None:
        if prefix in self._seen or self._is_open(prefix):
            return
        self._seen.add(prefix)
        if os.path.isfile(f"{prefix}/pyvenv.cfg"):
            # A virtual environment may share its folder with a project.
            for part in _VENV_PARTS:
                if not os.path.islink(f"{prefix}/{part}"):
                    self._add(f"{prefix}/{part}")
            self._add_base_python(prefix)
        elif _is_python(prefix) or any(os.path.exists(f"{prefix}/{mark}") for mark in _INSTALLATION_MARKS):
            self._add(prefix)

    def _add_base_python(self, venv: str) -> None:
        """A command can write a `pyvenv.cfg`, so only a real Python installation is taken from one."""
        for line in read_text(f"{venv}/pyvenv.cfg").splitlines():
            key, _, value = (part.strip() for part in line.partition("="))
            if key != "home" or not value.startswith("/") or "\0" in value:
                continue
            for program in (f"{value}/python3", f"{venv}/bin/python"):
                prefix = parent_of(parent_of(os.path.realpath(program)))
                if not self._is_open(prefix) and _is_python(prefix):
                    self._add(self._uv_pythons if is_within(prefix, self._uv_pythons) else prefix)


def _is_of_node_modules(folder: str) -> bool:
    return folder.endswith("/node_modules/.bin")


def _is_python(prefix: str) -> bool:
    libraries = (entry for entry in entries(f"{prefix}/lib") if entry.name.startswith(("python", "pypy")))
    return any(os.path.isfile(f"{library.path}/os.py") for library in libraries)
