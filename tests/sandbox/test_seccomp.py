"""The filter: in force on this kernel, and read by an interpreter for both machines."""

import errno
import os
import re
import struct
from pathlib import Path

import pytest

from handrail.sandbox.supervisor import kernel, seccomp
from handrail.sandbox.supervisor.listener.calls import CALLS

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
SPAWNER, PASSWORD, HIGH = 77, 1234, 1 << 32
STOPPED, FEIGNED = "stopped", "said to have worked"
NUMBERS = kernel.call_numbers(kernel.MACHINE)


def error_for(machine, call, *arguments, architecture=None, program=None):
    program = program or seccomp.assemble(
        seccomp.escapes() + seccomp.aimed_at([SPAWNER]) + seccomp.interference(PASSWORD), machine
    )
    number = kernel.call_numbers(machine)[call] if isinstance(call, str) else call
    padded = [argument % (1 << 64) for argument in (*arguments, *[0] * 6)][:6]
    data = struct.pack("<IIQ6Q", number, architecture or ARCHITECTURES[machine], 0, *padded)
    at = held = 0
    while True:
        code, yes, no, value = struct.unpack_from("<HBBI", program, 8 * at)
        at += 1
        if code == 0x06:
            return {0x7FFF0000: 0, 0x7FC00000: STOPPED, 0x50000: FEIGNED}.get(value, value & 0xFFFF)
        if code in (0x20, 0x54):
            held = struct.unpack_from("<I", data, value)[0] if code == 0x20 else held & value
        else:
            at += yes if {0x15: held == value, 0x35: held >= value}[code] else no


@pytest.mark.parametrize("machine", ARCHITECTURES)
def test_the_verdicts(machine):
    cases = {
        ("clone", 0x3D0F00): 0,
        ("clone", 0x10000000 | 17): errno.EPERM,
        ("clone", 0x20000): errno.EPERM,
        ("clone3",): errno.ENOSYS,
        ("ioctl", 0, 0x5413): 0,
        ("ioctl", 0, 0x5412): errno.EPERM,
        ("ioctl", 0, HIGH | 0x5412): errno.EPERM,
        ("ioctl", 0, 0x541C): errno.EPERM,
        ("socket", 2): 0,
        ("socket", 40): errno.EAFNOSUPPORT,
        ("kill", SPAWNER + 1, 9): 0,
        ("kill", HIGH | SPAWNER, 9): errno.EPERM,
        ("kill", -SPAWNER, 9): errno.EPERM,
        ("kill", -1, 9): errno.EPERM,
        ("tgkill", SPAWNER, SPAWNER, 9): errno.EPERM,
        ("fcntl", 0, 10, 9): errno.EPERM,
        ("fcntl", 0, 10, 34): 0,
        ("prlimit64", 0, 10, 0, 4096): 0,
        ("prlimit64", 0, 7, 4096): 0,
        ("prlimit64", 0, 10, 4096): errno.EPERM,
        ("prlimit64", 0, 10, HIGH): errno.EPERM,
        ("prlimit64", 0, 10, HIGH | 4096, 0, PASSWORD): 0,
        (0x40000000 | 39,): errno.ENOSYS,
    }
    assert {case: error_for(machine, *case) for case in cases} == cases
    assert error_for(machine, 20, architecture=0x40000003) == errno.ENOSYS


@pytest.mark.parametrize("machine", ARCHITECTURES)
@pytest.mark.parametrize("stops_reads", [False, True])
def test_which_calls_are_stopped(machine, stops_reads):
    program = seccomp.stopping(["changes", *["reads"] * stops_reads], machine)
    numbers = kernel.call_numbers(machine)
    opens = dict.fromkeys([os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC, HIGH | os.O_RDWR], STOPPED)
    opens |= {os.O_PATH | os.O_RDWR: 0, os.O_CLOEXEC: STOPPED if stops_reads else 0}
    cases = {(name,): STOPPED for name in CALLS.keys() & numbers.keys() - {"open", "openat"}}
    cases |= {("utimensat", 3, path): STOPPED for path in (8, HIGH)}
    cases |= {("openat", 0, 0, flags): verdict for flags, verdict in opens.items()}
    cases |= {("open", 0, flags): verdict for flags, verdict in opens.items() if "open" in numbers}
    cases |= {("connect",): 0, ("clone",): 0, ("utimensat",): 0, (kernel.FIRST_UNKNOWN_CALL,): errno.ENOSYS}
    assert {case: error_for(machine, *case, program=program) for case in cases} == cases
    assert error_for(machine, 5, architecture=0x40000003, program=program) == errno.ENOSYS
    assert error_for(machine, "connect", program=seccomp.stopping(["connections"], machine)) == STOPPED


