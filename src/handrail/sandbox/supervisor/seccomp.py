"""Two filters: one refuses the system calls that only serve an escape, one stops calls for the listener."""

from __future__ import annotations

import os
from errno import EACCES, EAFNOSUPPORT, EBUSY, EINVAL, ENOSYS, EOPNOTSUPP, EPERM

from . import kernel
from .listener.calls import CALLS
from .trees import MARK_LIMIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

Test = tuple[int, int, int, bool]
"""An offset in the call's data, a mask for the word there, a value, and whether they must be equal."""
Refusal = tuple[str, int, list[Test]]
"""A call, the error that it gets or else `_NOTIFY`, and the tests that must all hold for that."""

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _ERROR, _NOTIFY = 0x7FFF0000, 0x50000, 0x7FC00000
_FILTER_MODE, _WITH_LISTENER, _ONLY_KILL_ONCE_RECEIVED, _RESTART_UNTIL_RECEIVED = 1, 8, 32, 64
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_X32_CALLS = 0x40000000
_WORD = 0xFFFFFFFF

_UNIX, _INET, _INET6, _NETLINK = 1, 2, 10, 16
_STREAM, _SEQPACKET, _TYPE_BITS, _TCP, _FAST_OPEN = 1, 5, 0xF, 6, 0x20000000
_TIOCSTI, _TIOCLINUX, _F_SETSIG, _SIGKILL, _SIGSTOP = 0x5412, 0x541C, 10, 9, 19
_NAMESPACES = 0x7E020000
_O_PATH = 0o10000000
# These take no descriptor that is open for writing: a file's flags, verity and encryption, and the making
# and removing of btrfs subvolumes.
_CHANGING_IOCTLS = (
    *(0x40086602, 0x40046602, 0x401C5820, 0x40806685, 0x800C6613),
    *(0x50009401, 0x5000940E, 0x5000940F, 0x50009417, 0x50009418, 0x5000943F),
)

_FORBIDDEN = """
    unshare setns mount umount2 pivot_root chroot open_tree open_tree_attr move_mount fsopen fsconfig fsmount
    fspick mount_setattr open_by_handle_at add_key request_key keyctl bpf userfaultfd syslog acct reboot
    swapon swapoff init_module finit_module delete_module kexec_load kexec_file_load
"""
# A filter cannot see what these are asked to do. Told that they do not exist, programs use older calls.
_ABSENT = "clone3 io_uring_setup io_uring_enter io_uring_register pidfd_send_signal"
_AIMED_AT_A_PROCESS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo prlimit64"
_METADATA = """
    chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat file_setattr
    setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat
"""


def _is(argument: int, value: int, mask: int = _WORD) -> Test:
    # Only the low word counts: the kernel ignores the high one of an `int`, so it could hide a value.
    return (_ARGUMENTS + 8 * argument, mask, value & _WORD, True)


def _is_not(argument: int, value: int, mask: int = _WORD) -> Test:
    return (_ARGUMENTS + 8 * argument, mask, value & _WORD, False)


def _has_high_word(argument: int) -> Test:
    return (_ARGUMENTS + 8 * argument + 4, _WORD, 0, False)


def _always(names: str, error: int) -> list[Refusal]:
    return [(name, error, []) for name in names.split()]


def escapes() -> list[Refusal]:
    return [
        *_always(_FORBIDDEN, EPERM),
        *_always(_ABSENT, ENOSYS),
        ("clone", EPERM, [_is_not(0, 0, _NAMESPACES)]),
        ("ioctl", EPERM, [_is(1, _TIOCSTI)]),
        ("ioctl", EPERM, [_is(1, _TIOCLINUX)]),
        ("socket", EAFNOSUPPORT, [_is_not(0, family) for family in (_UNIX, _INET, _INET6, _NETLINK)]),
        ("socketpair", EAFNOSUPPORT, [_is_not(0, _UNIX)]),
    ]


def aimed_at(supervisors: list[int]) -> list[Refusal]:
    """Signals and limits for these processes, their groups, or all processes."""
    groups = {-1, *(-pid for pid in supervisors)}
    return [
        *((name, EPERM, [_is(0, pid)]) for name in _AIMED_AT_A_PROCESS.split() for pid in supervisors),
        *(("kill", EPERM, [_is(0, group)]) for group in groups),
    ]


def aimed_below(bound: int) -> list[Refusal]:
    """The same for every number below a power of two, but 0, by which a caller means itself."""
    high_bits = -bound & _WORD
    return [
        *((name, EPERM, [_is(0, 0, high_bits), _is_not(0, 0)]) for name in _AIMED_AT_A_PROCESS.split()),
        ("kill", EPERM, [_is(0, high_bits, high_bits)]),
    ]


def interference(password: int) -> list[Refusal]:
    """Keeps commands from signalling by a detour, and from shedding the mark of their tree.

    The spawner sets marks under this same filter, so it gives a password in an argument that is unused.
    """
    return [
        # A descriptor can be told to signal any process. The supervisor blocks all signals but these.
        *(("fcntl", EPERM, [_is(1, _F_SETSIG), _is(2, number)]) for number in (_SIGKILL, _SIGSTOP)),
        ("setrlimit", EPERM, [_is(0, MARK_LIMIT)]),
        ("prlimit64", EPERM, [_is(1, MARK_LIMIT), _is_not(2, 0), _is_not(4, password)]),
        ("prlimit64", EPERM, [_is(1, MARK_LIMIT), _has_high_word(2), _is_not(4, password)]),
    ]


