"""The filter: in force on this kernel, and read by an interpreter for both machines."""

import errno
import struct

import pytest

from handrail.sandbox.supervisor import kernel, seccomp

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
SPAWNER, PASSWORD, HIGH = 77, 1234, 1 << 32
NUMBERS = kernel.call_numbers(kernel.MACHINE)


def error_for(machine, call, *arguments, architecture=None):
    program = seccomp.assemble(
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
            return 0 if value == 0x7FFF0000 else value & 0xFFFF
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


def test_every_refused_call_has_a_number():
    refusals = [*seccomp.escapes(), *seccomp.aimed_at([1]), *seccomp.aimed_below(2), *seccomp.interference(0)]
    assert {name for name, _, _ in refusals} <= kernel.call_numbers("aarch64").keys()
    extras = {name for group in seccomp.EXTRAS.values() for name, _, _ in group}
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