@pytest.mark.parametrize("machine", ARCHITECTURES)
@pytest.mark.parametrize("keeps_masks", [False, True])
def test_the_ways_past_the_listener_are_closed(machine, keeps_masks):
    program = seccomp.assemble(seccomp.past_the_listener(keeps_masks), machine)
    cases = {
        ("setxattrat",): errno.ENOSYS,
        ("file_setattr",): errno.ENOSYS,
        ("ioctl", 0, HIGH | 0x40086602): errno.EOPNOTSUPP,
        ("ioctl", 0, 0x80086601): 0,
        ("seccomp", 1, 8 | 32): errno.EBUSY,
        ("seccomp", 1, 1): 0,
        ("prctl", 4, 0): FEIGNED,
        ("prctl", 4, 1): 0,
        ("openat2",): errno.ENOSYS * keeps_masks,
        ("landlock_create_ruleset",): errno.ENOSYS * keeps_masks,
    }
    assert {case: error_for(machine, *case, program=program) for case in cases} == cases


@pytest.mark.parametrize(
    ("machine", "header"), [("x86_64", "*/asm/unistd_64.h"), ("aarch64", "asm-generic/unistd.h")]
)
def test_the_numbers_are_those_of_the_kernels_headers(machine, header):
    if not (path := next(Path("/usr/include").glob(header), None)):
        pytest.skip(f"needs {header}")
    defined = dict(re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", path.read_text()))
    newest, ours = max(map(int, defined.values())), kernel.call_numbers(machine)
    expected = {name: int(defined[name]) for name in kernel.call_numbers("x86_64").keys() & defined.keys()}
    assert {name: number for name, number in ours.items() if number < newest or name in defined} == expected


def test_every_refused_call_has_a_number():
    refusals = [*seccomp.escapes(), *seccomp.aimed_at([1]), *seccomp.aimed_below(2), *seccomp.interference(0)]
    assert {name for name, _, _ in refusals} <= kernel.call_numbers("aarch64").keys()
    groups = [*seccomp.EXTRAS.values(), *seccomp.STOPS.values(), seccomp.past_the_listener(True)]
    extras = {name for group in groups for name, _, _ in group}
    assert extras <= kernel.call_numbers("x86_64").keys()


@pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock"])
def test_it_is_in_force_with_no_capabilities(open_box, backend):
    box = open_box(backend)
    status = dict(
        line.split(":\t") for line in box.run("grep -E '^(Cap|NoNew)' /proc/self/status").text.splitlines()
    )
    assert [int(status[name], 16) for name in ("CapPrm", "CapEff", "CapAmb", "NoNewPrivs")] == [0, 0, 0, 1]
    # With these arguments each call would do nothing, and succeed or fail with another error.
    cases = {(name,): errno.EPERM for name in ("unshare", "setns", "mount", "keyctl", "add_key", "bpf")}
    cases |= {(name,): errno.ENOSYS for name in ("clone3", "io_uring_setup", "pidfd_send_signal")}
    cases |= {("ioctl", -1, 0x5412): errno.EPERM, ("socket", 40, -1): errno.EAFNOSUPPORT}
    calls = [(NUMBERS[name], *arguments, 0, 0, 0, 0, 0)[:6] for name, *arguments in cases]
    code = "import ctypes\nlibc = ctypes.CDLL(None, use_errno=True)\n"
    code += f"for call in {calls}: print(libc.syscall(*call) and ctypes.get_errno())"
    assert list(map(int, box.python(code).text.split())) == list(cases.values())
