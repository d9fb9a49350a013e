"""The folders that one session keeps in Handrail's state."""

import fcntl
import os
from collections.abc import Iterator

from handrail.core.errors import ConfigError
from handrail.files.disk import entries
from handrail.files.state import locked, private_folder, workspace_state
from handrail.files.walk import remove_tree

_BUSY = b"1"
_IDLE = b"0"


class SessionFolders:
    """What lies under `root` ends with the session. The others belong to the workspace, and last.

    A session holds a lock on its `pulse` file, which the kernel drops however the session ends. The file
    says whether commands are running, and its time says when that was last known.
    """

    def __init__(self, workspace: str, tmp: str | None = None, state_dir: str | None = None) -> None:
        """`tmp` is another's, which outlives this session."""
        self.state_dir = state_dir
        self.state = state = workspace_state(workspace, state_dir)
        self.workspace = workspace
        self.id = os.urandom(4).hex()
        self.home = private_folder(state, "home")
        self.quarantine = f"{state}/quarantine"
        self.made = f"{state}/made-by-commands"
        self.expected = f"{state}/expected"
        self.held_back = f"{state}/held-back"
        self.secret_files = f"{state}/secret-files"
        self._sessions = private_folder(state, "sessions")
        self.root = f"{self._sessions}/{self.id}"
        self.tmp = tmp or f"{self.root}/tmp"
        self.outputs = f"{self.root}/outputs"
        self.for_sandbox = f"{self.outputs}/.sandbox"
        self.scratch = f"{self.root}/scratch"
        try:
            self._pulse = self._claim()
        except OSError as error:
            raise ConfigError(
                f"Cannot make the folder {self.root}: {error.strerror}. "
                "Check the disk, or set XDG_STATE_HOME, or `state_dir`, to a folder that you can write."
            ) from error

    def mark(self, busy: bool) -> None:
        os.pwrite(self._pulse, _BUSY if busy else _IDLE, 0)

    def busy_neighbours(self, alive: bool) -> list[str]:
        """The folders of other sessions here that are running commands, or died while they were."""
        return [root for root, lives, busy in self._neighbours() if busy and lives == alive]

    def close(self) -> None:
        if self._pulse < 0:
            return
        # A session that could not sweep stays on record, so that the next one does it.
        if os.pread(self._pulse, 1, 0) != _BUSY:
            remove_tree(self.root)
        os.close(self._pulse)
        self._pulse = -1

    def _claim(self) -> int:
        # Under this lock, no other session takes our half-made folder for a dead one.
        with locked(self._sessions):
            dead = [root for root, lives, busy in self._neighbours() if not lives and not busy]
            for folder in (self.root, self.tmp, self.outputs, self.scratch):
                os.makedirs(folder, 0o700, exist_ok=folder == self.tmp)
            pulse = os.open(f"{self.root}/pulse", os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(pulse, fcntl.LOCK_EX)
        for root in dead:
            remove_tree(root)
        return pulse

    def _neighbours(self) -> Iterator[tuple[str, bool, bool]]:
        for entry in entries(self._sessions):
            if entry.name != self.id:
                yield (entry.path, *_read_pulse(entry.path))


def has_live_session(state: str) -> bool:
    return any(_read_pulse(entry.path)[0] for entry in entries(f"{state}/sessions"))


def is_busy(session: str) -> bool:
    """Whether it is running commands, or died while it was."""
    return _read_pulse(session)[1]


def _read_pulse(root: str) -> tuple[bool, bool]:
    """Whether the session is alive, and whether it is busy."""
    try:
        with open(f"{root}/pulse", "rb", buffering=0) as pulse:
            busy = pulse.read(1) == _BUSY
            try:
                fcntl.flock(pulse, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True, busy
            return False, busy
    except OSError:
        return False, False
