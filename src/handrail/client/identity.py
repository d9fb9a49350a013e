"""Who a process is. A client and a service work together only if neither could do more than the other."""

import _socket
import os
import sys

PROOF_DESCRIPTOR = 3
"""The service holds a file there whose name is its secret."""
PROOF_BYTES = 32

_NAMESPACES = ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup", "time")
_RIGHTS = (b"Uid:", b"Gid:", b"Groups:", b"Cap", b"NoNewPrivs:", b"Seccomp")


def confinement(process: int | str) -> str:
    """Its user, rights, filters, namespaces, cgroups, root folder and security label. Raises `OSError`."""
    folder = f"/proc/{process}"
    root = os.stat(f"{folder}/root")
    rights = [line for line in _read(f"{folder}/status").split(b"\n") if line.startswith(_RIGHTS)]
    known = os.listdir("/proc/self/ns")
    namespaces = [os.readlink(f"{folder}/ns/{name}") for name in _NAMESPACES if name in known]
    return repr((root.st_dev, root.st_ino, rights, namespaces, _optional(folder, "cgroup", "attr/current")))


def trusted_peer(connection: _socket.socket, own_confinement: str) -> int:
    """The id of the process at the other end. Raises `OSError` unless it is confined as this one is."""
    process, user = peer(connection)
    if user != os.geteuid() or confinement(process) != own_confinement:
        raise PermissionError("the other process has another user or sandbox")
    return process


def peer(connection: _socket.socket) -> tuple[int, int]:
    """Its process id, which is 0 in another namespace, and its user."""
    credentials = memoryview(connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)).cast("I")
    return credentials[0], credentials[1]


def proof_for(service: int | str) -> bytes:
    """Landlock shows in no file. But a process under it cannot look at the descriptors of one outside."""
    return os.readlink(f"/proc/{service}/fd/{PROOF_DESCRIPTOR}".encode()).partition(b":")[2][:PROOF_BYTES]


def profile(own_confinement: str) -> str:
    """All that one service holds for all its clients. A client that differs in it has another service."""
    package = os.path.dirname(os.path.dirname(__file__))
    folders = (os.path.expanduser("~"), os.environ.get("XDG_CONFIG_HOME", ""))
    inherited = (os.sched_getscheduler(0), _optional("/proc/self", "personality", "oom_score_adj"))
    return repr((own_confinement, sys.prefix, package, sys.getfilesystemencoding(), folders, inherited))


def _optional(folder: str, *names: str) -> list[bytes]:
    """Files that not every kernel has."""
    found = []
    for name in names:
        try:
            found.append(_read(f"{folder}/{name}"))
        except OSError:
            found.append(b"")
    return found


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()
