"""Takes the commands' calls on protected paths, and chooses when their drafts are judged.

That is when a command ends, so that one question covers all of it. It is sooner where the command replaces a
file whole, or would go on to work with what a draft stands in for.
"""

import errno
import os
import stat
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from handrail.commands.drafts import Drafts
from handrail.commands.review import Review, too_large
from handrail.core.paths import holder_in, name_of, parent_of, shown_from
from handrail.core.ports.history import Followed
from handrail.core.ports.sandbox import DraftCall
from handrail.core.wording import visible
from handrail.files.disk import is_folder, look
from handrail.files.nofollow import Parent, change_mode
from handrail.policy.protected import GIT_CONFIGS
from handrail.protection.proposals import Proposal
from handrail.protection.repository import POINTERS, has_git_shape

_QUIET_SECONDS = 1.0
"""A job that has written no draft for this long has finished with them."""
_MOST_NOTES = 20
_REFUSED_TOO = "The other protected files that the command replaced are left unchanged too."

RefreshIndex = Callable[[str, Sequence[str]], None]
"""Is given one of git's indexes, and the files whose size and times it is to learn anew."""


@dataclass(eq=False)
class DraftingCommand:
    """A `Drafter`."""

    drafting: "Drafting"
    followed: Followed | None
    drafts: Drafts
    is_over: bool = False
    refused_at: float = 0
    refused: set[str] = field(default_factory=set)
    """The paths whose change was not made. The command may have been told that it was."""
    blanks: set[str] = field(default_factory=set)
    by_git: set[str] = field(default_factory=set)
    stale_indexes: dict[str, set[str]] = field(default_factory=dict)
    """By the lock of each, the files that it is wrong about."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self, call: DraftCall) -> tuple[bool, int | None]:
        with self.lock:
            to_make = self.drafting.take(self, call)
            handed, self.drafts.handed = self.drafts.handed, None
            return to_make, handed


class Drafting:
    def __init__(self, review: Review, refresh_index: RefreshIndex) -> None:
        self._review = review
        self._folders = review.folders
        self._refresh_index = refresh_index
        self._waiting: set[DraftingCommand] = set()
        self._notes: deque[str] = deque(maxlen=_MOST_NOTES)
        self._call_ended_at = 0.0

    def follow(self, followed: Followed | None) -> DraftingCommand:
        return DraftingCommand(self, followed, Drafts(self._folders.scratch))

    def has_work(self) -> bool:
        return bool(self._waiting or self._notes)

    def take(self, command: DraftingCommand, call: DraftCall) -> bool:
        """Gives whether the listener is to put an empty entry at the path, or to go on telling of git."""
        kind, path, drafts = call.kind, call.path, command.drafts
        if kind == "judge":
            return self._before_git_looks(command, path, *call.arguments)
        if kind == "remask":
            self._review.remask(())
            return False
        if kind == "make_folder" and is_folder(path) and path not in drafts.bases:
            raise FileExistsError(errno.EEXIST, path)  # The next check would let it pass for made.
        if "/.git/" in path and not self._is_still_protected(path):
            return False
        if kind == "change_mode" and _flips_like_git_init(path, call.arguments[0]):
            return False
        self._settle_first(command, call)
        self._waiting.add(command)
        source = call.arguments[0] if kind == "move" and call.arguments[0] in command.blanks else None
        appears: bool = getattr(drafts, kind)(path, *call.arguments)
        (command.by_git.add if call.by_git else command.by_git.discard)(path)
        if kind == "move_in" or source or (kind == "remove" and _is_of_git(path)):
            self._settle_at_once(command, path, source)
        if not appears or path not in drafts.bases or look(path):
            return False
        command.blanks.add(path)
        self._review.expected.announce({path: b""})
        return True

    def settle(self, may_ask: Callable[[], bool]) -> list[str]:
        """Judge the drafts that are due. Gives what has to be said about these and earlier ones."""
        for command in self._waiting.copy():
            is_quiet = command.drafts.changed_at < max(time.monotonic() - _QUIET_SECONDS, self._call_ended_at)
            if (command.is_over or is_quiet) and command.lock.acquire(blocking=command.is_over):
                try:
                    # A later command withdraws a job's question, and then puts it again when it ends.
                    if may_ask():
                        self._conclude(command, self._proposal(command), may_wait=True)
                    if not may_ask() and command.is_over:
                        self._conclude(command, self._proposal(command), may_ask=False)
                finally:
                    command.lock.release()
        return [self._notes.popleft() for _ in range(len(self._notes))]

    def note_end_of_call(self) -> None:
        """For a command that makes many calls: its drafts are due, and an earlier no does not carry over."""
        self._call_ended_at = time.monotonic()

    def discard(self) -> list[str]:
        """Call it once all commands have ended."""
        for command in self._waiting:
            command.is_over = True
        return self.settle(lambda: False)

    def _is_still_protected(self, path: str) -> bool:
        """Its repository may just have been moved away. The listener then decides anew."""
        protected = self._review.remask(()).protected
        return holder_in({each.lower() for each in protected}, path.lower()) is not None

    def _settle_first(self, command: DraftingCommand, call: DraftCall) -> None:
        """The command cannot read its drafts, so it must not build on what it found in their place."""
        kind, path = call.kind, call.path
        overwrites = kind in ("move", "move_in") or (kind == "open" and call.arguments[0] & os.O_TRUNC)
        if kind == "move" and is_folder(call.arguments[0]):
            kind, path, overwrites = "move_out", call.arguments[0], False
        is_unseen = (overwrites or kind == "move_out") and command.drafts.with_unseen_content(path)
        if is_unseen or (kind == "make_folder" and look(path) and not is_folder(path)):
            self._settle(command, sparing=call.arguments[0] if kind == "move" else None)
        if is_unseen and overwrites:
            shown = visible(shown_from(self._folders.workspace, path))
            self._notes.append(
                f"{shown} is protected, so a command can write it only once. Run the rest again."
            )
            raise OSError(errno.ESTALE, path)

    def _settle_at_once(self, command: DraftingCommand, path: str, source: str | None) -> None:
        """The content is complete. After a no, a file that was to move in stays where it is.

        Only a new folder of hooks waits, to be shown with what fills it.
        """
        proposal = self._proposal(command, lambda each: each == path)
        edit = proposal.edits.get(path)
        if edit and "core.hookspath" in (self._review.vouching.risky_settings(path, *edit) or ()):
            return
        # One no serves for the rest of a loop over many files.
        if edit and command.refused_at > self._call_ended_at and not self._review.vouched(proposal):
            command.drafts.drop(path)
            command.refused.add(path)
            is_made = False
            self._notes += [_REFUSED_TOO] * (_REFUSED_TOO not in self._notes)
        else:
            is_made = bool(self._conclude(command, proposal)) or not edit
        if not (is_made or _is_of_git(path)):
            command.refused_at = time.monotonic()
        if source:
            # An error here would stop `sed -i` before the files that are not protected.
            self._conclude(command, self._proposal(command, lambda each: each == source))
        elif not is_made:
            raise PermissionError(errno.EPERM, path)

    def _before_git_looks(self, command: DraftingCommand, lock: str, is_written: bool) -> bool:
        """Git remembers the size and times of a draft or of the old file, and would see an edit.

        So each index that it writes from then on is refreshed.
        """
        landed = (
            [path for path in self._settle(command) if "/.git/" not in path and look(path)]
            if command.drafts
            else []
        )
        if is_written and name_of(lock) == "index.lock":
            if landed:
                command.stale_indexes.setdefault(lock, set()).update(landed)
            if files := sorted(filter(look, command.stale_indexes.get(lock, ()))):
                self._refresh_index(lock, files)
        return bool(command.stale_indexes or command.drafts)

    def _settle(self, command: DraftingCommand, sparing: str | None = None) -> list[str]:
        return self._conclude(command, self._proposal(command, lambda path: path != sparing))

    def _proposal(self, command: DraftingCommand, is_due: Callable[[str], bool] = bool) -> Proposal:
        drafts = command.drafts
        versions = {path: new for path, new in drafts.finished(command.is_over).items() if is_due(path)}
        whole = frozenset(drafts.whole)
        return Proposal(
            self._folders.workspace, versions, command.blanks, whole, command.by_git, drafts.bases
        )

    def _conclude(
        self, command: DraftingCommand, proposal: Proposal, may_ask: bool = True, may_wait: bool = False
    ) -> list[str]:
        drafts = command.drafts
        outcome = self._review.settle(proposal, command.followed, may_ask=may_ask, may_wait=may_wait)
        for path in proposal.versions.keys() - outcome.undecided:
            drafts.drop(path)
            command.blanks.discard(path)
        self._notes += outcome.notes + too_large(
            [shown_from(proposal.workspace, at) for at in drafts.too_large]
        )
        command.refused.update(outcome.refused, drafts.too_large)
        drafts.too_large.clear()
        if not drafts:
            self._waiting.discard(command)
        return outcome.landed


def _is_of_git(path: str) -> bool:
    return name_of(path) in POINTERS or (name_of(path) in GIT_CONFIGS and has_git_shape(parent_of(path)))


def _flips_like_git_init(path: str, mode: int) -> bool:
    """It turns the execute bit of the config on and off, to learn whether modes work here. That is done."""
    found = look(path) if name_of(path) == "config" and has_git_shape(parent_of(path)) else None
    if not (found and found.st_mode ^ (stat.S_IFREG | mode) == stat.S_IXUSR):
        return False
    with Parent(path) as (folder, name):
        change_mode(folder, name, mode)
    return True
