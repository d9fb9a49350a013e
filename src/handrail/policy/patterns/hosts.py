"""`net(...)` patterns, and the one spelling in which hosts are compared."""

from typing import NamedTuple

LOOPBACK = "127.0.0.1"
_FORMS = "Write net(HOST), net(HOST:PORT), net(*.DOMAIN) or net(unix:/PATH)."


class HostPattern(NamedTuple):
    host: str
    """A canonical host, `*.` and a domain, `*`, or empty for a socket."""
    port: int | None = None
    socket: str = ""

    def matches(self, host: str, port: int | None) -> bool:
        """`host` is canonical. A `port` of None stands for any, and so meets only a pattern without one."""
        if self.port not in (None, port):
            return False
        return host.endswith(self.host[1:]) if self.host.startswith("*") else host == self.host != ""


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
    wildcard = "*." if host.startswith("*.") else ""
    name = canonical_host(host.removeprefix(wildcard))
    if not _is_address(name) and not _is_name(name):
        raise ValueError(f"`{host}` is not a host. {_FORMS}")
    return HostPattern(wildcard + ("localhost" if wildcard and name == LOOPBACK else name), port)


def canonical_host(host: str) -> str:
    """Lower-case ASCII with no final dot. An address has its usual form, and `localhost` is 127.0.0.1."""
    if not host.isascii():
        host = _punycode(host)
    host = host.lower().rstrip(".").strip("[]")
    if ":" in host or host.rpartition(".")[2][:1].isdigit():
        host = _canonical_address(host)
    return LOOPBACK if host in ("localhost", "::1") else host


def is_private(host: str) -> bool:
    """Whether a canonical host is plainly not public. The proxy checks what other names resolve to."""
    if not _is_address(host):
        return host.endswith(".localhost")
    from ipaddress import ip_address

    return not ip_address(host).is_global


def _split_port(pattern: str) -> tuple[str, int | None]:
    host, colon, port = (part.strip() for part in pattern.rpartition(":"))
    if not colon or (":" in host and not host.endswith("]")):
        return pattern, None
    if port == "*":
        return host, None
    if not (port.isascii() and port.isdigit() and 0 < int(port[:6]) < 65536):
        raise ValueError(f"`{port}` is not a port from 1 to 65535.")
    return host, int(port)


def _is_name(host: str) -> bool:
    return all(label.replace("-", "a").replace("_", "a").isalnum() for label in host.split("."))


def _is_address(host: str) -> bool:
    if ":" not in host and not host[-1:].isdigit():
        return False
    from ipaddress import ip_address

    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _canonical_address(host: str) -> str:
    import socket
    from ipaddress import IPv6Address

    try:
        if ":" not in host:
            # As the resolver reads it, for which 0x7f.1 and 2130706433 are 127.0.0.1.
            return socket.inet_ntoa(socket.inet_aton(host)) if _is_name(host) else host
        address = IPv6Address(host.partition("%")[0])
    except (OSError, ValueError):
        return host
    return str(address.ipv4_mapped or address)


def _punycode(host: str) -> str:
    # Python's own `idna` codec follows the 2003 standard, which takes faß.de for fass.de.
    from unicodedata import normalize

    labels = normalize("NFKC", host).lower().replace("。", ".").split(".")
    return ".".join(
        label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels
    )
