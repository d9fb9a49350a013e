"""Servers on loopback, and stand-ins for what surrounds the gateway, for the network and web tests."""

import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from handrail.config.schema import overlay
from handrail.core.places import Places
from handrail.core.ports.network import HostRuling
from handrail.core.settings import Settings
from handrail.network.relay import relay
from handrail.policy.connections import objection_to_address
from handrail.protection.facts import PlacedRules
from support import need


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.body = self.read_body()
        self.server.seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=self.body))
        self.close_connection = True
        with suppress(OSError):
            if answer := self.server.respond(self):
                status, headers, body = answer
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

    do_POST = do_HEAD = do_CONNECT = do_GET

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while length := int(self.rfile.readline(), 16):
            body += self.rfile.read(length + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *arguments):
        pass


class Site(ThreadingHTTPServer):
    """`respond(request)` gives (status, headers, body), or writes by itself. `seen` lists the requests."""

    request_queue_size = 64

    def __init__(self, respond=lambda request: (200, {}, b"hello"), certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.respond, self.seen, self.port = respond, [], self.server_port
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        # The base class would look up this machine's name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


def upstream_to(site):
    """How an HTTP proxy responds that tunnels to this site, whatever it is asked for."""

    def respond(request):
        if request.command != "CONNECT":
            return 200, {}, b"from the upstream"
        with socket.create_connection(("127.0.0.1", site.port)) as server:
            request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            relay(request.connection, server)
        return None

    return respond


def make_certificate(folder):
    """A file with a key and a self-signed certificate for site.test and 127.0.0.1."""
    need("openssl")
    path = str(folder / "site.pem")
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=site.test"
    names = ("-addext", "subjectAltName=DNS:site.test,IP:127.0.0.1")
    command = ["openssl", *options.split(), *names, "-keyout", path, "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


class Rules:
    """A `HostJudge` over sets of hosts. `asked` lists what it had to judge."""

    def __init__(self, allowed=(), named=(), denied=()):
        self.allowed, self.named, self.denied = set(allowed), set(named), set(denied)
        self.asked, self.noted = [], []

    def judge(self, destination):
        self.asked.append(destination.host)
        if destination.host in self.allowed | self.named:
            return self.screen(destination)
        return HostRuling(False, f"To allow it, add the rule net({destination.host}).")

    def screen(self, destination):
        return HostRuling(destination.host not in self.denied, f"net({destination.host}) is denied.")

    def names(self, destination):
        return bool({destination.host, destination.address} & self.named)

    def objection(self, destination, address, widen):
        def spelled(hosts):
            return [f"net({host})" for host in hosts]

        table = {"rules": {"allow": spelled(self.named), "deny": spelled(self.denied)}}
        policy = PlacedRules(overlay(Settings(), table, "the test"), Places("/nowhere", "/nowhere")).policy
        return objection_to_address(policy, destination, address, (), widen)

    def note_refusal(self, destination, reason):
        self.noted.append(destination.host)


class Names:
    """A resolver for which every name is 127.0.0.1, but those under .invalid. `asked` lists them."""

    def __init__(self):
        self.asked = []

    def __call__(self, name):
        self.asked.append(name)
        if name.endswith(".invalid"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return ["127.0.0.1"]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
