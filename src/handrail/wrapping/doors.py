"""The sockets on which `inside.py` reaches Handrail. Each does one thing, and any command may use it."""

import asyncio
import logging
import os
import socket
from collections.abc import Awaitable, Callable, Coroutine
from hmac import compare_digest
from pathlib import Path

from handrail.commands.invocation import script_for
from handrail.commands.runner import Runner
from handrail.core.offload import outlast
from handrail.files.disk import write_own

log = logging.getLogger(__name__)

Serve = Callable[[str, socket.socket], Awaitable[None]]
"""Is given what the caller has named, and its connection."""

_LONGEST_GREETING = 1024
_GREETING_SECONDS = 10
_MOST_CALLERS = 256


class Doors:
    def __init__(self, runner: Runner, folder: str) -> None:
        """Commands can read `folder`, and only Handrail writes it."""
        self._runner, self._folder = runner, folder
        self._tasks: set[asyncio.Task[None]] = set()
        self._room = asyncio.Semaphore(_MOST_CALLERS)
        # Without a network namespace, other users can connect.
        self._password = os.urandom(16).hex().encode()
        self.program = f"{folder}/hook"
        os.makedirs(folder, exist_ok=True)
        for name in ("inside.py", "opencode.js"):
            write_own(f"{folder}/{name}", Path(__file__).with_name(name).read_bytes())
        write_own(self.program, script_for(f"{folder}/inside.py", '"$@"'), 0o700)

    def open(self, name: str, serve: Serve) -> None:
        door = self._runner.listen()
        door.setblocking(False)
        write_own(f"{self._folder}/{name}.door", b"%d %b" % (door.getsockname()[1], self._password))
        self._start(self._accept(door, serve), door)

    async def close(self) -> None:
        while self._tasks:
            (task := self._tasks.pop()).cancel()
            await outlast(task)

    def _start(self, work: Coroutine[None, None, None], used: socket.socket) -> None:
        def end(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            used.close()

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(end)

    async def _accept(self, door: socket.socket, serve: Serve) -> None:
        while True:
            await self._room.acquire()
            connection, _ = await asyncio.get_running_loop().sock_accept(door)
            self._start(self._answer(connection, serve), connection)

    async def _answer(self, connection: socket.socket, serve: Serve) -> None:
        """A hook that gets no answer denies."""
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            greeting = await asyncio.wait_for(_greeting(connection), _GREETING_SECONDS)
            if compare_digest(greeting[: len(self._password)], self._password):
                await serve(os.fsdecode(greeting[len(self._password) :]), connection)
        except Exception:
            log.warning("A request from the sandbox failed", exc_info=True)
        finally:
            self._room.release()


async def _greeting(connection: socket.socket) -> bytes:
    """Byte by byte, since what follows is not ours to read."""
    greeting = b""
    while len(greeting) < _LONGEST_GREETING:
        if (byte := await asyncio.get_running_loop().sock_recv(connection, 1)) in (b"", b"\0"):
            break
        greeting += byte
    return greeting
