"""Tells what `git init`, `clone`, `worktree add` and `submodule` write from what could run code later."""

import os

from handrail.core.paths import is_within, name_of, parent_of
from handrail.core.places import Places
from handrail.files.disk import children, is_folder, link_target, read_small, read_text, real_path
from handrail.policy.protected import GIT_CONFIGS, is_protected
from handrail.protection import gitconfig
from handrail.protection.repository import pointer_target

_HARMLESS_SECTIONS = frozenset({"advice", "color", "index", "pull", "push", "fetch", "rerere", "status"})
_HARMLESS_KEYS = frozenset({
    "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase",
    "core.precomposeunicode", "core.symlinks", "core.autocrlf", "core.eol", "core.safecrlf", "core.quotepath",
    "core.sparsecheckout", "core.sparsecheckoutcone", "core.sharedrepository",
    "extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig",
    "extensions.relativeworktrees", "remote.*.fetch", "remote.*.push", "remote.*.mirror", "remote.*.tagopt",
    "remote.*.prune", "remote.*.promisor", "remote.*.partialclonefilter", "branch.*.merge", "branch.*.rebase",
    "branch.*.description", "submodule.active", "submodule.*.active", "submodule.*.branch", "user.name",
    "user.email", "init.defaultbranch", "commit.gpgsign", "tag.gpgsign", "gc.auto", "merge.ff",
    "merge.conflictstyle", "receive.denycurrentbranch", "receive.denynonfastforwards",
    "lfs.repositoryformatversion",
})  # fmt: skip
_ADDRESS_KEYS = frozenset({
    "remote.*.url", "remote.*.pushurl", "submodule.*.url", "branch.*.remote", "branch.*.pushremote",
    "extensions.partialclone",
})  # fmt: skip
_SCHEMES = ("https", "http", "ssh", "git", "file", "git+ssh")


def unusual_parts(path: str, places: Places, git_folders: set[str]) -> list[str]:
    """What must go, of a protected path that a command made. It may be all of it, or nothing."""
    name, folder = name_of(path), parent_of(path)
    if link_target(path):
        return [path]
    if name == ".git":
        return [] if _points_to_judged_folder(path, git_folders) else [path]
    if folder not in git_folders:
        return [path]
    if name == "hooks" and is_folder(path):
        return [hook for hook in children(path) if not hook.endswith(".sample")]
    if name == "commondir":
        usual = read_text(path).rstrip("\n") == "../.." and name_of(parent_of(folder)) == "worktrees"
        return [] if usual and parent_of(parent_of(folder)) in git_folders else [path]
    settings = _settings(path) if name in GIT_CONFIGS else None
    is_ordinary = settings is not None and all(_is_harmless(setting, path, places) for setting in settings)
    return [] if is_ordinary else [path]


def harmless_settings(config: str, places: Places) -> list[gitconfig.Setting]:
    return [setting for setting in _settings(config) or () if _is_harmless(setting, config, places)]


def is_plain_bare_repository(folder: str, places: Places) -> bool:
    """One that says what it is, as `git init --bare NAME.git` does. Its files are judged like any other's."""
    declared = gitconfig.Setting("core", None, "bare", "true") in (_settings(f"{folder}/config") or ())
    return declared and folder.endswith(".git") and folder != places.workspace


def _settings(config: str) -> list[gitconfig.Setting] | None:
    content = read_small(config)
    try:
        return None if content is None else gitconfig.parse(os.fsdecode(content))
    except ValueError:
        return None


def _is_harmless(setting: gitconfig.Setting, config: str, places: Places) -> bool:
    if setting.key in _ADDRESS_KEYS:
        scheme, separator, rest = setting.value.partition("://")
        runs_helper = scheme not in _SCHEMES if separator else "::" in scheme
        return not runs_helper and not setting.value.startswith("-") and not rest.startswith("-")
    if setting.key == "core.worktree":
        # Only a submodule's. Elsewhere, a checkout by the user would write where the command chose.
        top = os.path.normpath(os.path.join(parent_of(config), setting.value))
        inside = is_within(parent_of(top), places.workspace) and real_path(top) == top
        return (
            inside and "/modules/" in config and "/.git/" not in f"{top}/" and not is_protected(places, top)
        )
    return setting.key in _HARMLESS_KEYS or setting.section in _HARMLESS_SECTIONS


def _points_to_judged_folder(pointer: str, git_folders: set[str]) -> bool:
    named = pointer_target(pointer)
    return named is not None and real_path(named) == os.path.normpath(named) in git_folders
