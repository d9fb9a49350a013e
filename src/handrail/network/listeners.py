"""Accepts connections on one thread, and serves each on its own, up to a limit."""

import selectors
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

_CLOSING_SECONDS = 1.0


class ClientConnection:
    """A client's connection and the sockets opened for it, which any thread may cut."""

    def __init__(self, client: socket.socket, door: socket.socket | None = None) -> None:
        self.client = client
        self.door = door
        self._sockets = [client]
        self._lock = threading.Lock()
        self._cut = False
        self._helpers: list[threading.Thread] = []

    def hold(self, opened: socket.socket) -> socket.socket:
        with self._lock:
            if self._cut:
                opened.close()
                raise ConnectionAbortedError("the connection was ended")
            self._sockets = [held for held in self._sockets if held.fileno() >= 0] + [opened]
        return opened

    def release(self, opened: socket.socket) -> None:
        with self._lock:
            opened.close()

    def cut(self) -> None:
        """Wake the serving thread. Only that thread closes, so no descriptor is reused under it."""
        with self._lock:
            self._cut = True
            for held in self._sockets:
                # A TLS socket's own `shutdown` would first switch it to plain text.
                with suppress(OSError):
                    socket.socket.shutdown(held, socket.SHUT_RDWR)

    def start_helper(self, work: Callable[[], object]) -> threading.Thread:
        """A further thread on its sockets. They are not closed before that has ended."""
        thread = threading.Thread(target=work, name="handrail-link", daemon=True)
        thread.start()
        with self._lock:
            self._helpers = [*filter(threading.Thread.is_alive, self._helpers), thread]
        return thread

    def close(self) -> None:
        while self._helpers:
            self.cut()
            self._helpers.pop().join()
        with self._lock:
            self._cut = True
            for held in self._sockets:
                held.close()


Serve = Callable[[ClientConnection], None]


class Listeners:
    """Past `most` connections, further ones wait in the kernel's backlog."""

    def __init__(self, most: int) -> None:
        self._most = max(most, 1)
        self._doors: dict[socket.socket, Serve] = {}
        self._serving: dict[ClientConnection, threading.Thread] = {}
        self._changed = threading.Condition()
        self._closed = False
        self._bell, self._ringer = socket.socketpair()
        self._thread = threading.Thread(target=self._accept_all, name="handrail-gateway", daemon=True)

    def add(self, door: socket.socket, serve: Serve) -> None:
        door.setblocking(False)
        with self._changed:
            if self._closed:
                door.close()
                return
            self._doors[door] = serve
            self._ringer.send(b".")
            if self._thread.ident is None:
                self._thread.start()

    def remove(self, door: socket.socket) -> None:
        """Free its port, and cut the connections that came through it."""
        with self._changed:
            if self._closed or not self._doors.pop(door, None):
                return
            # While the other thread polls it, closing alone would leave the port taken.
            with suppress(OSError):
                door.shutdown(socket.SHUT_RDWR)
            door.close()
            self._ringer.send(b".")
            for link in self._serving:
                if link.door is door:
                    link.cut()

    def close(self) -> None:
        with self._changed:
            if self._closed:
                return
            self._closed = True
            self._changed.notify_all()
            self._ringer.send(b".")
        if self._thread.ident is not None:
            self._thread.join()
        for opened in (*self._doors, self._bell, self._ringer):
            opened.close()
        with self._changed:
            serving = dict(self._serving)
        for link in serving:
            link.cut()
        # A thread that waits for a person or for DNS cannot be woken. Its link is cut, so it ends on return.
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in serving.values():
            thread.join(max(deadline - time.monotonic(), 0))

    def _accept_all(self) -> None:
        while not self._closed:
            with selectors.PollSelector() as selector:
                with self._changed:
                    for door in (self._bell, *self._doors):
                        selector.register(door, selectors.EVENT_READ, door)
                ready = [key.data for key, _ in selector.select()]
            for door in ready:
                if door is self._bell:
                    door.recv(4096)
                else:
                    self._accept(door)

    def _accept(self, door: socket.socket) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or len(self._serving) < self._most)
            if self._closed or door not in self._doors:
                return
            try:
                self._start(ClientConnection(door.accept()[0], door), self._doors[door])
            except (OSError, RuntimeError):
                # Out of descriptors or threads, most likely: let some connection end before the next try.
                self._changed.wait(0.05)

    def _start(self, link: ClientConnection, serve: Serve) -> None:
        thread = threading.Thread(target=self._serve, args=(link, serve), name="handrail-link", daemon=True)
        try:
            thread.start()
        except RuntimeError:
            link.close()
            raise
        self._serving[link] = thread

    def _serve(self, link: ClientConnection, serve: Serve) -> None:
        try:
            with suppress(OSError):
                link.client.setblocking(True)
                serve(link)
        finally:
            link.close()
            with self._changed:
                del self._serving[link]
                self._changed.notify_all()
