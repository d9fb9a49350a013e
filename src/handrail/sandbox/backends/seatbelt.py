"""The sandbox of macOS. Each spawner runs under `sandbox-exec`, with a profile made from the same layout."""

from collections.abc import Iterable, Iterator, Sequence

from handrail.core.paths import ancestors
from handrail.core.ports.sandbox import Backend, Masks, SandboxSpec
from handrail.sandbox import gaps
from handrail.sandbox.backends.base import Driver, InitRequest, with_interpreter
from handrail.sandbox.launch import supervisor_argv
from handrail.sandbox.layout import DEVICES, Layout, Mask

SANDBOX_EXEC = "/usr/bin/sandbox-exec"

_BASE = r"""(version 1)
(deny default)
(allow process-exec process-fork)
(deny process-info*)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow file-read-metadata)
(allow file-read* (literal "/") (subpath "/System/Library") (subpath "/System/Cryptexes"))
(allow file-read* (subpath "/System/Volumes/Preboot/Cryptexes") (subpath "/private/var/db/timezone"))
(allow file-read* (subpath "/private/var/select") (subpath "/private/var/db/dyld"))
(allow file-map-executable)
(allow file-read* file-write-data file-ioctl (subpath "/dev/fd") (literal "/dev/ptmx"))
(allow file-read* file-write-data file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow mach-lookup (global-name "com.apple.system.notification_center"))"""

# Facts about the machine. Not among them: `kern.procargs2`, which gives the arguments and variables of the
# user's other processes, `kern.proc`, which lists those, and `net`.
_SYSCTL_FAMILIES = ("hw.", "machdep.cpu.", "kern.os", "sysctl.")
_SYSCTLS = (
    "kern.argmax", "kern.boottime", "kern.hostname", "kern.ipc.somaxconn", "kern.maxfiles",
    "kern.maxfilesperproc", "kern.maxproc", "kern.maxprocperuid", "kern.ngroups", "kern.secure_kernel",
    "kern.usrstack64", "kern.version", "vm.loadavg", "vm.pagesize",
)  # fmt: skip


class Seatbelt(Driver):
    def __init__(self, spec: SandboxSpec, most_abi: int | None = None) -> None:
        super().__init__(with_interpreter(spec), most_abi)

    def describe(self) -> Backend:
        return Backend("seatbelt", True, True, False, False, False, gaps.OF_SEATBELT)

    def start_request(self, key: int, layout: Layout, masks: Masks, ports: Sequence[int]) -> InitRequest:
        profile = write_profile(layout, masks, ports)
        return ("exec", key, [SANDBOX_EXEC, "-p", profile, *supervisor_argv("spawner")])

    def fingerprint(self, masks: Masks) -> object:
        return masks  # Rules go by name, so they outlast a replaced file.

    def exposed(self, masks: Masks) -> list[str]:
        return []


def write_profile(layout: Layout, masks: Masks, ports: Sequence[int]) -> str:
    """The last rule that matches decides, so grants come before masks, and outer masks before inner."""
    lines = [
        _BASE,
        *_rule("allow sysctl-read", "sysctl-name-prefix", _SYSCTL_FAMILIES),
        *_rule("allow sysctl-read", "sysctl-name", _SYSCTLS),
        *_rule("allow file-read* file-write-data file-ioctl", "literal", DEVICES),
        *_rule("allow file-read*", "subpath", (*layout.readable, *layout.writable)),
        *_rule("allow file-write*", "subpath", layout.writable),
        *_network(layout, ports),
    ]
    for path, mask in sorted(layout.masks(masks).items()):
        lines += _mask(path, mask)
    lines += _rule("deny file-write*", "subpath", [layout.spec.outputs])
    return "\n".join(lines) + "\n"


def _network(layout: Layout, ports: Sequence[int]) -> Iterator[str]:
    if layout.profile.offline:
        return
    # Go, pip and whatever else uses the system's TLS have it check each certificate. The keychain stays shut.
    yield '(allow mach-lookup (global-name "com.apple.trustd.agent"))'
    yield '(allow network-bind network-inbound (local ip "localhost:*"))'
    for port in (*ports, *layout.spec.host_ports):
        yield f'(allow network-outbound (remote tcp "localhost:{port:d}"))'
    yield "(allow system-socket (socket-domain AF_UNIX))"
    yield from _rule(
        "allow network-bind network-inbound network-outbound", "subpath", layout.socket_folders()
    )
    yield from _rule("allow network-outbound", "subpath", layout.sockets)


def _mask(path: str, mask: Mask) -> Iterator[str]:
    kind, spared = mask
    if kind == "pinned":
        yield from _rule("deny file-write-unlink", "literal", [path])
        return
    operations = "file-read-data file-write* network-outbound" if kind == "hidden" else "file-write*"
    exceptions = "".join(f" (require-not (subpath {quote(inner)}))" for inner in spared)
    yield f"(deny {operations} (require-all (subpath {quote(path)}){exceptions}))"
    # A rule goes by name, so a file would slip out from under it in a renamed folder.
    yield from _rule("deny file-write-unlink", "literal", ancestors(path))


def _rule(verdict: str, match: str, paths: Iterable[str]) -> Iterator[str]:
    """Nothing for no paths: a rule without a filter would match everything."""
    if filters := " ".join(f"({match} {quote(path)})" for path in dict.fromkeys(paths)):
        yield f"({verdict} {filters})"


def quote(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
