"""The user's own proxy, as the environment of the host describes it."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_network
from urllib.parse import unquote_to_bytes, urlsplit

from handrail.core.addresses import as_address
from handrail.core.effects import Connect
from handrail.core.errors import Failed
from handrail.policy.patterns.hosts import HostPattern, named_hosts

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True)
class Upstream:
    scheme: str
    server: Connect
    login: tuple[bytes, bytes] | None = field(default=None, repr=False)

    @property
    def speaks_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        return [(b"Proxy-Authorization", b"Basic " + b64encode(b":".join(self.login)))] if self.login else []


def upstream_for(destination: Connect, scheme: str, environ: Mapping[str, str]) -> Upstream | None:
    """`scheme` is `http` for a plain request, and `https` for any tunnel."""
    names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    name = next((name for name in names if environ.get(name)), None)
    exempt = environ.get("no_proxy") or environ.get("NO_PROXY") or ""
    if name is None or any(_exempts(entry, destination) for entry in exempt.replace(",", " ").split()):
        return None
    return _parse(name, environ[name].strip())


def _parse(name: str, value: str) -> Upstream:
    try:
        url = urlsplit(value if "://" in value else f"http://{value}")
        default_port = _DEFAULT_PORTS[url.scheme]
        server = Connect(url.hostname or "", url.port or default_port)
        if not server.host:
            raise ValueError(name)
    except (KeyError, ValueError):
        # The value may hold a password, so it is not repeated.
        raise Failed(
            f"{name} in Handrail's environment is not a proxy's URL. "
            "Give it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT."
        ) from None
    if url.username is None:
        return Upstream(url.scheme, server)
    login = unquote_to_bytes(url.username), unquote_to_bytes(url.password or "")
    return Upstream(url.scheme, server, login)


def _exempts(entry: str, destination: Connect) -> bool:
    if entry == "*":
        return True
    if "/" in entry:
        address = as_address(destination.host)
        try:
            return address is not None and address in ip_network(entry, strict=False)
        except ValueError:
            return False
    pattern = named_hosts(entry.lstrip("*."))
    if pattern is None:
        return False
    return pattern.covers(destination) or HostPattern(f"*.{pattern.host}", pattern.port).covers(destination)
