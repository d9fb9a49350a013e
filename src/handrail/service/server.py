"""The service's process: it listens, gives each client a thread, and ends when there is no more to do."""

import gc
import os
import select
import signal
import socket
import sys
import threading
import time
from contextlib import suppress

from handrail.client.finding import (
    SOCKET_SUFFIX,
    STARTING_DESCRIPTOR,
    service_folder,
    short_path,
    socket_path,
)
from handrail.client.identity import PROOF_DESCRIPTOR
from handrail.client.messages import Connection
from handrail.files.disk import look
from handrail.files.state import state_folder
from handrail.files.stored import stored_workspaces
from handrail.service.admission import Admission
from handrail.service.pool import IDLE_SECONDS, SessionPool
from handrail.service.serving import Work, serve_client

TICK_SECONDS = 0.5
INTRODUCTION_SECONDS = 10
CLEANING_SECONDS = 3600
_SWITCH_SECONDS = 0.001
"""A busy thread would otherwise cost another client 5 ms for each of its system calls."""


class Service:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._admission = Admission()
        self._pool = SessionPool()
        self._clients: dict[threading.Thread, socket.socket] = {}
        self._last_client = time.monotonic()
        self._stopping = threading.Event()
        self._withdrawing = threading.Lock()
        self._path = socket_path(self._admission.profile)
        self._last_path = f"{service_folder()}/{os.getpid()}{SOCKET_SUFFIX}"
        self._listener = _listen(self._path)
        self._inode = os.stat(self._path).st_ino

    def run(self) -> None:
        housekeeper = threading.Thread(target=self._keep_house)
        housekeeper.start()
        try:
            self._accept_clients()
        finally:
            self._stopping.set()
            self._withdraw()
            self._listener.close()
            for thread, connection in self._clients.copy().items():
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
                thread.join()
            housekeeper.join()
            self._pool.tidy(everything=True)
            with suppress(OSError):
                os.unlink(self._last_path)

    def _accept_clients(self) -> None:
        signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda number, frame: None)
        while self._is_needed():
            ready = select.select([self._listener.fileno(), signals], [], [], TICK_SECONDS)[0]
            if signals in ready:
                return
            if ready:
                self._accept()

    def _is_needed(self) -> bool:
        """One that has lost its socket still serves the clients that it has."""
        if self._clients:
            return os.path.isdir(state_folder())
        return self._has_socket() and time.monotonic() - self._last_client < IDLE_SECONDS

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except OSError:
            time.sleep(TICK_SECONDS)  # Out of descriptors, until a client goes.
            return
        thread = threading.Thread(target=self._serve, args=(connection,))
        self._clients[thread] = connection
        try:
            thread.start()
        except RuntimeError:
            self._clients.pop(thread).close()

    def _serve(self, accepted: socket.socket) -> None:
        connection = Connection(accepted)
        try:
            accepted.settimeout(INTRODUCTION_SECONDS)
            limits = self._admission.admit(connection)
            if self._admission.is_outdated_for(limits):
                self._withdraw()
                return
            accepted.settimeout(None)
            connection.send("greet", self._admission.profile)
            serve_client(connection, limits, self._pool, self._work)
            self._last_client = time.monotonic()
        except OSError:
            return  # It is refused, or has gone.
        finally:
            accepted.close()
            del self._clients[threading.current_thread()]

    def _has_socket(self) -> bool:
        found = look(self._path)
        return found is not None and found.st_ino == self._inode

    def _withdraw(self) -> None:
        """Let the next client start a new service. `handrail stop` still finds this one."""
        with self._withdrawing, suppress(OSError):
            if self._has_socket():
                os.rename(self._path, self._last_path)

    def _keep_house(self) -> None:
        cleaned = -CLEANING_SECONDS
        try:
            while not self._stopping.wait(TICK_SECONDS) and not self._admission.has_old_code():
                self._pool.tidy()
                if time.monotonic() - cleaned > CLEANING_SECONDS:
                    cleaned = int(time.monotonic())
                    for stored in stored_workspaces():
                        if stored.is_gone and stored.is_expired and not stored.is_in_use:
                            stored.remove()
        finally:
            self._withdraw()
        self._pool.tidy(everything=True)


def run_service(work: Work) -> None:
    """For the process that a client has started."""
    # A pipe that came down from the client's caller would never be seen to end.
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor >= PROOF_DESCRIPTOR and descriptor != STARTING_DESCRIPTOR:
            with suppress(OSError):
                os.close(descriptor)
    # A program that ends its client by the process tree would take every other client's commands too.
    if os.fork():
        os._exit(0)
    os.chdir("/")
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()
    service = Service(work)
    os.close(STARTING_DESCRIPTOR)
    service.run()


def _listen(path: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(short_path(STARTING_DESCRIPTOR, path))
    os.chmod(path, 0o600)
    listener.listen(socket.SOMAXCONN)
    return listener
