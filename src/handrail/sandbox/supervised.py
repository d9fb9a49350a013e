"""The `Sandbox` of every backend: the host's side of an init and its spawners."""

import os
import socket
import stat
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, replace
from itertools import count
from weakref import WeakValueDictionary
from zlib import crc32

from handrail.core.errors import Failed, SandboxError
from handrail.core.ports.sandbox import Drafter, Launch, Masks
from handrail.sandbox.backends.base import Driver, Rules
from handrail.sandbox.launch import InitProcess
from handrail.sandbox.layout import Layout, Profile
from handrail.sandbox.link import DIED, SupervisorLink
from handrail.sandbox.listening import holes_of, listener_task, with_handed
from handrail.sandbox.process import SupervisedProcess
from handrail.sandbox.questions import serve_questions
from handrail.sandbox.sockets import is_served_below, mark_of_caller, servers_outside
from handrail.sandbox.supervisor import wire
from handrail.sandbox.supervisor.saved.records import new_mark
from handrail.sandbox.widening import short_lived_layout

_NORMAL, _READ_ONLY = Profile(), Profile(read_only=True)


@dataclass(frozen=True)
class SpawnerHandle:
    key: int
    layout: Layout
    link: SupervisorLink
    listener: SupervisorLink | None = None

    def close(self) -> None:
        self.link.close()
        if self.listener:
            self.listener.close()


