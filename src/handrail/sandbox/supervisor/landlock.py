"""Landlock, adapted to the ABI of the running kernel."""

import errno
import os
import stat

from . import kernel, mounts

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 1 << 1, 1 << 2, 1 << 3
MAKE_CHAR, MAKE_SOCKET, MAKE_BLOCK, REFER, TRUNCATE = 1 << 6, 1 << 9, 1 << 11, 1 << 13, 1 << 14
IOCTL_DEV, RESOLVE_UNIX = 1 << 15, 1 << 16
_FIRST_RIGHTS = (1 << 13) - 1
_LATER_RIGHTS = {REFER: 2, TRUNCATE: 3, IOCTL_DEV: 5, RESOLVE_UNIX: 9}
_FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX
_READ = EXECUTE | READ_FILE | READ_DIR
ACCESS = {
    "list": READ_DIR,
    "read": _READ,
    "append": WRITE_FILE | TRUNCATE,
    "use": _READ | WRITE_FILE | TRUNCATE | IOCTL_DEV,
    "write": _FIRST_RIGHTS & ~(MAKE_CHAR | MAKE_BLOCK) | REFER | TRUNCATE | IOCTL_DEV,
    "write through the listener": _READ | MAKE_SOCKET,
    "connect": RESOLVE_UNIX,
}
_CONNECT_TCP = 1 << 1
_SCOPE_SOCKETS, _SCOPE_SIGNALS = 1, 1 << 1
_PATH_RULE, _PORT_RULE = 1, 2


def abi_version() -> int:
    """Zero where the kernel has no Landlock."""
    try:
        return kernel.call("landlock_create_ruleset", None, 0, 1)
    except OSError:
        return 0


def handled_rights(abi: int) -> int:
    return _FIRST_RIGHTS | sum(right for right, since in _LATER_RIGHTS.items() if abi >= since)


def with_descriptors(grants: list[tuple[str | int, str]], fds: list[int]) -> list[tuple[str | int, str]]:
    """The host names a descriptor by its place among those that it sends."""
    return [(fds[at] if isinstance(at, int) else at, access) for at, access in grants]


def restrict(
    abi: int, grants: list[tuple[str | int, str]], ports: list[int] | None, scope_signals: bool
) -> None:
    """Keep only the grants, each on a path or a descriptor. `ports` limits TCP, in the host's network."""
    rights = handled_rights(abi)
    network = _CONNECT_TCP if ports is not None and abi >= 4 else 0
    scopes = _SCOPE_SIGNALS * scope_signals | (0 if ports is None else _SCOPE_SOCKETS) if abi >= 6 else 0
    ruleset = kernel.call("landlock_create_ruleset", kernel.words(rights, network, scopes), 24, 0)
    for place, access in grants:
        _grant(ruleset, place, ACCESS[access] & rights)
    for port in ports if ports and network else ():
        kernel.call("landlock_add_rule", ruleset, _PORT_RULE, kernel.words(network, port), 0)
    kernel.call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


def _grant(ruleset: int, place: str | int, rights: int) -> None:
    try:
        fd = os.dup(place) if isinstance(place, int) else mounts.open_exactly(place)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return
    try:
        if not stat.S_ISDIR(os.fstat(fd).st_mode):
            rights &= _FILE_RIGHTS
        if rights:
            kernel.call("landlock_add_rule", ruleset, _PATH_RULE, kernel.words(rights, fd), 0)
    except OSError as error:
        if error.errno != errno.EBADFD:  # A file in memory, which Landlock leaves alone.
            raise
    finally:
        os.close(fd)
