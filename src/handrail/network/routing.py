"""From a host that was allowed to the addresses that may be dialled, for the proxy and the web tools."""

import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from handrail.core.addresses import as_address, canonical_host, is_localhost, is_loopback
from handrail.core.effects import Connect, Escalate
from handrail.core.errors import Denied, Failed
from handrail.core.ports.network import HostJudge
from handrail.network.upstream import Upstream, upstream_for

Resolver = Callable[[str], Sequence[str]]

_LOOPBACK = ("127.0.0.1", "::1")
_MOST_ADDRESSES = 8


@dataclass(frozen=True)
class Route:
    destination: Connect
    addresses: tuple[str, ...]
    """Checked, and to be tried in turn. The name must not be looked up again."""
    upstream: Upstream | None = None
    """If set, the user's proxy is given the name instead."""


def system_resolver(name: str) -> list[str]:
    return [str(entry[4][0]) for entry in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)]


class Router:
    def __init__(self, judge: HostJudge, environ: Mapping[str, str], resolve: Resolver | None = None) -> None:
        self._judge = judge
        self.environ = environ
        self._resolve = resolve or system_resolver

    def route(self, destination: Connect, scheme: str, widen: Escalate | None = None) -> Route:
        """Blocks. Call it only once the host is allowed: even a look-up carries data out."""
        local = is_loopback(destination.host)
        upstream = None if local else upstream_for(destination, scheme, self.environ)
        try:
            found = self._look_up(destination.host)
        except Failed:
            # Behind a proxy, outside names often resolve only there.
            if upstream is None:
                raise
            return Route(destination, (), upstream)
        objections = {address: self._judge.objection(destination, address, widen) for address in found}
        usable = tuple(address for address, objection in objections.items() if not objection)
        # The upstream picks an address by itself, so there every one must pass.
        if not usable or (upstream and len(usable) < len(found)):
            reason = next(filter(None, objections.values()))
            self._judge.note_refusal(destination, reason)
            raise Denied(reason)
        return Route(destination, usable[:_MOST_ADDRESSES], upstream)

    def host_loopback(self, port: int) -> tuple[str, ...]:
        """The loopback addresses of the host on which rules open this port."""
        wanted = Connect("localhost", port)
        return tuple(a for a in _LOOPBACK if not self._judge.objection(wanted, a, None))

    def _look_up(self, host: str) -> list[str]:
        if as_address(host):
            return [host]
        if is_localhost(host):
            return list(_LOOPBACK)
        try:
            found = [canonical_host(address.partition("%")[0]) for address in self._resolve(host)]
        except OSError as error:
            raise Failed(f"The name {host} could not be resolved: {error.strerror or error}.") from None
        if not found:
            raise Failed(f"The name {host} has no address.")
        return list(dict.fromkeys(found))
