"""Keeps a sandbox and its masks in step with the disk and the rules. Its user does the locking."""

from collections.abc import Callable

from handrail.commands.environment import Environments
from handrail.commands.gitview import GitView
from handrail.commands.launcher import SandboxLauncher
from handrail.commands.protected_files import ProtectedFiles
from handrail.core.effects import Escalate
from handrail.core.events import Notify
from handrail.files.session_folders import SessionFolders
from handrail.policy.policy import Policy
from handrail.protection.masks import MaskTracker
from handrail.protection.repository import find_repository

_NARROWED = "The rules on paths have narrowed, so what was running in the sandbox was ended."


class Upkeep:
    def __init__(
        self,
        masking: MaskTracker,
        launcher: SandboxLauncher,
        policy: Callable[[], Policy],
        environments: Environments,
        protected: ProtectedFiles,
        git_view: GitView,
        folders: SessionFolders,
        notify: Notify,
    ) -> None:
        """For a sandbox that has just started with the tracker's masks."""
        self._masking = masking
        self._launcher = launcher
        self._policy = policy
        self._environments = environments
        self._protected = protected
        self._git_view = git_view
        self._folders = folders
        self._notify = notify
        self.running: dict[object, bool] = {}
        """What runs now, each with whether it can write. An entry may go without the lock."""
        places = masking.policy.places
        self._repository = find_repository(places.workspace, places.home, places.own)
        protected.known = masking.masks.protected
        self._tell_git()

    def has_writers(self) -> bool:
        return any(self.running.copy().values())

    def needs_new_sandbox(self) -> bool:
        launcher = self._launcher
        return not ((self.running or launcher.fits(self._masking.reach)) and launcher.is_usable())

    def prepare(self, widen: Escalate | None) -> None:
        """For the next command."""
        masking, launcher = self._masking, self._launcher
        if not launcher.is_usable():
            self._restart()
        self.catch_up()
        if not launcher.fits(masking.reach) and not (self.running and launcher.stretch(masking.reach)):
            if self.running:
                self._notify(_NARROWED)
            self._restart()
        if widen:
            masking.include(widen)
            self.remask()

    def catch_up(self) -> None:
        masking = self._masking
        if masking.busy and not self.has_writers():
            self.settle()
        if (policy := self._policy()) is not masking.policy:
            masking.follow(policy)
            self._environments.follow(masking.reach.writable)
        masking.catch_up()
        self.remask()

    def remask(self) -> None:
        if (masks := self._masking.new_masks()) is None:
            if self._protected.held_back.has_changed():
                self._tell_git()
            return
        self._protected.known = masks.protected
        try:
            self._tell_git()
            if self._launcher.sandbox.alive():
                self._launcher.sandbox.remask(masks)
        except BaseException:
            self._masking.index.changed = True
            raise

    def settle(self) -> None:
        """Sweep, if anything that can write has run since the last sweep."""
        masking = self._masking
        if masking.busy:
            # Asked first: what ends during the sweep may have written after the news was taken.
            still_busy = self.has_writers()
            masking.catch_up(final=True)
            masking.set_busy(still_busy or bool(masking.guard.stuck))

    def look_around(self) -> bool:
        """The refresher's round. Returns whether there is still something to watch."""
        if not (self.running or self._masking.busy):
            return False
        try:
            self.catch_up()
            if self._masking.busy:
                self._masking.guard.save()
                self._folders.mark(True)
        except Exception as error:
            if self.running and self._launcher.sandbox.alive():
                self._notify(f"The sandbox was ended, because its masks could not be kept: {error}")
                self._launcher.stop()
            return False
        return True

    def _restart(self) -> None:
        self._launcher.stop()
        self.running.clear()
        self.settle()
        self.catch_up()
        self._launcher.start(self._masking.reach, self._masking.masks)

    def _tell_git(self) -> None:
        trees = self._masking.working_trees(self._repository)
        self._git_view.update(self._masking, trees, self._protected.held_back.paths())
