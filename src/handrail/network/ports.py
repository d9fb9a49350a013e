"""The sandbox's doors: the proxy, ports of the host forwarded in, and ports published out."""

import os
import socket
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from functools import partial
from hmac import compare_digest
from typing import TYPE_CHECKING

from handrail.core.effects import Escalate
from handrail.core.errors import Failed
from handrail.core.events import Notify
from handrail.core.ports.network import HostJudge
from handrail.core.ports.sandbox import Sandbox
from handrail.core.settings import NetworkSettings
from handrail.network.command_access import MOST_REFUSALS, CommandAccess, Credential
from handrail.network.errands import Errands
from handrail.network.java import java_variables
from handrail.network.listeners import ClientConnection, Listeners
from handrail.network.proxy import Proxy
from handrail.network.routing import Resolver, Router

if TYPE_CHECKING:
    from handrail.network.injection import Injector

_OWN_LOOPBACK = "localhost,.localhost,127.0.0.1,::1,0.0.0.0"
_FREE_IT = "Free that port, or choose another."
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
        errands: Errands | None = None,
        injector: "Injector | None" = None,
    ) -> None:
        self._sandbox = sandbox
        self._judge = judge
        self._notify = notify
        router = Router(judge, environ, resolve)
        self._proxy = Proxy(sandbox, router, self._identify, self._confirm, errands, injector)
        self._injector = injector
        self._needs_proxy_for_loopback = False
        self._errands = errands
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

    def admit(self, widen: Escalate | None, given: Mapping[str, str] | None = None) -> CommandAccess:
        """For a command with the variables `given`. Without `widen` it must cost next to nothing."""
        name = os.urandom(12).hex()
        address = f"{name}:{self._secret}@127.0.0.1:{self.port}"
        admitted = CommandAccess(self._judge, self._unclaimed, widen, lambda: self._passes.pop(name, None))
        # A port of the host that is opened for one command can be told from other jobs' only by the proxy.
        is_opened = admitted.opens_loopback and self._sandbox.backend.private_network
        direct = "" if is_opened or self._needs_proxy_for_loopback else _OWN_LOOPBACK
        admitted.env = dict.fromkeys(_PROXY_VARIABLES, f"http://{address}") | {
            "NO_PROXY": direct,
            "no_proxy": direct,
            "HANDRAIL_SOCKS_PROXY": f"socks5h://{address}",
            # Left alone, git holds its credential back until it is challenged, and Node ignores proxies.
            "GIT_HTTP_PROXY_AUTHMETHOD": "basic",
            "NODE_USE_ENV_PROXY": "1",
            "HANDRAIL_PROXY": address,
            **java_variables(given or {}, self.port, bool(direct)),
        }
        if self._injector:
            admitted.env |= self._injector.trusting({**(given or {}), **admitted.env})
        self._passes[name] = admitted
        try:
            for port in widen.publish if widen and self._sandbox.backend.private_network else ():
                admitted.on_close(partial(self._listeners.remove, self._publish_one(port)))
        except Failed:
            admitted.close()
            raise
        return admitted

    def for_errands(self, given: Mapping[str, str]) -> Mapping[str, str]:
        """What to add to the variables of any command, with or without a network."""
        return self._errands.variables(given) if self._errands else {}

    def open_host_ports(self, ports: Iterable[int]) -> None:
        """Forward these ports too. One whose rule has gone stays bound, but leads nowhere."""
        with_secrets = self._injector.local_names if self._injector else ()
        private = self._sandbox.backend.private_network
        for port in sorted({port for port in ports if private or port in with_secrets} - self._forwarded):
            self._forwarded.add(port)
            try:
                if door := self._sandbox.listen_in_place_of(port):
                    self._listeners.add(door, partial(self._proxy.forward_to_host, port=port))
                self._needs_proxy_for_loopback |= door is None
            except (OSError, OverflowError) as error:
                self._notify(
                    f"Port {port} of the host could not be offered in the sandbox: {error}. {_FREE_IT}"
                )

    def close(self) -> None:
        for admitted in self._passes.copy().values():
            admitted.close()
        self._listeners.close()

    def _publish(self, ports: Iterable[int]) -> None:
        if not self._sandbox.backend.private_network:
            return
        for port in sorted(set(ports)):
            try:
                self._publish_one(port)
            except Failed as error:
                self._notify(str(error))

    def _publish_one(self, port: int) -> socket.socket:
        problem = f"Port {port} of the sandbox could not be published"
        if port in self._forwarded:
            raise Failed(f"{problem}: a rule opens the host's port {port}. Choose another port.")
        try:
            door = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise Failed(f"{problem}: {error}. {_FREE_IT}") from None
        self._listeners.add(door, partial(self._proxy.forward_to_sandbox, port=port))
        return door

    def _identify(self, credential: Credential | None, link: ClientConnection) -> CommandAccess | None:
        """Whose connection this is. None for a stranger, whom only a shared loopback lets in."""
        if credential and compare_digest(credential.secret, self._secret.encode()):
            # A daemon outlives its command, and then gets the session's rules.
            return self._passes.get(credential.name.decode("latin-1")) or self._unknown()
        # Java sends no login. Looking for its process takes time, so it is done only where it matters.
        private = self._sandbox.backend.private_network
        if private and not any(admitted.widen for admitted in self._passes.copy().values()):
            return self._unknown()
        mark = self._sandbox.caller(link.client)
        return self._marked(mark) if private or mark is not None else None

    def _confirm(self, holder: CommandAccess, link: ClientConnection) -> CommandAccess:
        """Jobs can read one another's logins, and a yes to the use of a key is for one command."""
        mark = self._sandbox.caller(link.client)
        return holder if mark is None and sys.platform != "linux" else self._marked(mark)

    def _marked(self, mark: int | None) -> CommandAccess:
        known = (each for each in self._passes.copy().values() if mark is not None and each.mark == mark)
        return next(known, None) or self._unknown()

    def _unknown(self) -> CommandAccess:
        return CommandAccess(self._judge, self._unclaimed)
