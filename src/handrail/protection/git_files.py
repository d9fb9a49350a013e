"""Tells what `git init`, `clone`, `worktree add` and `submodule` write from what could run code later."""

import os

from handrail.core.paths import name_of, parent_of
from handrail.core.places import Places
from handrail.files.disk import children, is_folder, link_target, read_small, read_text, real_path
from handrail.policy.protected import GIT_CONFIGS
from handrail.protection import gitconfig
from handrail.protection.git_settings import may_be_in_a_new_repository
from handrail.protection.repository import pointer_target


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
    # Read once, since git may be saving it.
    settings = _settings(path) if name in GIT_CONFIGS else None
    is_plain = settings is not None and all(may_be_in_a_new_repository(s, path, places) for s in settings)
    return [] if is_plain else [path]


def harmless_settings(config: str, places: Places) -> list[gitconfig.Setting]:
    return [each for each in _settings(config) or () if may_be_in_a_new_repository(each, config, places)]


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


def _points_to_judged_folder(pointer: str, git_folders: set[str]) -> bool:
    named = pointer_target(pointer)
    return named is not None and real_path(named) == os.path.normpath(named) in git_folders
