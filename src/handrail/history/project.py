"""Keeps a history with its project: the folder that it was made for, under whatever name."""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from handrail.files.committer.journal import follow_moves
from handrail.files.disk import entries, read_small, write_own
from handrail.files.identity import FolderIdentity, folder_identity
from handrail.files.state import locked, private_folder, workspace_state, workspace_state_path
from handrail.files.stored import all_states_locked, is_aside, new_state_aside, stored_workspaces
from handrail.files.walk import remove_tree

LOCK_NAME = "lock"
JOURNAL_NAME = "journal"
_RECORD_NAME = "project.json"


class Owner(NamedTuple):
    """What a history says of its project."""

    workspace: str
    identity: FolderIdentity
    removed: bool = False
    """By a command, whose undo needs this history even if a person first makes the folder again."""

    def is_at(self, workspace: str, found: FolderIdentity) -> bool:
        """Whether the folder that was found at `workspace` is this project."""
        if workspace == self.workspace:
            return found == self.identity
        # An inode alone is given out again. A snapshot or a second mount leaves the project where it was.
        return found == self.identity and found.birth != 0 and not self._is_in_place()

    def _is_in_place(self) -> bool:
        try:
            return folder_identity(self.workspace) == self.identity
        except OSError:
            return True


class ProjectHistory:
    """The folder with the history of the project that is at a path now.

    A history moves only under its own lock, so what `is_current` says holds for as long as one has that.
    """

    def __init__(self, workspace: str, keep_days: float, state_dir: str | None = None) -> None:
        """May wait for the locks of histories, so the caller holds none."""
        self._workspace = workspace
        self._state_dir = state_dir
        self.folder = history_folder(workspace, state_dir)
        self._identity = folder_identity(workspace)
        if not self._is_owned_by(self._identity):
            with all_states_locked(state_dir):
                self._put_in_place(keep_days)
        self._opened = os.stat(self.folder)

    def is_current(self) -> bool:
        """A workspace that is gone keeps its history, since undo may bring it back."""
        if not self._is_in_place():
            return False
        found = folder_identity(self._workspace)
        if found and found != self._identity and self._is_owned_by(found):
            self._identity = found  # Another session has claimed it.
        return found is None or found == self._identity

    def claim(self) -> None:
        """Whatever is at the workspace's path now, a new folder or none, is what became of this project."""
        found = folder_identity(self._workspace)
        if found == self._identity or not self._is_in_place():
            return
        if found:
            _write_owner(self.folder, Owner(self._workspace, found))
        elif owner := _read_owner(self.folder):
            _write_owner(self.folder, owner._replace(removed=True))
        self._identity = found

    def _is_in_place(self) -> bool:
        try:
            return os.path.samestat(os.stat(self.folder), self._opened)
        except FileNotFoundError:
            return False

    def _is_owned_by(self, found: FolderIdentity | None) -> bool:
        return found is not None and _read_owner(self.folder) == Owner(self._workspace, found)

    def _put_in_place(self, keep_days: float) -> None:
        workspace, folder, state_dir = self._workspace, self.folder, self._state_dir
        workspace_state(workspace, state_dir)
        self._identity = _lasting_identity(workspace)
        if self._identity and not self._is_owned_by(self._identity):
            own = _find_history(workspace, self._identity, state_dir)
            if own != folder and os.path.isdir(folder) and (own or not _is_free(folder, workspace)):
                _move(folder, f"{new_state_aside(workspace, keep_days, state_dir)}/history")
            if own and own != folder:
                _move(own, folder)
            with locked(f"{private_folder(folder)}/{LOCK_NAME}", os.O_CREAT):
                _hand_over(folder, Owner(workspace, self._identity), state_dir)
        private_folder(folder)


def history_folder(workspace: str, state_dir: str | None = None) -> str:
    return f"{workspace_state_path(workspace, state_dir)}/history"


def _lasting_identity(workspace: str) -> FolderIdentity | None:
    # On an overlay, as in a container, a folder is born anew at its first change. This counts as one.
    with suppress(OSError):
        os.chown(workspace, -1, -1)
    return folder_identity(workspace)


def _find_history(workspace: str, identity: FolderIdentity, state_dir: str | None) -> str | None:
    for stored in stored_workspaces(state_dir):
        owner = _read_owner(folder := f"{stored.folder}/history")
        if owner and owner.is_at(workspace, identity):
            return folder
    return None


def _is_free(folder: str, workspace: str) -> bool:
    """Whether a folder that has no history of its own takes this one, which lies at its path."""
    owner = _read_owner(folder)
    return owner is None or (owner.removed and not entries(workspace))


def _move(folder: str, target: str) -> None:
    with locked(f"{folder}/{LOCK_NAME}", os.O_CREAT):
        os.rename(folder, target)
    if is_aside(state := os.path.dirname(folder)):
        remove_tree(state)


def _hand_over(folder: str, owner: Owner, state_dir: str | None) -> None:
    if (earlier := _read_owner(folder)) and earlier.workspace != owner.workspace:
        # A change that was cut short must be taken back here, and not in what is now at the old path.
        moves = {history_folder(earlier.workspace, state_dir): folder, earlier.workspace: owner.workspace}
        follow_moves(f"{folder}/{JOURNAL_NAME}", moves)
    _write_owner(folder, owner)


def _read_owner(folder: str) -> Owner | None:
    try:
        record = json.loads(read_small(f"{folder}/{_RECORD_NAME}") or b"")
        identity = FolderIdentity(record["inode"], record["birth"])
        return Owner(os.fspath(record["workspace"]), identity, record["removed"])
    except (ValueError, LookupError, TypeError):
        return None


def _write_owner(folder: str, owner: Owner) -> None:
    record = {"workspace": owner.workspace, **owner.identity._asdict(), "removed": owner.removed}
    # Two sessions may claim at once, and `write_own` has one name for what it has half written.
    with locked(folder):
        write_own(f"{folder}/{_RECORD_NAME}", json.dumps(record).encode())
