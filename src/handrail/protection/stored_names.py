"""Finds the file that a name of git's stands for, such as `HEAD~2:key.pem` or the id of a blob."""

import os
import re
from posixpath import join, normpath

from handrail.protection.committed import top_of
from handrail.protection.git_objects import StartGit, running_git

_AT_REVISION = re.compile(r"(?::[0-3](?=:))?((?:[^:{]|\{[^}]*\})*):(.*)")
_ID = re.compile(r"[0-9a-fA-F]{4,64}(?:\^\{\w*\})?")
_IN_HISTORY = ("log", "--all", "--reflog", "-m", "-t", "-z", "--format=", "--name-only", "--no-renames")


def paths_stored_as(start_git: StartGit, folder: str, name: str) -> tuple[str, ...]:
    """For a git that runs in the folder. One blob may have had several paths."""
    if (top := top_of(f"{folder}/.")) is None:
        return ()
    found = _AT_REVISION.fullmatch(name)
    revision, path = found.groups() if found else (name, "")
    starts = _paths_of_object(start_git, top, revision) if _ID.fullmatch(revision) else None
    if starts is None:
        starts = [folder if path.startswith(("./", "../")) else top] if path else []
    return tuple(normpath(join(start, path)) for start in starts)


def _paths_of_object(start_git: StartGit, top: str, name: str) -> list[str] | None:
    """None unless it is a blob or a tree."""

    def names(*arguments: str) -> list[str]:
        with running_git(start_git, f"{top}/.git", f"--work-tree={top}", "-C", top, *arguments) as git:
            return os.fsdecode(git.all()).split("\0")

    try:
        with running_git(start_git, f"{top}/.git", "cat-file", "--batch-check") as git:
            found, kind, *_ = os.fsdecode(git.ask(name)).split()
    except (FileNotFoundError, BrokenPipeError):
        return None  # There is no git, or no repository that it can open.
    if kind not in ("blob", "tree"):
        return None
    staged = (line.partition("\t")[2] for line in names("ls-files", "--stage", "-z") if f" {found} " in line)
    committed = names(*_IN_HISTORY, "--no-show-signature", f"--find-object={found}")
    return [join(top, path) for path in dict.fromkeys((*staged, *committed)) if path]
