"""The record of who brought each tip of a repository in: the user, or an agent's command.

It belongs to the repository, since its worktrees and subfolders are other workspaces. A line is a word and a
value. An id counts for whoever is named with it first.
"""

import os
import re
from contextlib import suppress
from hashlib import sha256

from handrail.core.errors import SandboxError
from handrail.files.disk import children, read_text, signature
from handrail.files.session_folders import SessionFolders, is_busy
from handrail.files.state import locked, private_folder, state_folder
from handrail.files.walk import pass_over, walk
from handrail.protection.git_objects import StartGit, running_git
from handrail.protection.repository import Repository

USER, AGENT = "user", "agent"
_SEEN, _OWED = "seen", "owed"
"""The refs were recorded in this state. They could not be, after a command had changed them."""
_ID = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")


class Tips:
    def __init__(self, repository: Repository, folders: SessionFolders, start_git: StartGit) -> None:
        self.repository = repository
        self._start_git = start_git
        key = sha256(os.fsencode(repository.common)).hexdigest()[:16]
        self._sessions = private_folder(state_folder(folders.state_dir), "repositories", key, "sessions")
        self._file = f"{os.path.dirname(self._sessions)}/tips"
        self._session = folders.root
        self._state = ""
        with suppress(FileExistsError):
            os.symlink(folders.root, f"{self._sessions}/{folders.id}")

    def record(self, by: str) -> bool:
        """Note the tips that are new. False if that has to be tried again."""
        if (state := self._state_of_refs()) == self._state:
            return True
        with locked(self._sessions):
            lines = self._lines()
            if (_SEEN, state) not in lines:
                ids = self._list()
                # Asked last, as another session's command may have begun meanwhile.
                if self._is_another_busy() or (lines and lines[-1][0] == _OWED):
                    by = AGENT
                if ids is None:
                    self._append([(_OWED, "-")] * (by == AGENT))
                    return False
                known = {value for _, value in lines}
                self._append([*((by, each) for each in ids if each not in known), (_SEEN, state)])
        self._state = state
        return True

    def in_order(self) -> list[tuple[str, str]]:
        """Each with who brought it in, the oldest first."""
        return [line for line in self._lines() if line[0] in (USER, AGENT) and _ID.fullmatch(line[1])]

    def _list(self) -> list[str] | None:
        # A symbolic ref can lead to any file of the git folder, and so change unnoticed.
        listing = ("for-each-ref", "--format=%(symref)%(objectname)")
        try:
            with running_git(self._start_git, self.repository.folder, *listing) as git:
                found = git.all().decode(errors="replace").split()
        except (OSError, SandboxError):
            return None
        found.append(read_text(f"{self.repository.folder}/HEAD").strip())
        return list(dict.fromkeys(filter(_ID.fullmatch, found)))

    def _state_of_refs(self) -> str:
        folder, common = self.repository.folder, self.repository.common
        paths = [f"{folder}/HEAD", f"{common}/packed-refs"]
        for top in {f"{git}/{name}" for git in (folder, common) for name in ("refs", "reftable")}:
            listings = walk(top, on_error=pass_over)
            paths += (f"{top}/{each.prefix}{entry.name}" for each in listings for entry in each.entries)
        return sha256(repr([signature(path) for path in sorted(paths)]).encode()).hexdigest()[:24]

    def _is_another_busy(self) -> bool:
        for link in children(self._sessions):
            if not os.path.exists(link):
                os.unlink(link)
            elif (session := os.readlink(link)) != self._session and is_busy(session):
                return True
        return False

    def _lines(self) -> list[tuple[str, str]]:
        with suppress(FileNotFoundError), open(self._file, errors="replace") as file:
            return [line.rstrip("\n").partition(" ")[::2] for line in file]
        return []

    def _append(self, lines: list[tuple[str, str]]) -> None:
        with open(self._file, "a") as file:
            file.write("".join(f"{word} {value}\n" for word, value in lines))