EXTRAS: dict[str, list[Refusal]] = {
    "internet": [("socket", EACCES, [_is(0, family)]) for family in (_INET, _INET6)],
    # Landlock judges `connect` on plain TCP alone.
    "all but tcp": [
        *(("socket", EACCES, [_is(0, ip), _is_not(1, _STREAM, _TYPE_BITS)]) for ip in (_INET, _INET6)),
        *(("socket", EACCES, [_is(0, ip), _is_not(2, 0), _is_not(2, _TCP)]) for ip in (_INET, _INET6)),
        ("sendto", EACCES, [_is_not(3, 0, _FAST_OPEN)]),
        ("sendmsg", EACCES, [_is_not(2, 0, _FAST_OPEN)]),
        ("sendmmsg", EACCES, [_is_not(3, 0, _FAST_OPEN)]),
    ],
    # Connected pairs stay, which asyncio and Node need. One of datagrams could be aimed elsewhere.
    "unix sockets": [
        ("socket", EACCES, [_is(0, _UNIX)]),
        ("socketpair", EACCES, [_is_not(1, _STREAM, _TYPE_BITS), _is_not(1, _SEQPACKET, _TYPE_BITS)]),
    ],
    "metadata": _always(_METADATA, EACCES),
    "truncate": _always("truncate", EACCES),
}
"""What a backend without namespaces refuses as well, by the names that it asks for them."""


def _opens(test: Callable[[int], list[Test]]) -> list[Refusal]:
    """An `O_PATH` descriptor can neither be read nor written."""
    flags = {"open": 1, "openat": 2}
    return [(name, _NOTIFY, [_is(at, 0, _O_PATH), *test(at)]) for name, at in flags.items()]


STOPS: dict[str, list[Refusal]] = {
    "changes": [
        *_opens(lambda at: [_is_not(at, 0, os.O_ACCMODE | os.O_CREAT | os.O_TRUNC)]),
        # Without a path it is for a file that is open, nearly always for writing, and so is known already.
        *(("utimensat", _NOTIFY, [test]) for test in (_is_not(1, 0), _has_high_word(1))),
        *((name, _NOTIFY, []) for name in CALLS if name not in ("open", "openat", "utimensat")),
    ],
    "reads": _opens(lambda at: []),
    "connections": [("connect", _NOTIFY, [])],
}
"""What a listener can be asked to answer for."""


def past_the_listener(keeps_masks: bool) -> list[Refusal]:
    """The ways to change a file that it does not follow, and those to get out of its sight."""
    refusals = [
        *_always("setxattrat removexattrat file_setattr", ENOSYS),
        *(("ioctl", EOPNOTSUPP, [_is(1, request)]) for request in _CHANGING_IOCTLS),
        ("seccomp", EBUSY, [_is(0, _FILTER_MODE), _is_not(1, 0, _WITH_LISTENER)]),
        # It is told that this worked. The listener could no longer read its paths.
        ("prctl", 0, [_is(0, kernel.SET_DUMPABLE), _is(1, 0)]),
    ]
    # The listener would neither heed the limits of the one, nor the rights that a command gives up.
    return refusals + _always("openat2 landlock_create_ruleset", ENOSYS) * keeps_masks


def assemble(refusals: list[Refusal], machine: str, first_absent: int = _X32_CALLS) -> bytes:
    numbers = kernel.call_numbers(machine)
    program = [
        _step(_LOAD, _ARCHITECTURE),
        _step(_IF_EQUAL, _ARCHITECTURES[machine], yes=1),
        _step(_RETURN, _ERROR | ENOSYS),
        _step(_LOAD, _NUMBER),
        _step(_IF_AT_LEAST, first_absent, no=1),
        _step(_RETURN, _ERROR | ENOSYS),
    ]
    for name, error, tests in refusals:
        if name in numbers:
            body = _refusal(error, tests)
            program += [_step(_IF_EQUAL, numbers[name], no=len(body)), *body]
    return b"".join([*program, _step(_RETURN, _ALLOW)])


def _refusal(error: int, tests: list[Test]) -> list[bytes]:
    """Return the error if all tests hold. Otherwise go on, with the call's number loaded again."""
    steps = [_step(_RETURN, error if error == _NOTIFY else _ERROR | error)]
    for offset, mask, value, equal in reversed(tests):
        yes, no = (0, len(steps)) if equal else (len(steps), 0)
        masking = [] if mask == _WORD else [_step(_AND, mask)]
        steps = [_step(_LOAD, offset), *masking, _step(_IF_EQUAL, value, yes, no), *steps]
    return [*steps, _step(_LOAD, _NUMBER)] if tests else steps


def _step(code: int, value: int, yes: int = 0, no: int = 0) -> bytes:
    return (code | yes << 16 | no << 24 | value << 32).to_bytes(8, "little")


def install(refusals: list[Refusal]) -> None:
    _load(assemble(refusals, kernel.MACHINE), 0)


def stopping(stops: list[str], machine: str) -> bytes:
    """A call that is newer than this code could change a file too, and so is said not to exist."""
    return assemble([stop for name in stops for stop in STOPS[name]], machine, kernel.FIRST_UNKNOWN_CALL)


def listen(stops: list[str]) -> int:
    """Make these calls wait for an answer through the descriptor that this returns."""
    program = stopping(stops, kernel.MACHINE)
    # Both flags keep signals from failing a stopped call. They came with Linux 5.19 and 7.4.
    for flags in (_ONLY_KILL_ONCE_RECEIVED | _RESTART_UNTIL_RECEIVED, _ONLY_KILL_ONCE_RECEIVED):
        try:
            return _load(program, _WITH_LISTENER | flags)
        except OSError as error:
            if error.errno != EINVAL:
                raise
    return _load(program, _WITH_LISTENER)


def _load(program: bytes, flags: int) -> int:
    description = kernel.words(len(program) // 8, kernel.address_of(program))
    return kernel.call("seccomp", _FILTER_MODE, flags, description)
