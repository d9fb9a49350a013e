"""Tells a sandbox's TCP sockets from others, by which processes hold them. Without /proc it finds none."""

import os
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address
from socket import socket
from typing import NamedTuple

from handrail.sandbox.supervisor import procfs
from handrail.sandbox.supervisor.trees import MARK_LIMIT

_LISTENING = b"0A"


class _Row(NamedTuple):
    local: bytes
    remote: bytes
    state: bytes
    name: str
    """As in /proc/PID/fd."""
    user: int


def is_served_below(root: int, port: int) -> bool:
    """Whether something listens on the port, and all that does, at any address, descends from `root`."""
    processes, suffix = procfs.descendants(root), b":%04X" % port
    servers = {row.name for row in _rows(processes) if row.state == _LISTENING and row.local.endswith(suffix)}
    return bool(servers) and servers <= procfs.open_files(*processes)


def servers_outside(root: int, port: int) -> dict[str, tuple[str, ...]]:
    """All that listen on the host's port, if each is another user's or has a holder apart from `root`.

    That none of its descendants holds one proves nothing, since a process can hide what it holds.
    """
    rows = [row for row in _rows([os.getpid()]) if row.state == _LISTENING]
    rows = [row for row in rows if row.local.endswith(b":%04X" % port)]
    unproven = {row.name for row in rows if row.user == os.geteuid()}
    for pid in sorted(procfs.processes(), reverse=True) if unproven else ():
        if (held := unproven & procfs.open_files(pid)) and _is_apart(pid, root):
            unproven -= held
        if not unproven:
            break
    four: tuple[str, ...] = ("127.0.0.1",)
    reached_at = dict.fromkeys((*_spellings("127.0.0.1", port), _spelled(bytes(4), port)), four)
    reached_at |= {_spelled(bytes(16), port): ("::1", *four), _spelled((1).to_bytes(16), port): ("::1",)}
    return {} if unproven else {row.name: reached_at.get(row.local, ()) for row in rows}


def _is_apart(pid: int, root: int) -> bool:
    while pid not in (0, root) and (parent := procfs.parent_of(pid)) is not None:
        pid = parent
    return pid == 0


def mark_of_caller(root: int, accepted: socket) -> int | None:
    """The mark of the descendant of `root` that holds the other end of this IPv4 connection."""
    theirs, ours = _spellings(*accepted.getpeername()), _spellings(*accepted.getsockname())
    processes = procfs.descendants(root)
    ends = {row.name for row in _rows(processes) if row.local in theirs and row.remote in ours}
    for pid in processes if ends and sys.platform == "linux" else ():
        if ends & procfs.open_files(pid):
            with suppress(OSError):
                return resource.prlimit(pid, MARK_LIMIT)[0]
    return None


def _spellings(host: str, port: int) -> list[bytes]:
    """Java uses IPv6 sockets for IPv4 too."""
    return [_spelled(each.packed, port) for each in (IPv4Address(host), IPv6Address(f"::ffff:{host}"))]


def _spelled(packed: bytes, port: int) -> bytes:
    """As the kernel's tables write an address."""
    words = (int.from_bytes(packed[at : at + 4], sys.byteorder) for at in range(0, len(packed), 4))
    return b"".join(b"%08X" % word for word in words) + b":%04X" % port


def _rows(processes: list[int]) -> Iterator[_Row]:
    for pid in processes:
        if four := procfs.read(f"/proc/{pid}/net/tcp"):
            for line in (*four.splitlines()[1:], *procfs.read(f"/proc/{pid}/net/tcp6").splitlines()[1:]):
                fields = line.split()
                yield _Row(fields[1], fields[2], fields[3], f"socket:[{int(fields[9])}]", int(fields[7]))
            return