class SupervisedSandbox:
    def __init__(self, driver: Driver, init: InitProcess) -> None:
        """Waits for the init, and for the first spawner to pass its self-test."""
        self._driver = driver
        self._process = init
        self._init = SupervisorLink(init.control, init.errors)
        self._init.ask()
        driver.found_landlock(wire.receive(init.control)[0])
        if limits := driver.spec.limits:
            self._init.ask("inherit", *astuple(limits))
        driver.prepare(self._init)
        self._confines = driver.describe().confines
        if self._confines:
            self._init.ask("mark_end", f"{driver.spec.scratch}/ended")
        self._lock = threading.RLock()
        self._keys = count(1)
        self._resident: dict[Profile, SpawnerHandle] = {}
        self._retired: list[SpawnerHandle] = []
        self._unfinished: list[Callable[[], None]] = []
        self._ports: list[int] = []
        self._diverted: dict[int, int] = {}
        self._drafters: WeakValueDictionary[int, Drafter] = WeakValueDictionary()
        self._last_end = 0.0
        self._given_masks = driver.spec.masks
        self._masks = driver.complete(self._given_masks)
        self._fingerprint = driver.fingerprint(self._masks)
        self._resident[_NORMAL] = self._start_spawner(self._driver.normal)
        backend = driver.describe()
        tmpdir = "/tmp" if backend.private_tmp else self._shorten_tmp(backend.name)
        self.backend = replace(backend, tmpdir=tmpdir, listens=driver.has_listener)
        self._tell_ports()

    def _shorten_tmp(self, backend_name: str) -> str:
        """A Unix socket's path has room for 107 bytes, too few for one made under Handrail's state."""
        folder = self._driver.spec.private_tmp
        link = f"/tmp/handrail-{crc32(os.fsencode(backend_name + self._driver.spec.scratch)):08x}"
        if self._driver.normal.has_private_tmp:
            with suppress(OSError):  # The name is taken, or there is no /tmp to write in.
                self._init.ask("shortcut", link, folder)
                return link
        return folder

    def alive(self) -> bool:
        return self._init.is_open() and all(each.link.is_open() for each in list(self._resident.values()))

    def exposed(self) -> list[str]:
        return self._driver.exposed(self._masks)

    def remask(self, masks: Masks) -> None:
        with self._lock:
            self._given_masks = masks
            masks = self._driver.complete(masks)
            fingerprint = self._driver.fingerprint(masks)
            if fingerprint != self._fingerprint:
                if self._driver.remounts:
                    self._remount(masks)
                else:
                    self._retire_residents()
            self._remask_listeners(masks)
            self._masks, self._fingerprint = masks, fingerprint

    def _remount(self, masks: Masks) -> None:
        self._forget_ended()
        spawners = (*self._resident.values(), *self._retired)
        try:
            wanted = {each.key: each.layout.masks(masks) for each in spawners}
            self._init.ask("remask", wanted, dict(masks.stand_ins))
        except OSError as error:
            raise self._not_masked(error) from None

    def _remask_listeners(self, masks: Masks) -> None:
        for spawner in (*self._resident.values(), *self._retired):
            if spawner.listener:
                holes = holes_of(spawner.layout, masks), dict(masks.stand_ins)
                try:
                    spawner.listener.ask("remask", *holes, sorted(masks.protected))
                except SandboxError:
                    continue  # Its commands have ended with it.
                except OSError as error:
                    raise self._not_masked(error) from None

    def has_seen_all(self, since: float, only_creating: bool) -> bool:
        with self._lock:
            if not (self._driver.has_listener and self._driver.mounts):
                return self._driver.has_listener
            try:
                for spawner in (*self._resident.values(), *self._retired):
                    if spawner.listener:
                        spawner.listener.ask("check_seen", since, only_creating)
            except (SandboxError, OSError):
                return False
            return self._last_end < since and self._init.is_open()

    def has_written(self, path: str) -> bool:
        with self._lock:
            for spawner in (*self._resident.values(), *self._retired):
                with suppress(SandboxError, OSError):
                    if spawner.listener:
                        spawner.listener.ask("check_written", path)
                        return True
        return False

    def _not_masked(self, error: OSError) -> SandboxError:
        self.close()
        return SandboxError(f"The sandbox was ended, as it could not mask a file: {error.strerror}.")

    def spawn(self, launch: Launch) -> SupervisedProcess:
        if not launch.argv:
            raise Failed("There is no program to run: the command is empty.")
        if launch.overlay and not self.backend.overlays:
            raise Failed(f"The {self.backend.name} backend has no overlays here, so nothing was run.")
        with self._lock:
            if self._driver.is_due():
                self.remask(self._given_masks)
            try:
                spawner, finish = self._spawner_for(launch)
            except OSError as error:
                raise Failed(f"The sandbox could not be set up for this command: {error.strerror}.") from None
            key = next(self._keys)
            ours, theirs = socket.socketpair()
            ours.settimeout(None)
            mark = int(launch.log, 16) if launch.log else new_mark()
            if launch.drafter:
                self._drafters[mark] = launch.drafter
            request = (key, mark, list(launch.argv), launch.cwd, dict(launch.env), launch.terminal)
            try:
                spawner.link.tell("spawn", *request, fds=(theirs.fileno(), *launch.stdio))
            except BaseException:
                ours.close()
                raise
            finally:
                theirs.close()
                if spawner not in self._resident.values():
                    self._retire(spawner)
        return SupervisedProcess(key, ours, spawner.link, finish, mark, spawner.listener)

    def _spawner_for(self, launch: Launch) -> tuple[SpawnerHandle, Callable[[], None] | None]:
        if not self._confines:
            return self._resident_for(_NORMAL), None
        widen = launch.confinement.widen
        profile = _READ_ONLY if launch.confinement.read_only else _NORMAL
        if launch.heeds_masks and not self._driver.mounts:
            profile = replace(profile, heeds_masks=True)
        files = [fd for fd in dict.fromkeys(launch.stdio) if _is_named_file(fd)]
        # Even a command that only reaches more hosts gets its own, so that no job can read its proxy token.
        if not (launch.overlay or files or widen):
            return self._resident_for(profile), None
        layout, finish = short_lived_layout(self._driver, launch, self._masks)
        if finish:
            self._unfinished.append(finish)
        return self._start_spawner(layout, files), finish

    def _resident_for(self, profile: Profile) -> SpawnerHandle:
        if profile not in self._resident:
            self._resident[profile] = self._start_spawner(Layout(self._driver.spec, profile))
        return self._resident[profile]

    def _start_spawner(self, layout: Layout, files: Sequence[int] = ()) -> SpawnerHandle:
        if not self._init.is_open():
            raise SandboxError(DIED)
        self._forget_ended()
        key = next(self._keys)
        request = self._driver.start_request(key, layout, self._masks, self._ports)
        rules = self._driver.rules(layout, self._masks, self._ports)
        errors, their_errors = os.pipe()
        os.set_blocking(errors, False)
        link, control = _new_link(errors)
        listener, *to_listener = _new_link(os.dup(errors)) if rules and rules.stops else (None,)
        spawner, fds = SpawnerHandle(key, layout, link, listener), (control, their_errors, *to_listener)
        try:
            try:
                self._init.ask(*request, fds=fds)
            finally:
                wire.close_all(fds)
            self._confine(spawner, rules, files)
        except BaseException:
            spawner.close()
            raise
        return spawner

    def _confine(self, spawner: SpawnerHandle, rules: Rules | None, files: Sequence[int]) -> None:
        driver = self._driver
        canary = driver.canary if self._confines else None
        if rules is None:
            spawner.link.ask(None, canary)
            return
        rules, terminals = with_handed(rules, files), os.open("/dev/pts", os.O_RDONLY)
        try:
            if spawner.listener:
                task = listener_task(spawner.layout, rules, self._masks)
                with serve_questions(self._drafters) as questions:
                    spawner.listener.tell(task, fds=(terminals, *files, questions.fileno()))
            filters = spawner.link.ask(asdict(rules), canary, fds=(terminals, *files))
        finally:
            os.close(terminals)
        wire.close_all(filters)
        if rules.stops and driver.has_listener and not filters:
            raise SandboxError("The kernel gave this command no listener. Open a new session.")
        driver.has_listener |= bool(filters)

    def _tell_ports(self) -> bool:
        """False if no listener passes connections to the init."""
        if is_judged := self._driver.has_listener and not self._driver.mounts:
            self._init.ask("open_ports", [*self._ports, *self._driver.spec.host_ports], self._diverted)
        return is_judged

    def _retire(self, spawner: SpawnerHandle) -> None:
        """It takes no more commands, and ends with the last that it has."""
        self._retired.append(spawner)
        spawner.link.tell("retire")

    def _retire_residents(self) -> None:
        while self._resident:
            self._retire(self._resident.popitem()[1])

    def _forget_ended(self) -> None:
        for spawner in [each for each in self._retired if not each.link.is_open()]:
            self._retired.remove(spawner)
            self._last_end = time.monotonic()
            spawner.close()

    def open_terminal(self) -> tuple[int, int]:
        with self._lock:
            master, slave = self._resident_for(_NORMAL).link.ask("terminal")
        return master, slave

    def listen(self, port: int = 0) -> socket.socket:
        listener = self._socket(socket.AF_INET)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(("127.0.0.1", port))
            listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        if self._confines and not self.backend.private_network:
            with self._lock:
                self._ports.append(listener.getsockname()[1])
                if not self._tell_ports():
                    self._retire_residents()
        return listener

    def listen_in_place_of(self, port: int) -> socket.socket | None:
        if self.backend.private_network:
            return self.listen(port)
        with self._lock:
            if not self._tell_ports():
                return None
            door = self.listen()
            self._diverted[port] = door.getsockname()[1]
            self._tell_ports()
            return door

    def host_servers(self, port: int) -> dict[str, tuple[str, ...]]:
        return servers_outside(self._process.pid, port)

    def connect(self, port: int) -> socket.socket:
        try:
            return self._connect(socket.AF_INET, ("127.0.0.1", port))
        except ConnectionRefusedError as refusal:
            try:  # Told to listen on localhost, some servers take only ::1.
                return self._connect(socket.AF_INET6, ("::1", port))
            except OSError:
                raise refusal from None

    def serves(self, port: int) -> bool:
        return self.alive() and is_served_below(self._process.pid, port)

    def caller(self, accepted: socket.socket) -> int | None:
        return mark_of_caller(self._process.pid, accepted)

    def _connect(self, family: int, address: tuple[str, int]) -> socket.socket:
        connection = self._socket(family)
        try:
            connection.connect(address)
        except OSError:
            connection.close()
            raise
        return connection

    def _socket(self, family: int) -> socket.socket:
        return socket.socket(fileno=self._init.ask("socket", int(family))[0])

    def close(self) -> None:
        with self._lock:
            self._process.discard()
            for spawner in (*self._resident.values(), *self._retired):
                spawner.close()
            if self._resident and os.path.islink(self.backend.tmpdir) and not self.backend.private_tmp:
                os.unlink(self.backend.tmpdir)  # The init was killed before it could.
            self._resident, self._retired = {}, []
            while self._unfinished:
                with suppress(Failed):  # No result is left to tell it in.
                    self._unfinished.pop()()


def _new_link(errors: int) -> tuple[SupervisorLink, int]:
    """With the descriptor of its other end."""
    ours, theirs = socket.socketpair()
    theirs.setblocking(True)
    return SupervisorLink(ours, errors), theirs.detach()


def _is_named_file(fd: int) -> bool:
    status = os.fstat(fd)
    return stat.S_ISREG(status.st_mode) and status.st_nlink > 0
