"""Finds the service's socket, and starts the service if there is none."""

import _socket
import fcntl
import os
import sys
from binascii import crc32

from handrail.client.identity import confinement, profile, proof_for, trusted_peer
from handrail.client.messages import Connection

SOCKET_SUFFIX = ".sock"
STARTING_DESCRIPTOR = 4
"""A service that starts finds the lock here, and closes it once it listens."""
_PATIENCE_SECONDS = 10
_TRIES = 3
MOST_SERVICES = 8
"""A caller that puts each command in a new sandbox of its own would otherwise leave one service each."""
_KEPT = ("HOME", "PATH", "LANG", "LC_", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "PYTHON", "LD_LIBRARY_PATH")
"""The service outlives the client that starts it, and must not hold that one's tokens."""


def service_folder() -> str:
    """It lies in the state folder, which no sandbox shows."""
    base = os.environ.get("XDG_STATE_HOME", "")
    return f"{base if os.path.isabs(base) else os.path.expanduser('~/.local/state')}/handrail/service"


def socket_path(for_profile: str) -> str:
    return f"{service_folder()}/{crc32(for_profile.encode()):08x}{SOCKET_SUFFIX}"


def short_path(folder: int, path: str) -> str:
    """A socket's address has room for 107 bytes, so it is reached through its open folder."""
    return f"/proc/self/fd/{folder}/{os.path.basename(path)}"


def dial(path: str) -> _socket.socket:
    folder = os.open(os.path.dirname(path), os.O_PATH)
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(_PATIENCE_SECONDS)
        connection.connect(short_path(folder, path))
    except OSError:
        connection.close()
        raise
    finally:
        os.close(folder)
    return connection


def find_service() -> Connection:
    """Raises `OSError` if none can start, or none will serve this process."""
    own = confinement("self")
    path = socket_path(profile(own))
    for _ in range(_TRIES):
        try:
            return _introduce(Connection(_dial_or_start(path)), own)
        except (ConnectionResetError, BrokenPipeError, ProcessLookupError):
            continue  # It was ending, or has made way for one of our version.
    raise ConnectionError("the service does not answer")


def _introduce(service: Connection, own_confinement: str) -> Connection:
    try:
        service.socket.sendall(proof_for(trusted_peer(service.socket, own_confinement)))
        if service.receive()[0] != ("greet", profile(own_confinement)):
            raise PermissionError("the service is another's")
    except BaseException:
        service.close()
        raise
    service.socket.settimeout(None)
    return service


def _dial_or_start(path: str) -> _socket.socket:
    if connection := _dial_if_there(path):
        return connection
    lock = _lock(path)
    try:
        if connection := _dial_if_there(path):
            return connection
        _make_room(os.path.dirname(path))
        _start(lock)
    finally:
        os.close(lock)
    # The new service holds the lock until it listens, or dies.
    os.close(_lock(path))
    return dial(path)


def _make_room(folder: str) -> None:
    alive = 0
    for name in os.listdir(folder):
        if connection := _dial_if_there(f"{folder}/{name}"):
            connection.close()
            alive += 1
        elif os.path.exists(f"{folder}/{name}"):
            os.unlink(f"{folder}/{name}")  # Its service was killed.
    if alive >= MOST_SERVICES:
        raise ConnectionError("there are enough services")


def _dial_if_there(path: str) -> _socket.socket | None:
    try:
        return dial(path)
    except (FileNotFoundError, ConnectionRefusedError):
        return None


def _lock(path: str) -> int:
    folder = os.path.dirname(path)
    for each in (os.path.dirname(folder), folder):
        os.makedirs(each, 0o700, exist_ok=True)
    # Under `sudo -E` the folder is another user's, who must not be given a socket of root's.
    if os.stat(folder).st_uid != os.geteuid():
        raise PermissionError("the state folder is another user's")
    opened = os.open(folder, os.O_RDONLY)
    lock = fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, STARTING_DESCRIPTOR + 1)
    os.close(opened)
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def _start(lock: int) -> None:
    argv = [sys.executable, "-P", "-X", f"utf8={sys.flags.utf8_mode}", "-m", "handrail.cli.service"]
    variables = {name: value for name, value in os.environ.items() if name.startswith(_KEPT)}
    variables["PYDANTIC_DISABLE_PLUGINS"] = "1"
    actions = [
        *((os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)),
        (os.POSIX_SPAWN_DUP2, lock, STARTING_DESCRIPTOR),
    ]
    starter = os.posix_spawn(
        argv[0], argv, variables, file_actions=actions, setsid=True, setsigmask=(), setsigdef=range(1, 32)
    )
    try:
        os.waitpid(starter, 0)
    except ChildProcessError:
        return  # Our caller ignores SIGCHLD, so it was reaped for us.
