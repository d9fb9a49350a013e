"""The variables that commands get: a short allowlist, so that tokens stay out."""

import os
import shutil
from collections.abc import Mapping
from fnmatch import fnmatchcase

from handrail.core.environment import CERTIFICATE_VARIABLES
from handrail.core.paths import is_within, within_any
from handrail.core.places import Places
from handrail.core.ports.sandbox import Backend
from handrail.core.settings import SandboxSettings, Settings
from handrail.files.disk import entries
from handrail.files.trusted import find_trusted, trusted_path
from handrail.protection.downloads import DOWNLOADERS, kept_in_project
from handrail.protection.toolchains import (
    MANAGERS,
    manager_folders,
    search_path,
    uv_pythons,
)

_INHERITED = frozenset({
    "LANG", "LANGUAGE", "TZ", "TERM", "COLORTERM", "NO_COLOR", "USER", "LOGNAME", "CI", "SOURCE_DATE_EPOCH",
    "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN",
    "JAVA_HOME", "GOROOT", "GOFLAGS", "GOTOOLCHAIN", "DOTNET_ROOT", "CC", "CXX", "SDKROOT", "DEVELOPER_DIR",
    "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "RUST_BACKTRACE", "UV_NATIVE_TLS",
    "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
})  # fmt: skip
_INDEX_VARIABLES = frozenset({
    "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "NPM_CONFIG_REGISTRY",
    "npm_config_registry", "GOPROXY",
})  # fmt: skip
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    # Git then keeps the message that it proposes, so a merge or `rebase --continue` goes through.
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
}
_INSIDE = {
    "HANDRAIL_SANDBOX": "1",
    # The workspace is a mount of its own, apart from a repository above it and from the caches.
    "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",
    "UV_LINK_MODE": "copy",
    # These checks would ask the user about a host for nothing.
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_update_notifier": "false",
}
_OF_THE_HOST = frozenset({
    *MANAGERS, "CARGO_HOME", "GOPATH", "SSH_AUTH_SOCK", "DISPLAY", "WAYLAND_DISPLAY", "DOCKER_HOST",
    "DBUS_SESSION_BUS_ADDRESS", "GIT_CONFIG_GLOBAL", "GNUPGHOME", *(tool.variable for tool in DOWNLOADERS),
})  # fmt: skip
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_READ = {
    "PATH",
    "UV_PYTHON_INSTALL_DIR",
    *_INHERITED,
    *_INDEX_VARIABLES,
    *_OF_THE_HOST,
    *CERTIFICATE_VARIABLES,
}

Variables = Mapping[str, str]


def bearing_on_commands(variables: Variables, settings: Settings) -> dict[str, str]:
    """What commands get, and what decides what they see. Callers that agree in it can share a sandbox."""
    return {
        name: value
        for name, value in variables.items()
        if name in _READ
        or name.startswith(("LC_", "XDG_"))
        or name.lower() in _PROXIES
        or name in settings.secrets
        or any(fnmatchcase(name, glob) for glob in settings.sandbox.pass_env)
    }


def anchored(variables: Variables, folder: str) -> dict[str, str]:
    """With the paths that Handrail follows as a process in that folder means them."""
    paths = {
        name: os.pathsep.join(os.path.join(folder, path) for path in value.split(os.pathsep))
        for name in ("GIT_CONFIG_GLOBAL", "UV_PYTHON_INSTALL_DIR", *CERTIFICATE_VARIABLES)
        if (value := variables.get(name)) and not value.startswith("/")
    }
    return {**variables, **paths}


def host_environment(settings: SandboxSettings, places: Places, variables: Variables) -> dict[str, str]:
    """For a command outside the sandbox: the user's real home and desktop, but still none of their tokens."""
    kept = {
        name: value
        for name, value in variables.items()
        if name in _OF_THE_HOST or name.startswith("XDG_") or (name.lower() in _PROXIES and "@" not in value)
    }
    kept |= {"HOME": places.home, "PATH": os.pathsep.join(_resolved_path(places, variables))}
    return {**_inherited(variables), **kept, **_chosen(settings, variables)}


def sandbox_environment(
    settings: SandboxSettings, places: Places, variables: Variables, own: dict[str, str]
) -> dict[str, str]:
    """`own` holds what the runner adds. The user's settings have the last word."""
    found = {name: _resolved(value) for name in CERTIFICATE_VARIABLES if (value := variables.get(name))}
    found |= {
        "HOME": places.private_home,
        "PATH": _path(places, variables),
        **_INSIDE,
        **_toolchain_variables(places, variables),
    }
    if os.geteuid() == 0:
        # Root's tar restores owners, which takes a capability that no command has.
        found["TAR_OPTIONS"] = "--no-same-owner"
    return {**_inherited(variables), **found, **own, **_chosen(settings, variables)}


def _inherited(variables: Variables) -> dict[str, str]:
    kept = {"LANG": "C.UTF-8", "TERM": "dumb"}
    for name, value in variables.items():
        plain = name in _INHERITED or name in CERTIFICATE_VARIABLES or name.startswith("LC_")
        # An index's address may hold a password or a token.
        if plain or (name in _INDEX_VARIABLES and "@" not in value and "?" not in value):
            kept[name] = value
    return kept | _UNATTENDED


