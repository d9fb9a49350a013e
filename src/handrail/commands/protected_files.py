"""A session's way to judge changes to protected files: a file tool's, a command's, and what a sweep took."""

from collections.abc import Callable, Mapping, Sequence

from handrail.commands.drafting import Drafting, RefreshIndex
from handrail.commands.review import Ask, Remask, Review
from handrail.core.paths import holder_in, lineage, shown_from
from handrail.core.places import Places
from handrail.core.ports.history import Follower
from handrail.core.wording import visible
from handrail.files.session_folders import SessionFolders
from handrail.policy.limits import protects
from handrail.protection.expected import Expected
from handrail.protection.git_objects import StartGit
from handrail.protection.held_back import HeldBack
from handrail.protection.proposals import from_quarantine
from handrail.protection.vouching import Vouching


class ProtectedFiles:
    def __init__(
        self,
        places: Places,
        folders: SessionFolders,
        history: Follower,
        ask: Ask,
        remask: Remask,
        start_git: StartGit,
        refresh_index: RefreshIndex,
    ) -> None:
        self._places = places
        self.known: frozenset[str] = frozenset()
        """As in the masks that are in force."""
        self.vouching = Vouching(places, folders, start_git)
        self.held_back = HeldBack(folders.held_back)
        self.expected = Expected(folders.expected)
        self._review = Review(
            folders, self.vouching, self.held_back, self.expected, history, ask, remask, places.own
        )
        self.drafting = Drafting(self._review, refresh_index)

    def among(self, paths: Sequence[str]) -> list[str]:
        return [path for path in paths if protects(self._places, path, False) or holder_in(self.known, path)]

    def judge(
        self, taken: Mapping[str, str | None], swept: list[str], may_ask: Callable[[], bool]
    ) -> list[str]:
        """The drafts that are due, and what a sweep has `taken`. Of its notes, the moot ones are dropped."""
        notes, workspace = self.drafting.settle(may_ask), self._places.workspace
        if not (taken and may_ask()):
            return swept + notes
        outcome = self._review.settle(from_quarantine(workspace, taken), None)
        moot = tuple(
            visible(f"{shown_from(workspace, at)} ") for path in outcome.landed for at in lineage(path)
        )
        return [*(note for note in swept if not note.startswith(moot)), *notes, *outcome.notes]
