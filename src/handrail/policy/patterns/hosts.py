"""Patterns of hosts, as `net(...)` rules and escalations give them."""

from dataclasses import dataclass

from handrail.core.addresses import as_address, canonical_host, classify, is_localhost
from handrail.core.effects import Connect
from handrail.core.errors import Invalid

LOOPBACK = "127.0.0.1"
_FORMS = "Write net(HOST), net(HOST:PORT), net(*.DOMAIN) or net(unix:/PATH)."


@dataclass(frozen=True)
class HostPattern:
    host: str
    """A comparable host, `*.` and a domain, `*`, or empty for a socket."""
    port: int | None = None
    socket: str = ""

    def matches(self, host: str, port: int | None) -> bool:
        """A `port` of None stands for all of them, and so meets only a pattern without one."""
        if self.port not in (None, port):
            return False
        return host.endswith(self.host[1:]) if self.host.startswith("*") else host == self.host != ""

    def covers(self, wanted: Connect) -> bool:
        return self.matches(comparable(wanted.host), wanted.port)


def parse_host_pattern(pattern: str) -> HostPattern:
    if pattern[:5].lower() == "unix:" and not pattern[5:].isdigit():
        socket = pattern[5:].strip()
        if not socket.startswith(("/", "~/")) or "*" in socket:
            raise ValueError("A socket needs its whole path, as in net(unix:/run/app.sock).")
        return HostPattern("", socket=socket)
    if "/" in pattern:
        raise ValueError(f"It takes a host, not a URL or a range. {_FORMS}")
    host, port = _split_port(pattern)
    if host == "*":
        return HostPattern(host, port)
    try:
        if not host.startswith("*."):
            return HostPattern(comparable(host), port)
        if not as_address(domain := _canonical(host[2:])):
            return HostPattern(f"*.{domain}", port)
    except Invalid:
        pass
    raise ValueError(f"`{host}` is not a host. {_FORMS}")


def named_hosts(text: str) -> HostPattern | None:
    """`HOST` or `*.DOMAIN`, with or without a port. None for anything else, also for `*` and a socket."""
    try:
        pattern = parse_host_pattern(text.strip())
    except ValueError:
        return None
    return None if pattern.host in ("", "*") else pattern


def comparable(host: str) -> str:
    """The one spelling in which hosts are compared. The usual names of the loopback count as one."""
    host = _canonical(host)
    return LOOPBACK if host in ("localhost", "::1") else host


def is_private(host: str) -> bool:
    """Whether a comparable host is plainly not public. The proxy checks what other names resolve to."""
    address = as_address(host)
    return classify(address) != "public" if address else is_localhost(host)


def _canonical(host: str) -> str:
    return canonical_host(host[1:-1] if host.startswith("[") and host.endswith("]") else host)


def _split_port(pattern: str) -> tuple[str, int | None]:
    host, colon, port = (part.strip() for part in pattern.rpartition(":"))
    if not colon or (":" in host and not host.endswith("]")):
        return pattern, None
    if port == "*":
        return host, None
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 65536):
        raise ValueError(f"`{port}` is not a port from 1 to 65535.")
    return host, int(port)