def _chosen(settings: SandboxSettings, variables: Variables) -> dict[str, str]:
    names = [name for glob in settings.pass_env for name in variables if fnmatchcase(name, glob)]
    return {name: variables[name] for name in names} | dict(settings.env)


def _resolved(paths: str) -> str:
    return os.pathsep.join(os.path.realpath(path) for path in paths.split(os.pathsep))


def _resolved_path(places: Places, variables: Variables) -> list[str]:
    """An entry may be a link that lies in a hidden folder, or that leads into the workspace."""
    seen = (*places.readable, places.workspace, "/bin", "/sbin")
    return [
        folder if within_any(folder, seen) else os.path.realpath(folder) for folder in search_path(variables)
    ]


def _path(places: Places, variables: Variables) -> str:
    folders = [*_resolved_path(places, variables), "/usr/bin", "/bin"]
    # Last, so that what `pip install --user` and the like put there is found, but replaces nothing.
    folders += [f"{places.private_home}/{name}" for name in (".local/bin", ".cargo/bin", "go/bin")]
    return os.pathsep.join(dict.fromkeys(folders))


def _toolchain_variables(places: Places, variables: Variables) -> dict[str, str]:
    """Toolchains look for themselves under HOME, which is not the user's here."""
    folders = manager_folders(places.home, variables)
    found = {name: folder for name, folder in folders.items() if within_any(folder, places.readable)}
    found |= kept_in_project(places.workspace, variables)
    libraries = os.path.realpath(f"{places.home}/.local/lib")
    if libraries in places.readable and any(entry.name.startswith("python") for entry in entries(libraries)):
        found["PYTHONUSERBASE"] = os.path.dirname(libraries)
    if (pythons := uv_pythons(places.home, variables)) in places.readable:
        found["UV_PYTHON_INSTALL_DIR"] = pythons
    if "PYENV_ROOT" in found:
        # pyenv's pip rewrites the shims after an install, and would fail it for finding them read-only.
        found["BASH_FUNC_pyenv-rehash%%"] = "() { :; }"
    # Java takes the home from the list of accounts, and not from HOME.
    found["GRADLE_USER_HOME"] = f"{places.private_home}/.gradle"
    if " " not in places.private_home:
        found |= dict.fromkeys(("MAVEN_OPTS", "SBT_OPTS"), f"-Duser.home={places.private_home}")
    return found


class Environments:
    """A session's variables, for each way in which a command can run."""

    def __init__(
        self,
        settings: SandboxSettings,
        places: Places,
        variables: Variables,
        backend: Backend,
        own_folder: str,
    ) -> None:
        """`own_folder` is written by Handrail alone. It holds `gitconfig`, and programs in `bin`."""
        self._places = places
        self._own_folder = own_folder
        self._confines = backend.confines
        self._host = host_environment(settings, places, variables)
        tmp = backend.tmpdir or places.private_tmp
        self.normal = {"TMPDIR": tmp, **self._host}
        if backend.confines:
            own = {"TMPDIR": tmp, "TMUX_TMPDIR": tmp, "GIT_CONFIG_SYSTEM": f"{own_folder}/gitconfig"}
            if not backend.private_tmp and " " not in tmp:
                own["JAVA_TOOL_OPTIONS"] = f"-Djava.io.tmpdir={tmp}"  # Java does not heed TMPDIR.
            self.normal = sandbox_environment(settings, places, variables, own)
            self.normal["PATH"] = f"{own_folder}/bin{os.pathsep}{self.normal['PATH']}"
        # Without it, each bash would first look up the user's account.
        self.normal.setdefault("SHELL", "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh")

    def follow(self, writable: tuple[str, ...]) -> None:
        """Work out the rest, given the folders in which commands can plant programs."""
        home, own_folder = self._places.private_home, self._own_folder
        self._writable = (*writable, home, self._places.private_tmp, own_folder)
        self.unconfined = {**self._host, "PATH": trusted_path(self._host["PATH"], self._writable)}
        if not self._confines:
            # With no sandbox to catch it, a planted `ls` must not run in the place of a harmless one.
            self.pristine = {"PATH": self.unconfined["PATH"]}
            self.read_only = self.normal | self.pristine
            return
        ignoring_home = {"GIT_CONFIG_GLOBAL": os.devnull, "XDG_CONFIG_HOME": own_folder}
        if "PYTHONUSERBASE" not in self.normal:
            ignoring_home["PYTHONNOUSERSITE"] = "1"
        self.read_only = self.normal | ignoring_home
        others = [folder for folder in self.normal["PATH"].split(os.pathsep) if not is_within(folder, home)]
        trusted = trusted_path(self.normal["PATH"], self._writable).split(os.pathsep)
        self.pristine = ignoring_home | {
            "HOME": own_folder,
            "XDG_CACHE_HOME": f"{home}/.cache",
            "PATH": os.pathsep.join(dict.fromkeys(trusted + others)),
        }

    def find(self, program: str, trusted: bool) -> str | None:
        """With `trusted`, only where no command can have put it."""
        search = self.normal["PATH"]
        if trusted:
            return find_trusted(program, search, self._writable)
        return shutil.which(program, path=search)
