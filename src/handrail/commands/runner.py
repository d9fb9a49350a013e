"""The way into a session's sandbox. It starts that on first use, and admits one thread at a time."""

import os
import shlex
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from socket import socket

from handrail.commands.environment import Environments
from handrail.commands.explaining import Explainer
from handrail.commands.furnishing import Furnishing
from handrail.commands.gaps import gaps
from handrail.commands.git_index import refresh_index
from handrail.commands.gitview import GitView
from handrail.commands.launcher import NetworkFactory, SandboxLauncher
from handrail.commands.protected_files import ProtectedFiles
from handrail.commands.review import Ask
from handrail.commands.sandboxed_process import SandboxedProcess
from handrail.commands.upkeep import Upkeep
from handrail.core.decision import Confinement
from handrail.core.environment import Environment
from handrail.core.errors import HandrailError, SandboxError
from handrail.core.events import Notify
from handrail.core.paths import Target, is_within, lineage, outermost, within_any
from handrail.core.ports.history import Followed, Follower
from handrail.core.ports.programs import READ_ONLY
from handrail.core.ports.sandbox import Backend, Launch, Masks, Process
from handrail.core.settings import Settings
from handrail.files.session_folders import SessionFolders
from handrail.files.watcher import WorkspaceWatcher
from handrail.policy.compile import reach
from handrail.policy.policy import Policy
from handrail.protection.committed import Committed
from handrail.protection.facts import FactCollector
from handrail.protection.masks import MaskTracker
from handrail.protection.refresh import Refresher
from handrail.protection.stored_names import paths_stored_as
from handrail.protection.workspace_secrets import WorkspaceSecrets
from handrail.secrets.known import SessionSecrets

_PLAIN = Confinement()
_CLOSED = "The session is closed. Open a new one."


