"""What the sessions on one workspace share within a process."""

from handrail.files.session_folders import SessionFolders
from handrail.files.watcher import WorkspaceWatcher


class OpenWorkspace:
    def __init__(self, path: str, state_dir: str | None = None, *, lasting_tmp: bool = False) -> None:
        """With `lasting_tmp` its sessions have one private /tmp, which outlives each of them."""
        self.path = path
        self.state_dir = state_dir
        self._folders = SessionFolders(path, None, state_dir) if lasting_tmp else None
        self.tmp = self._folders.tmp if self._folders else None
        self.watcher = WorkspaceWatcher(path, state_dir)

    def stop_watching(self) -> None:
        """While it has no session. The kernel gives a user only so many watchers."""
        self.watcher.close()
        self.watcher = WorkspaceWatcher(self.path, self.state_dir)

    def close(self) -> None:
        self.watcher.close()
        if self._folders:
            self._folders.close()
