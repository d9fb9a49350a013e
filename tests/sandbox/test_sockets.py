"""Ports and Unix sockets, on this kernel's Landlock and as on older ones."""

import socket
import subprocess
import sys

import pytest

from handrail.sandbox.launch import PYTHON
from handrail.sandbox.supervisor.connections import loopback_destination

confining = pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock"])
SERVE = """$PYTHON -I -S -c "
import contextlib, socket
server = socket.create_server({address}, family=socket.{family})
print(server.getsockname()[1], flush=True)
while True:
    with contextlib.suppress(OSError): server.accept()[0].sendall(b'served')"
"""


def reaches(box, address, **options):
    family = "AF_UNIX" if isinstance(address, str) else "AF_INET"
    ran = box.python(f"import _socket as s; s.socket(s.{family}).connect({address!r})", **options)
    assert ran.code == 0 or "Error: [Errno" in ran.text
    return ran.code == 0


@confining
def test_the_host_can_listen_and_connect_inside(open_box, backend, base):
    box = open_box(backend)
    (base / "own/scratch/overlay").mkdir()
    with box.sandbox.listen() as proxy:
        address = proxy.getsockname()
        assert reaches(box, address) and reaches(box, address, widen={"all_hosts": True})
        assert not reaches(box, address, read_only=True)
        if box.sandbox.backend.overlays:
            assert not reaches(box, address, overlay=str(base / "own/scratch/overlay"))
        with pytest.raises(OSError, match="in use"):
            box.sandbox.listen(address[1])
    server = box.start(SERVE.format(address=("127.0.0.1", 0), family="AF_INET"))
    port = int(server.line())
    with box.sandbox.connect(port) as connection:
        assert connection.recv(6) == b"served"
    assert reaches(box, ("127.0.0.1", port)) and not reaches(box, ("127.0.0.1", port), read_only=True)
    server.process.kill()
    with pytest.raises(ConnectionRefusedError):
        box.sandbox.connect(port)


@pytest.mark.parametrize(
    ("backend", "abi"),
    [("native", None), ("native", 8), ("native", 0), ("bubblewrap", 4), ("landlock", None)],
)
def test_only_listed_sockets_of_the_host_are_open(open_box, backend, abi, outside, ws):
    closed, listed = str(outside / "closed"), str(outside / "listed")
    with (
        socket.create_server(closed, family=socket.AF_UNIX),
        socket.create_server(listed, family=socket.AF_UNIX),
    ):
        box = open_box(backend, abi, readable=[outside], sockets=[listed])
        if any("all of the host's" in gap for gap in box.sandbox.backend.unenforced):
            pytest.skip("this kernel's Landlock cannot tell sockets apart")
        assert reaches(box, listed) and not reaches(box, closed)
        assert not reaches(box, closed, widen={"write_all": True}) and not reaches(
            box, listed, read_only=True
        )
    shared = ["/tmp/s", "/dev/shm/s"] if box.sandbox.backend.private_tmp else []
    for path in (str(ws / "s"), *shared):
        box.start(SERVE.format(address=repr(path), family="AF_UNIX")).line()
        assert reaches(box, path) and reaches(box, path, widen={"all_hosts": True})


@pytest.mark.parametrize("backend", ["native", "bubblewrap"])
def test_on_an_older_kernel_a_new_socket_is_found_and_masked(open_box, backend, outside, wait_for):
    box = open_box(backend, 8, readable=[outside])
    with socket.create_server(str(outside / "new"), family=socket.AF_UNIX, backlog=4096):
        wait_for(lambda: not reaches(box, str(outside / "new")))


