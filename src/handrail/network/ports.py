"""The sandbox's doors: the proxy, ports of the host forwarded in, and ports published out."""

import os
import socket
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from hmac import compare_digest

from handrail.core.effects import Escalate
from handrail.core.events import Notify
from handrail.core.ports.network import HostJudge
from handrail.core.ports.sandbox import Sandbox
from handrail.core.settings import NetworkSettings
from handrail.network.command_access import MOST_REFUSALS, CommandAccess, Credential
from handrail.network.listeners import ClientConnection, Listeners
from handrail.network.proxy import Proxy
from handrail.network.routing import Resolver, Router

_OWN_LOOPBACK = "localhost,.localhost,127.0.0.1,::1,0.0.0.0"
# ALL_PROXY names the HTTP proxy too: some clients refuse to start when it names SOCKS.
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")


class NetworkPorts:
    """The way out of one sandbox. Until a connection arrives it is one sleeping thread."""

    def __init__(
        self,
        sandbox: Sandbox,
        host_ports: Iterable[int],
        settings: NetworkSettings,
        judge: HostJudge,
        notify: Notify,
        *,
        resolve: Resolver | None = None,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        self._sandbox = sandbox
        self._judge = judge
        self._notify = notify
        self._proxy = Proxy(sandbox, Router(judge, environ, resolve), self._identify)
        self._secret = os.urandom(16).hex()
        self._passes: dict[str, CommandAccess] = {}
        self._unclaimed: deque[str] = deque(maxlen=MOST_REFUSALS)
        self._forwarded: set[int] = set()
        self._listeners = Listeners(settings.max_connections)
        try:
            self.open_host_ports(host_ports)
            self._publish(settings.publish)
            door = sandbox.listen()
            self.port: int = door.getsockname()[1]
            self._listeners.add(door, self._proxy.serve)
        except BaseException:
            self.close()
            raise

    def admit(self, widen: Escalate | None) -> CommandAccess:
        """Called for every command, so it must cost next to nothing without `widen`."""
        name = os.urandom(12).hex()
        address = f"{name}:{self._secret}@127.0.0.1:{self.port}"
        admitted = CommandAccess(self._judge, self._unclaimed, widen, lambda: self._passes.pop(name, None))
        # A port of the host that is opened for one command can be told from other jobs' only by the proxy.
        direct = "" if admitted.opens_loopback and self._sandbox.backend.private_network else _OWN_LOOPBACK
        admitted.env = dict.fromkeys(_PROXY_VARIABLES, f"http://{address}") | {
            "NO_PROXY": direct,
            "no_proxy": direct,
            "HANDRAIL_SOCKS_PROXY": f"socks5h://{address}",
            # Left alone, git holds its credential back until it is challenged, and Node ignores proxies.
            "GIT_HTTP_PROXY_AUTHMETHOD": "basic",
            "NODE_USE_ENV_PROXY": "1",
        }
        self._passes[name] = admitted
        return admitted

    def open_host_ports(self, ports: Iterable[int]) -> None:
        """Forward these ports too. One whose rule has gone stays bound, but leads nowhere."""
        if not self._sandbox.backend.private_network:
            return
        for port in sorted(set(ports) - self._forwarded):
            self._forwarded.add(port)
            problem = f"Port {port} of the host could not be offered in the sandbox"
            self._open(problem, port, self._sandbox.listen, self._proxy.forward_to_host)

    def close(self) -> None:
        self._listeners.close()
        self._passes.clear()

    def _publish(self, ports: Iterable[int]) -> None:
        if not self._sandbox.backend.private_network:
            return
        for port in sorted(set(ports)):
            problem = f"Port {port} of the sandbox could not be published"
            if port in self._forwarded:
                self._notify(f"{problem}: a rule opens the host's port {port}. Choose another port.")
            else:
                self._open(problem, port, _listen_on_host, self._proxy.forward_to_sandbox)

    def _open(
        self,
        problem: str,
        port: int,
        listen: Callable[[int], socket.socket],
        serve: Callable[[ClientConnection, int], None],
    ) -> None:
        try:
            self._listeners.add(listen(port), lambda link: serve(link, port))
        except (OSError, OverflowError) as error:
            self._notify(f"{problem}: {error}. Free that port, or choose another.")

    def _identify(self, credential: Credential | None) -> CommandAccess | None:
        """Whose connection this is. None for a stranger, whom only a shared loopback lets in."""
        known = credential is not None and compare_digest(credential.secret, self._secret.encode())
        if not known and not self._sandbox.backend.private_network:
            return None
        # A daemon outlives its command, and some programs send no credential. Both get the session's rules.
        found = self._passes.get(credential.name.decode("latin-1")) if credential and known else None
        return found or CommandAccess(self._judge, self._unclaimed)


def _listen_on_host(port: int) -> socket.socket:
    return socket.create_server(("127.0.0.1", port))
