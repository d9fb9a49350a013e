"""Finds the folders of this machine that the policy and the sandbox need to know."""

import os
from collections.abc import Iterable, Iterator, Mapping

from handrail.core.environment import CERTIFICATE_VARIABLES
from handrail.core.paths import is_within, outermost, parent_of, within_any
from handrail.core.places import Places
from handrail.files.disk import children, look, real_path
from handrail.files.session_folders import SessionFolders
from handrail.files.state import config_folder
from handrail.files.state_dir import closed_state
from handrail.files.trusted import is_out_of_reach
from handrail.policy.protected import AGENT_SETTINGS, SYSTEM_ACCOUNTS
from handrail.protection import gitconfig
from handrail.protection.repository import code_sources, find_repository, programs_named_by
from handrail.protection.toolchains import Toolchains

_SYSTEM_SECRETS = (
    *(path for path in SYSTEM_ACCOUNTS if "/passwd" not in path), "/etc/sudoers",
    "/etc/sudoers.d", "/etc/security/opasswd", "/etc/krb5.keytab", "/etc/ssl/private", "/etc/pki/tls/private",
    "/etc/letsencrypt", "/etc/wireguard", "/etc/ipsec.secrets", "/etc/NetworkManager/system-connections",
    "/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/etc/mysql/debian.cnf", "/etc/kubernetes", "/etc/rancher",
    "/etc/docker/key.json", "/etc/credstore", "/etc/credstore.encrypted", "/Library/Keychains",
)  # fmt: skip
_SETTINGS_FOLDERS = ("/etc", "/etc/ssh")
_HOME_SECRETS = (
    ".ssh", ".gnupg", ".aws", ".netrc", ".npmrc", ".pypirc", ".git-credentials", ".cargo/credentials",
    ".cargo/credentials.toml",
)  # fmt: skip
# Where a toolchain keeps the tokens of its package manager.
_TOOLCHAIN_SECRETS = ("credentials", "credentials.toml", ".condarc", "etc/npmrc")


def find_places(
    folders: SessionFolders, variables: Mapping[str, str], installed: Toolchains, config_files: Iterable[str]
) -> Places:
    workspace, home = folders.workspace, os.path.realpath(os.path.expanduser("~"))
    git_configs = gitconfig.user_files(home, variables)
    own = (config_folder(), *closed_state(folders.state_dir, workspace))
    toolchains = installed.find()
    packages, downloads = installed.node_packages.result(), installed.downloads.result()
    fetched, searched = (*packages.installed, *(folder for _, folder in downloads)), packages.sources
    protected = {path for file in config_files for path in (os.path.abspath(file), os.path.realpath(file))}
    settings = {f"{workspace}/{name}" for name in AGENT_SETTINGS}
    protected.update(
        path for path in set(map(real_path, settings)) - settings if not is_within(workspace, path)
    )
    protected.update(git_configs)
    git_folders: tuple[str, ...] = ()
    if repository := find_repository(workspace, home, own):
        for folder in {repository.common, repository.folder}:
            protected |= code_sources(folder, repository.top, git_configs)
        # Above the workspace, git would pass over the hooks and filters that it cannot see.
        configs = gitconfig.with_includes([*git_configs, f"{repository.common}/config"]).values()
        hooks = programs_named_by([setting for found in configs for setting in found], repository.top)
        above = (
            path for path in hooks if is_within(parent_of(path), repository.top) and os.path.exists(path)
        )
        searched += tuple(
            path for path in above if not is_within(path, workspace) and not is_within(workspace, path)
        )
        git_folders = () if is_within(repository.common, workspace) else (repository.common,)
    readable = outermost(
        [*installed.system, *toolchains, *fetched, *searched, *_certificates(home, workspace, variables)]
    )
    return Places(
        workspace=workspace,
        home=home,
        own=own,
        private_home=folders.home,
        private_tmp=folders.tmp,
        outputs=folders.outputs,
        readable=readable,
        secrets=(*_secrets(home, readable, toolchains), *packages.secrets),
        searched=searched,
        downloads=downloads,
        git_folders=git_folders,
        git_configs=git_configs,
        protected=tuple(sorted(protected)),
    )


def _certificates(home: str, workspace: str, variables: Mapping[str, str]) -> Iterator[str]:
    named = {path for name in CERTIFICATE_VARIABLES for path in variables.get(name, "").split(os.pathsep)}
    for path in named:
        is_usable = is_out_of_reach(path, [workspace]) and os.path.exists(path)
        if is_usable and not is_within(home, resolved := os.path.realpath(path)):
            yield resolved


def _secrets(home: str, readable: tuple[str, ...], toolchains: tuple[str, ...]) -> tuple[str, ...]:
    found = [*_SYSTEM_SECRETS, *(path for folder in _SETTINGS_FOLDERS for path in _private_to_owner(folder))]
    found += [f"{folder}/{name}" for folder in toolchains for name in _TOOLCHAIN_SECRETS]
    found += [path for name in _HOME_SECRETS if within_any(path := f"{home}/{name}", readable)]
    resolved = {os.path.realpath(path) for path in found if os.path.exists(path)}
    return outermost({path for path in resolved if within_any(path, readable)})


def _private_to_owner(folder: str) -> Iterator[str]:
    """What other users may not read. Root's commands own these, so the file's mode would not stop them."""
    for path in children(folder):
        if (found := look(path)) and not found.st_mode & 0o004 and found.st_size:
            yield path
