"""The state that is kept for each workspace: whose it is, how large, and whether it is still needed."""

import json
import os
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

from handrail.core.paths import lineage
from handrail.files.disk import entries, look, read_small, write_own
from handrail.files.session_folders import has_live_session
from handrail.files.state import locked, private_folder, state_folder, workspace_state, workspace_state_path
from handrail.files.walk import pass_over, remove_tree, walk

_RECORD = "workspace.json"
_ASIDE = ".aside"
_DAY = 86400


@dataclass(frozen=True)
class StoredWorkspace:
    folder: str
    workspace: str | None
    """None if the state does not say. It does from the next session on that workspace."""
    keep_days: float
    mount_point: str = "/"

    @property
    def is_gone(self) -> bool:
        """One that is only out of reach is not, nor is one whose disk is not mounted."""
        if is_aside(self.folder):
            return True
        try:
            os.stat(self.workspace or "/")
        except OSError as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError) and os.path.ismount(
                self.mount_point
            )
        return False

    @property
    def is_in_use(self) -> bool:
        return has_live_session(self.folder)

    @property
    def is_expired(self) -> bool:
        files = (*entries(self.folder), *entries(f"{self.folder}/history"))
        newest = max((found.st_mtime for file in files if (found := look(file.path))), default=0)
        return newest < time.time() - self.keep_days * _DAY

    def size(self) -> int:
        listings = walk(self.folder, on_error=pass_over)
        return sum(found.st_size for listing in listings for found in listing.statuses().values())

    def remove(self) -> None:
        with locked(os.path.dirname(self.folder)):
            remove_tree(self.folder)


def all_states_locked(state_dir: str | None) -> AbstractContextManager[None]:
    """Held while a history passes from one workspace's state to another's, or a state is removed."""
    return locked(private_folder(state_folder(state_dir), "workspaces"))


def new_state_aside(workspace: str, keep_days: float, state_dir: str | None) -> str:
    """A folder for what belongs to a project that is no longer at this path."""
    folder = private_folder(f"{workspace_state_path(workspace, state_dir)}.{os.urandom(4).hex()}{_ASIDE}")
    _note(folder, workspace, keep_days)
    return folder


def is_aside(folder: str) -> bool:
    return folder.endswith(_ASIDE)


def note_opening(workspace: str, keep_days: float, state_dir: str | None = None) -> None:
    """A folder's name is only a hash of the workspace's path, and its settings go with the workspace."""
    _note(workspace_state(workspace, state_dir), workspace, keep_days)


def _note(folder: str, workspace: str, keep_days: float) -> None:
    path = f"{folder}/{_RECORD}"
    mount_point = next(filter(os.path.ismount, lineage(workspace)), "/")
    record = json.dumps({"workspace": workspace, "keep_days": keep_days, "mount_point": mount_point}).encode()
    with suppress(OSError):
        if read_small(path) != record:
            write_own(path, record)


def stored_workspaces(state_dir: str | None = None) -> list[StoredWorkspace]:
    return [_read(entry.path) for entry in entries(f"{state_folder(state_dir)}/workspaces") if entry.is_dir()]


def _read(folder: str) -> StoredWorkspace:
    try:
        record = json.loads(read_small(f"{folder}/{_RECORD}") or b"")
        workspace, mount_point = os.fspath(record["workspace"]), os.fspath(record["mount_point"])
        return StoredWorkspace(folder, workspace, float(record["keep_days"]), mount_point)
    except (ValueError, LookupError, TypeError):
        return StoredWorkspace(folder, None, 0)