def test_landlock_opens_only_the_ports_that_rules_name(open_box):
    with socket.create_server(("127.0.0.1", 0)) as opened, socket.create_server(("127.0.0.1", 0)) as closed:
        box = open_box("landlock", host_ports=(opened.getsockname()[1],))
        assert reaches(box, opened.getsockname()) and not reaches(box, closed.getsockname())
        by_other_ways = [
            "s.socket(s.AF_INET, s.SOCK_DGRAM)",
            "s.socket(s.AF_INET, s.SOCK_STREAM, 262)",
            f"s.socket().sendto(b'x', s.MSG_FASTOPEN, {closed.getsockname()})",
        ]
        for way in by_other_ways:
            assert "PermissionError" in box.python(f"import _socket as s; {way}").text


EXCHANGE = """
import asyncio, socket
async def main(host):
    server = await asyncio.start_server(lambda _, writer: writer.write(b"served"), host)
    port = server.sockets[0].getsockname()[1]
    reader, writer = await asyncio.open_connection(host, port)
    with socket.create_connection((host, port)) as blocking:
        assert blocking.getblocking() and blocking.getpeername()[1] == port
    print((await reader.read(6)).decode())
asyncio.run(main("127.0.0.1"))
"""
OWNER = """
import errno
from handrail.core.ports.sandbox import *
from handrail.sandbox.start import start_sandbox
from handrail.sandbox.supervisor import kernel, seccomp
kernel.prctl(kernel.SET_NO_NEW_PRIVS, 1)
seccomp.install([({forbidden!r}, errno.EPERM, {tests})])
sandbox = start_sandbox("landlock", {spec!r})
print(sandbox.backend.unenforced, flush=True)
sandbox.spawn({launch!r}).wait()
"""


def in_container(box, forbidden, tests=()):
    """What an exchange with a command's own server prints, where a container forbids this call."""
    launch = box.launch(PYTHON, "-I", "-S", "-c", EXCHANGE, stdio=(0, 1, 1))
    owner = OWNER.format(forbidden=forbidden, tests=list(tests), spec=box.spec, launch=launch)
    return subprocess.check_output([sys.executable, "-c", owner], text=True, stdin=subprocess.DEVNULL)


def test_landlock_connects_commands_to_their_own_servers(open_box):
    box = open_box("landlock")
    assert box.python(EXCHANGE) == (0, "served\n")
    assert in_container(box, "pidfd_getfd").endswith("served\n")


def test_without_a_listener_landlock_stays_closed_and_says_so(open_box):
    asks_for_listener = (24, 8, 8, True)
    text = in_container(open_box("landlock"), "seccomp", [asks_for_listener])
    assert "by port and not by address" in text and "PermissionError" in text


@pytest.mark.parametrize(
    ("host", "is_local"),
    [
        *((host, True) for host in ("127.0.0.1", "127.8.8.8", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1")),
        *((host, False) for host in ("192.0.2.1", "1.0.0.127", "2001:db8::1", "::ffff:192.0.2.1", "::2")),
    ],
)
def test_the_listener_connects_to_this_machine_alone(host, is_local):
    family, padding = (socket.AF_INET6, 4) if ":" in host else (socket.AF_INET, 0)
    raw = family.to_bytes(2, "little") + (8080).to_bytes(2) + bytes(padding) + socket.inet_pton(family, host)
    assert loopback_destination(raw) == ((family, host, 8080) if is_local else None)
    assert loopback_destination(raw[:-1]) is None


@pytest.mark.parametrize("abi", [1, 3, 4, 6])
def test_an_older_landlock_still_confines_and_says_what_it_lacks(open_box, abi, outside):
    path = str(outside / "s")
    box = open_box("landlock", abi)
    with socket.create_server(("127.0.0.1", 0)) as port, socket.create_server(path, family=socket.AF_UNIX):
        assert not reaches(box, port.getsockname()) and not reaches(box, path)
    assert box.run(f"echo > a && ! cat {outside}/private.txt && ! echo > {outside}/new").code == 0
    assert "PermissionError" in box.python(f"import os; os.truncate('{outside}/private.txt', 0)").text
    assert box.python("import socket; socket.socketpair()").code == 0
    gaps = " ".join(box.sandbox.backend.unenforced)
    assert "Linux 7.1" in gaps and ("no network at all" in gaps) == (abi < 4)
