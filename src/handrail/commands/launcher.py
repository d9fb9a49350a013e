"""Keeps a sandbox running: starts it, replaces it when it has died or no longer fits, and ends it."""

from collections.abc import Callable, Mapping

from handrail.core.decision import Confinement
from handrail.core.effects import Escalate
from handrail.core.environment import Environment
from handrail.core.errors import workspace_gone
from handrail.core.paths import within_any
from handrail.core.ports.sandbox import Launch, Masks, Process, Sandbox, SandboxSpec
from handrail.core.settings import SandboxSettings
from handrail.files.disk import look
from handrail.files.session_folders import SessionFolders
from handrail.network.command_access import CommandAccess
from handrail.network.ports import NetworkPorts
from handrail.policy.compile import Reach
from handrail.sandbox.start import start_sandbox

NetworkFactory = Callable[[Sandbox, tuple[int, ...]], NetworkPorts]
"""Given a started sandbox, and the loopback ports of the host that rules open."""


class SandboxLauncher:
    sandbox: Sandbox

    def __init__(
        self,
        settings: SandboxSettings,
        environment: Environment,
        folders: SessionFolders,
        network: NetworkFactory,
        own: tuple[str, ...],
        find_logs: Callable[[], str | None],
    ) -> None:
        self._find_logs = find_logs
        self._logs: str | None = None
        self._own = own
        self._settings = settings
        self._folders = folders
        self._make_network = network
        self._environment = environment
        self._backend_name: str = settings.backend
        self._network: NetworkPorts | None = None
        self._unconfined: Sandbox | None = None
        self._built_for: Reach | None = None
        self._added: Escalate | None = None
        self._root: object = None

    def start(self, reach: Reach, masks: Masks) -> None:
        self.stop()
        self._logs = self._find_logs()
        self._root = self._find_root()
        if self._root is None:
            raise workspace_gone(self._folders.workspace)
        self.sandbox = start_sandbox(self._backend_name, self._spec(reach, masks))
        self._built_for, self._added = reach, None
        # A replacement must not turn out weaker than what the policy has been told of.
        self._backend_name = self.sandbox.backend.name
        self._network = self._make_network(self.sandbox, tuple(reach.host_ports))

    def is_usable(self) -> bool:
        """A sandbox keeps the folders that it started on, even when others have taken their names."""
        return self.sandbox.alive() and self._find_root() == self._root

    def stretch(self, reach: Reach) -> bool:
        """Follow wider rules without ending what runs. False if only a new sandbox can follow these."""
        old = self._built_for
        if not old or not (_covers(reach.writable, old.writable) and _covers(reach.readable, old.readable)):
            return False
        if not set(old.sockets) <= set(reach.sockets):
            return False
        read = tuple(path for path in reach.readable if not within_any(path, old.readable))
        write = tuple(path for path in reach.writable if not within_any(path, old.writable))
        self._added = Escalate(read, write) if read or write else None
        if self._network:
            self._network.open_host_ports(reach.host_ports)
        return True

    def fits(self, reach: Reach) -> bool:
        return reach == self._built_for

    def spawn(self, launch: Launch, extra: Mapping[str, str] | None) -> tuple[Process, CommandAccess | None]:
        read_only, widen = launch.confinement
        offline = read_only or launch.overlay is not None or self._network is None
        admitted = self._network.admit(widen, launch.env) if self._network and not offline else None
        env = {**launch.env, **(admitted.env if admitted else {}), **(extra or {})}
        if widen and widen.read:
            env["HANDRAIL_OPENED"] = "1"  # Git's wrapper then prints the versions that were approved.
        if self._network and self.sandbox.backend.confines:
            env |= self._network.for_errands(env)
        if widen and not any(widen._replace(publish=())):
            widen = None  # It is an ordinary job inside, which others can trace and kill.
        if self._added:
            widen = widen or Escalate()
            read, write = self._added.read, self._added.write
            read, write = (read + write, ()) if read_only else (read, write)
            widen = widen._replace(read=widen.read + read, write=widen.write + write)
        try:
            launch = launch._replace(env=env, confinement=Confinement(read_only, widen))
            process = self.sandbox.spawn(launch)
        except BaseException:
            if admitted:
                admitted.close()
            raise
        if admitted:
            admitted.mark = process.mark
        return process, admitted

    def spawn_unconfined(self, launch: Launch, reach: Reach) -> Process:
        if self._unconfined is None or not self._unconfined.alive():
            if self._unconfined:
                self._unconfined.close()
            self._unconfined = start_sandbox("off", self._spec(reach, Masks()))
        return self._unconfined.spawn(launch._replace(confinement=Confinement()))

    def stop(self) -> None:
        network, self._network = self._network, None
        try:
            if network:
                network.close()
        finally:
            if self._built_for:
                self.sandbox.close()

    def close(self) -> None:
        if self._unconfined:
            self._unconfined.close()
        self.stop()

    def _find_root(self) -> object:
        found, logs = look(self._folders.workspace), self._logs and look(self._logs)
        return found and (found.st_dev, found.st_ino, logs and logs.st_ino)

    def _spec(self, reach: Reach, masks: Masks) -> SandboxSpec:
        folders = self._folders
        return SandboxSpec(
            workspace=folders.workspace,
            readable=tuple(reach.readable),
            writable=tuple(reach.writable),
            private_tmp=folders.tmp,
            private_home=folders.home,
            outputs=folders.outputs,
            scratch=folders.scratch,
            sockets=tuple(reach.sockets),
            host_ports=tuple(reach.host_ports),
            own=self._own,
            masks=masks,
            search_path=self._environment.variables.get("PATH", ""),
            limits=self._environment.limits,
            logs=self._logs,
            exact=tuple(reach.readable),
            workspace_links=self._environment.workspace_links,
            max_processes=self._settings.max_processes,
            max_memory=self._settings.max_memory,
        )


def _covers(folders: tuple[str, ...], paths: tuple[str, ...]) -> bool:
    return all(within_any(path, folders) for path in paths)