class Runner:
    """Safe to use from several threads. Whatever needs the sandbox starts it, and so may block."""

    explainer: Explainer
    """There once it has started."""
    _masking: MaskTracker
    _environments: Environments
    _upkeep: Upkeep

    def __init__(
        self,
        settings: Settings,
        environment: Environment,
        folders: SessionFolders,
        policy: Callable[[], Policy],
        watcher: WorkspaceWatcher,
        network: NetworkFactory,
        notify: Notify,
        resolve: Callable[[str], Target],
        history: Follower,
        ask: Ask,
        secrets: SessionSecrets,
    ) -> None:
        self.variables = environment.variables
        self._workspace_links = environment.workspace_links
        self._settings = settings.sandbox
        self._folders = folders
        self._policy = policy
        self._notify = notify
        self.history = history
        self._feed = watcher.subscribe()
        self._committed = Committed(self._start_git)
        self.secrets = WorkspaceSecrets(secrets, policy().places, folders, self._committed, self._was_written)
        self.facts = FactCollector(
            policy().places,
            resolve,
            lambda: self.backend,
            self.masks,
            self.unmasked,
            self.matches_commit,
            self.unsaved,
            self.secrets.files.holds_secret,
            self._stored_as,
        )
        self._launcher = SandboxLauncher(
            settings.sandbox, environment, folders, network, policy().places.own, history.logs
        )
        self.protected = ProtectedFiles(
            policy().places, folders, history, ask, self.masks, self._start_git, self._refresh_index
        )
        self._refresher = Refresher(self._feed, self._look_around)
        self._lock = threading.RLock()
        self._starting = self._started = self._closed = False
        self._git: str | None = None

    def start(self) -> None:
        if self._started:
            return
        with self._lock:
            if self._closed:
                raise SandboxError(_CLOSED)
            if self._started or self._starting:
                return
            self._starting = True
            try:
                self._open()
                self._started = True
            except OSError as error:
                raise SandboxError(
                    f"The sandbox could not be set up: {error}. "
                    "Check the space and the permissions in Handrail's state folder."
                ) from error
            finally:
                self._starting = False

    @property
    def is_started(self) -> bool:
        return self._started

    @property
    def backend(self) -> Backend:
        self.start()
        return self._launcher.sandbox.backend

    @property
    def environment(self) -> Mapping[str, str]:
        self.start()
        return self._environments.normal

    @property
    def pristine(self) -> Mapping[str, str]:
        """Variables to add for a hook, so that nothing planted in the private home bears on it."""
        self.start()
        return self._environments.pristine

    @cached_property
    def bash(self) -> str:
        self.start()
        if found := self._environments.find("bash", trusted=True):
            return found
        raise SandboxError(
            "There is no bash on PATH, outside the folders that commands can write. Install it."
        )

    def find(self, program: str) -> str | None:
        trusted = not self.backend.confines
        return self._environments.find(program, trusted)

    def open_terminal(self) -> tuple[int, int]:
        """The two ends, master first, of a pseudo-terminal that has a name inside the sandbox."""
        self.start()
        with self._lock:
            self._prepare(_PLAIN)
            return self._launcher.sandbox.open_terminal()

    def would_block(self, *, to_spawn: bool = True) -> bool:
        """Entering and sweeping need no live sandbox, so for those it is not looked at."""
        if not self._started or self._policy() is not self._masking.policy:
            return True
        # The refresher may have taken much news, and still be at work on it.
        if not self._lock.acquire(blocking=False):
            return True
        try:
            return self._masking.is_slow() or (to_spawn and self._upkeep.needs_new_sandbox())
        finally:
            self._lock.release()

    def spawn(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        stdio: tuple[int, int, int],
        confinement: Confinement = _PLAIN,
        env: Mapping[str, str] | None = None,
        terminal: bool = False,
        overlay: str | None = None,
        is_helper: bool = False,
        heeds_masks: bool = False,
    ) -> SandboxedProcess:
        self.start()
        with self._lock:
            self._prepare(confinement)
            environments = self._environments
            usual = environments.read_only if confinement.read_only else environments.normal
            base = self.secrets.known.in_environment(usual)
            if not is_helper:
                self.secrets.known.require_all()
                if not self._upkeep.has_writers():
                    self.secrets.folder.forget_reads()
            launch = Launch(tuple(argv), cwd, stdio, base, confinement, terminal, overlay, None, heeds_masks)
            followed = self._follow(launch, is_helper)
            try:
                return self._launch(launch._replace(log=followed.log if followed else None), env, followed)
            except BaseException:
                if followed:
                    followed.ended()
                raise

    def is_listened(self, confinement: Confinement) -> bool:
        """Whether a listener sees what such a command changes."""
        return self.backend.listens and not (confinement.widen and confinement.widen.unsandboxed)

    def writable_elsewhere(self, confinement: Confinement = _PLAIN) -> tuple[str, ...]:
        """The places outside the workspace that rules, or an escalation, name for writing."""
        places = self._policy().places
        named = (
            *self.facts.settle(partial(reach, self._policy())).writable,
            *(confinement.widen.write if confinement.widen else ()),
        )
        apart = (places.workspace, *places.own, "/dev")
        return outermost(
            path for path in named if not within_any(path, apart) and not is_within(places.workspace, path)
        )

    def unsaved(self) -> tuple[str, ...]:
        """The files that a command could destroy unsaved, since there is no listener to refuse that."""
        return () if self.backend.listens else self.history.unscannable(self.writable_elsewhere())

    def enter(self) -> object:
        """Until `leave`, what changes is the agent's doing, as if a command ran. For the file tools."""
        self.start()
        with self._lock:
            self._upkeep.catch_up()
            self._upkeep.running[visit := object()] = writes = self.backend.confines
            self._masking.set_busy(writes)
            return visit

    def leave(self, visit: object) -> None:
        # Not all callers sweep, and the sooner it is done, the less of the user's work can be mistaken.
        could_write = self._upkeep.running.pop(visit, False)
        if could_write and not self._masking.is_slow() and self._lock.acquire(blocking=False):
            try:
                self._upkeep.settle()
            except (HandrailError, OSError):
                pass  # The sweep is still owed, and the next one reports what stops it.
            finally:
                self._lock.release()

    def sweep(self) -> list[str]:
        """Quarantine what commands have planted, and restore what they must not change."""
        self.start()
        with self._lock:
            self._upkeep.settle()
            notes, self._masking.guard.notes = self._masking.guard.notes, []
            self._masking.guard.remedies.taken.clear()
            return notes

    def sweep_unless_judging(self) -> list[str] | None:
        """None if there are changes to judge first."""
        self.start()
        with self._lock:
            self._upkeep.settle()
            is_judging = self.protected.drafting.has_work() or self._masking.guard.remedies.taken
            return None if is_judging else self.sweep()

    def judge_changes(self, may_ask: Callable[[], bool]) -> list[str]:
        """Those that commands drafted, and those that a sweep took back. It may wait for a person."""
        with self._lock:
            guard = self._masking.guard
            taken, guard.remedies.taken = guard.remedies.taken, {}
            swept, guard.notes = guard.notes, []
            visit = self.enter()
        try:
            return self.protected.judge(taken, swept, may_ask)
        finally:
            self.leave(visit)

    def listen(self) -> socket:
        """A socket that commands can connect to, for as long as this sandbox lives."""
        self.start()
        return self._launcher.sandbox.listen()

    def record_users_commits(self) -> None:
        """A command does that as it starts."""
        self.start()
        with self._lock:
            self._upkeep.catch_up()
            if not self._masking.busy:
                self.protected.vouching.record_tips(by_user=True)

    def is_as_new(self) -> bool:
        """Before its next command it looks at the places that it otherwise polls only now and then."""
        if not self._started:
            return True
        with self._lock:
            self._masking.look_outside_next()
            return self._furnishing.is_as_new() and not self._masking.guard.masks_less_than_a_new_one()

    def masks(self, also_protecting: Collection[str] = ()) -> Masks:
        """What ought to be masked now, whether or not this backend can do it."""
        self.start()
        with self._lock:
            if self._started:
                self._upkeep.catch_up()
                if also_protecting and self._masking.busy:
                    self._masking.protect_until_idle(also_protecting)
                    self._upkeep.remask()
            return self._masking.masks

    def require_secrets(self) -> None:
        """Raises `ConfigError` if the settings name one that is not set."""
        if self.secrets.known.problems():
            self.masks()
            self.secrets.known.require_all()

    def matches_commit(self, path: str) -> bool:
        self.start()
        with self._lock:
            return self._committed.matches(path)

    def unmasked(self) -> list[str]:
        if self.backend.hides_files:
            return []
        self.masks()
        with self._lock:
            return sorted({*self._launcher.sandbox.exposed(), *self._masking.read_only_by_rule()})

    def unenforced(self) -> list[str]:
        backend, unmasked = self.backend, self.unmasked()
        workspace = self._folders.workspace
        hidden = sorted(path for path in self.masks().hidden if is_within(path, workspace))
        with self._lock:
            committed = list(filter(self._committed.has_copy, hidden[:50]))
            return gaps(backend, workspace, unmasked, committed, self._masking.searched_in_part())

    def close(self) -> None:
        self._refresher.stop()
        with self._lock:
            if self._closed:
                return
            self._closed, self._git = True, None
            try:
                self._launcher.close()
            finally:
                self.secrets.folder.close()
                if self._started:
                    self._upkeep.running.clear()
                    self._upkeep.settle()
                    self._masking.guard.hand_down()
                    self._masking.guard.notes += self.protected.drafting.discard()
                    self._pass_on_notes()

    def _open(self) -> None:
        policy, launcher = self._policy(), self._launcher
        places = policy.places
        self._masking = masking = MaskTracker(
            policy,
            self.facts,
            self._committed,
            self._folders,
            self._feed,
            self.protected.vouching,
            self.secrets,
            self._has_seen_all,
        )
        self.explainer = Explainer(masking, self.facts, self.secrets, lambda: self.backend, places.workspace)
        masking.open()
        self._pass_on_notes()
        launcher.start(masking.reach, masking.new_masks() or masking.masks)
        backend = launcher.sandbox.backend
        self._furnishing = Furnishing(places, self._workspace_links, self._folders.scratch)
        own_folder = self._folders.for_sandbox
        environments = Environments(self._settings, places, self.variables, backend, own_folder)
        self._environments = environments
        environments.follow(masking.reach.writable)
        find = partial(environments.find, trusted=True)
        self._git = find("git")
        git_view = GitView(places, own_folder, masking.reach.readable, find, self.secrets.known.named)
        self._upkeep = Upkeep(
            masking,
            launcher,
            self._policy,
            environments,
            self.protected,
            git_view,
            self._folders,
            self._notify,
        )
        masking.guard.set_masked(backend.hides_files or not backend.confines)
        masking.compare_with_commits()

    def _prepare(self, confinement: Confinement) -> None:
        if self._closed:
            raise SandboxError(_CLOSED)
        self._upkeep.prepare(confinement.widen)

    def _follow(self, launch: Launch, is_helper: bool) -> Followed | None:
        read_only, widen = launch.confinement
        if (read_only or launch.overlay) and not (widen and widen.unsandboxed):
            return None
        opened = {above for path in (widen.write if widen else ()) for above in lineage(path)}
        absent = [path for path in opened if not is_within(path, "/tmp") and not os.path.lexists(path)]
        title = self.secrets.known.masker.hide_in_record(shlex.join(launch.argv))
        return self.history.follow(title, self.is_listened(launch.confinement), is_helper, absent)

    def _launch(
        self, launch: Launch, env: Mapping[str, str] | None, followed: Followed | None
    ) -> SandboxedProcess:
        masking, confinement = self._masking, launch.confinement
        if confinement.widen and confinement.widen.unsandboxed:
            launch = launch._replace(env={**self._environments.unconfined, **(env or {})})
            process = self._launcher.spawn_unconfined(launch, masking.reach)
            return SandboxedProcess(
                process, None, lambda output, for_model: [], lambda sandboxed: None, followed
            )
        writes = not confinement.read_only and launch.overlay is None and self.backend.confines
        if writes:
            masking.set_busy(True)
        self._refresher.wake()
        drafter = self.protected.drafting.follow(followed)
        process, admitted = self._launcher.spawn(launch._replace(drafter=drafter), env)
        explain = partial(self.explainer.after_command, confinement, launch.cwd, masking.masks)

        def on_over(sandboxed: SandboxedProcess) -> None:
            drafter.is_over = True
            self.leave(sandboxed)

        sandboxed = SandboxedProcess(process, admitted, explain, on_over, followed, drafter.refused)
        self._upkeep.running[sandboxed] = writes
        return sandboxed

    def _look_around(self) -> bool:
        with self._lock:
            return not self._closed and self._upkeep.look_around()

    def _pass_on_notes(self) -> None:
        notes, self._masking.guard.notes = self._masking.guard.notes, []
        for note in notes:
            self._notify(note)

    def _has_seen_all(self, since: float, only_creating: bool) -> bool:
        return self._started and self._launcher.sandbox.has_seen_all(since, only_creating)

    def _was_written(self, path: str) -> bool:
        return self._started and self._launcher.sandbox.has_written(path)

    def _stored_as(self, folder: str, name: str) -> tuple[str, ...]:
        self.start()
        return paths_stored_as(self._start_git, folder, name)

    def _refresh_index(self, index: str, files: Sequence[str]) -> None:
        refresh_index(self.spawn, self._git or "git", index, files)

    def _start_git(self, arguments: tuple[str, ...], stdio: tuple[int, int, int]) -> Process | None:
        if self._git is None:
            return None
        env = {**self._environments.read_only, "GIT_NO_LAZY_FETCH": "1"}
        launch = Launch((self._git, *arguments), self._folders.workspace, stdio, env, READ_ONLY)
        return self._launcher.sandbox.spawn(launch)
