"""What it costs that the proxy puts a secret into requests, against a tunnel to the same server."""

import json
import os
import subprocess
import sys
import time
from unittest import mock

from benchmarks.processes import megabytes, reset_peak_memory
from benchmarks.speed.timing import Row
from handrail import Toolbox

MOST_ADDED_SECONDS = 0.002
MOST_ADDED_MEGABYTES = 16
SERVER = """
import http.server, os, ssl, sys, threading
PIECE = os.urandom(1_000_000)
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, 65536
    def do_GET(self):
        pieces = [PIECE] * 200 if self.path == "/large" else [self.headers["Authorization"].encode()]
        self.send_response(200)
        self.send_header("Content-Length", sum(map(len, pieces)))
        self.end_headers()
        self.wfile.writelines(pieces)
    def log_message(self, *arguments):
        pass
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[1])
for _ in range(2):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
sys.stdin.read()
"""
CLIENT = """
import http.client, json, os, ssl, statistics, sys, time
context, headers = ssl.create_default_context(), {"Authorization": "Bearer " + os.environ["BENCH_KEY"]}
connections = [http.client.HTTPSConnection("127.0.0.1", port, context=context) for port in sys.argv[2:]]
def seconds_of(connection):
    started = time.perf_counter()
    connection.request("GET", "/", headers=headers)
    assert connection.getresponse().read().decode() == headers["Authorization"]
    taken = time.perf_counter() - started
    if sys.argv[1] == "new":
        connection.close()
    return taken
rounds = [list(map(seconds_of, connections)) for _ in range(301)]
print(json.dumps(list(map(statistics.median, zip(*rounds[1:])))))
"""


async def with_a_secret(scratch):
    (root := scratch / "injection").mkdir()
    (root / "client.py").write_text(CLIENT)
    (root / ".env").write_text(f"BENCH_KEY={os.urandom(20).hex()}\n")
    certificate = _certificate(scratch / "server.pem")
    serving = [sys.executable, "-c", SERVER, certificate]
    with subprocess.Popen(serving, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        ports = [server.stdout.readline().strip() for _ in range(2)]
        settings = {"secrets": {"BENCH_KEY": {"hosts": [f"127.0.0.1:{ports[0]}"]}}}
        with mock.patch.dict(os.environ, SSL_CERT_FILE=certificate):
            async with Toolbox(
                root, mode="bypass", allow=[f"net(127.0.0.1:{ports[1]})"], settings=settings
            ) as box:
                async for row in _rows(box, ports):
                    yield row


async def _rows(box, ports):
    async def run(command):
        started = time.perf_counter()
        result = await box.call("bash", {"command": command})
        assert result.data["exit_code"] == 0, result.text
        return result.text, time.perf_counter() - started

    for kind in ("kept", "new"):
        ours, tunnel = json.loads((await run(f"{sys.executable} client.py {kind} {' '.join(ports)}"))[0])
        # A new connection also pays for a second handshake, whose cost is OpenSSL's.
        most = round(1 + MOST_ADDED_SECONDS / tunnel, 2) if kind == "kept" else None
        yield Row(f"a request on a {kind} connection", ours, tunnel, most)
    reset_peak_memory()
    before = megabytes("VmHWM")
    times = [(await run(f"curl -fsS -o /dev/null https://127.0.0.1:{port}/large"))[1] for port in ports]
    yield Row("a download of 200 MB", *times)
    added = megabytes("VmHWM") - before
    yield Row(f"memory that it adds: {added:.1f} MB", None, is_over=added > MOST_ADDED_MEGABYTES)


def _certificate(path):
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=bench"
    files = ("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", path, "-out", path)
    subprocess.run(["openssl", *options.split(), *files], check=True, capture_output=True)
    return str(path)
