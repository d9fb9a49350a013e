"""Names and addresses: one spelling for each, and which of them are public. Nothing here does I/O."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import idna

from handrail.core.effects import Connect
from handrail.core.errors import Invalid
from handrail.core.wording import clipped

Address = IPv4Address | IPv6Address

_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"0x[0-9a-f]*|[0-9]+")
_AUTHORITY = re.compile(r"(?:\[(?P<six>[^\]]*:[^\]]*)\]|(?P<host>[^:\[\]]+))(?::(?P<port>[0-9]{0,5}))?")

# Spelled out because `ipaddress.is_global` differs between releases of Python.
_SPECIAL = [
    (ip_network(network), kind)
    for kind, networks in {
        "loopback": "127.0.0.0/8 ::1/128",
        "unspecified": "0.0.0.0/8 ::/128",
        "private": "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7 fec0::/10 64:ff9b:1::/48",
        # The last is Azure's platform address, which answers inside each of its machines.
        "link-local": "169.254.0.0/16 fe80::/10 168.63.129.16/32",
        "multicast": "224.0.0.0/4 ff00::/8",
        "reserved": "192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 "
        "240.0.0.0/4 2001::/23 2001:db8::/32 3fff::/20",
    }.items()
    for network in networks.split()
]
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")


def classify(address: Address) -> str:
    """`public`, or the kind of address that it is instead."""
    if inner := carried_address(address):
        return classify(inner)
    for network, kind in _SPECIAL:
        if address in network:
            return kind
    return "public" if address.version == 4 or address in _GLOBAL_UNICAST else "reserved"


def carried_address(address: Address) -> IPv4Address | None:
    """The IPv4 address that a mapped, NAT64 or 6to4 address leads to."""
    if isinstance(address, IPv4Address):
        return None
    if address in _NAT64:
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.ipv4_mapped or address.sixtofour


def as_address(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def is_localhost(host: str) -> bool:
    return host == "localhost" or host.endswith(".localhost")


def is_loopback(host: str) -> bool:
    address = as_address(host)
    return address.is_loopback if address else is_localhost(host)


def canonical_host(text: str) -> str:
    """The spelling that rules are matched against, so that no other spelling slips past one."""
    try:
        return _canonical_six(text) if ":" in text else _canonical_name(text)
    except ValueError:
        raise Invalid(f"{clipped(text, 80)!r} is not a host name or an address.") from None


def _canonical_six(text: str) -> str:
    address = IPv6Address(text)
    if address.scope_id:
        raise ValueError(text)
    return str(address.ipv4_mapped or address)


def _canonical_name(text: str) -> str:
    if not text.isascii():
        text = idna.encode(text, uts46=True).decode()
    name = text.lower().removesuffix(".")
    labels = name.split(".")
    if len(name) > 253 or not all(map(_LABEL.fullmatch, labels)):
        raise ValueError(text)
    return str(_numeric_address(labels)) if _NUMBER.fullmatch(labels[-1]) else name


def _numeric_address(parts: list[str]) -> IPv4Address:
    """As the C library reads one: up to four decimal, octal or hex parts, the last filling the rest."""
    if len(parts) > 4 or not all(map(_NUMBER.fullmatch, parts)):
        raise ValueError(parts)
    *leading, last = (int(part, 16 if part[:2] == "0x" else 8 if part[0] == "0" else 10) for part in parts)
    try:
        return IPv4Address(bytes(leading) + last.to_bytes(4 - len(leading)))
    except OverflowError:
        raise ValueError(parts) from None


def destination(host: str, port: int) -> Connect:
    if not 0 < port < 65536:
        raise Invalid(f"{port} is not a port: use 1 to 65535.")
    return Connect(canonical_host(host), port)


def parse_authority(text: str, default_port: int | None = None) -> Connect:
    """`host:port` or `[address]:port`."""
    match = _AUTHORITY.fullmatch(text)
    port = int(match["port"]) if match and match["port"] else default_port
    if match is None or port is None:
        raise Invalid(f"{clipped(text, 80)!r} is not of the form HOST:PORT.")
    return destination(match["six"] or match["host"], port)
