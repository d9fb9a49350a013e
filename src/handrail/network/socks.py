"""SOCKS5 on the wire (RFC 1928, with RFC 1929 for the login), as a server and as a client."""

from collections.abc import Callable
from enum import IntEnum
from ipaddress import ip_address

from handrail.core.addresses import as_address, destination
from handrail.core.effects import Connect
from handrail.core.errors import Failed, Invalid
from handrail.network.command_access import Credential

Read = Callable[[int], bytes]
"""Gives exactly that many bytes, or raises OSError."""
Send = Callable[[bytes], object]

VERSION = 5
NO_LOGIN, PASSWORD, NO_METHOD = 0, 2, 255
_CONNECT = 1
_IPV4, _NAME, _IPV6 = 1, 3, 4


class SocksReply(IntEnum):
    SUCCEEDED = 0
    FAILED = 1
    NOT_ALLOWED = 2
    UNREACHABLE = 4
    BAD_COMMAND = 7
    BAD_ADDRESS = 8

    def encode(self) -> bytes:
        return bytes([VERSION, self, 0, _IPV4, 0, 0, 0, 0, 0, 0])


class BadRequest(Exception):
    def __init__(self, reply: SocksReply) -> None:
        self.reply = reply


def read_methods(read: Read) -> bytes:
    read(1)
    return _read_counted(read)


def read_credential(read: Read) -> Credential:
    read(1)
    return Credential(_read_counted(read), _read_counted(read))


def read_request(read: Read) -> Connect:
    version, command, _ = read(3)
    if version != VERSION:
        raise BadRequest(SocksReply.FAILED)
    host, port = _read_endpoint(read)
    if command != _CONNECT:
        raise BadRequest(SocksReply.BAD_COMMAND)
    try:
        return destination(host, port)
    except Invalid:
        raise BadRequest(SocksReply.BAD_ADDRESS) from None


def ask_for_tunnel(read: Read, send: Send, wanted: Connect, login: tuple[bytes, bytes] | None) -> None:
    """The client's side, for an upstream proxy."""
    send(bytes([VERSION, 2, NO_LOGIN, PASSWORD] if login else [VERSION, 1, NO_LOGIN]))
    method = read(2)[1]
    if method == PASSWORD and login and max(map(len, login)) < 256:
        send(b"\x01" + b"".join(map(_counted, login)))
        method = NO_METHOD if read(2)[1] else NO_LOGIN
    if method != NO_LOGIN:
        raise Failed("The upstream proxy refused the login. Check the proxy's URL in Handrail's environment.")
    send(bytes([VERSION, _CONNECT, 0]) + _encode_host(wanted.host) + wanted.port.to_bytes(2))
    if code := read(3)[1]:
        raise Failed(f"The upstream proxy did not connect to {wanted.address} (SOCKS reply {code}).")
    try:
        _read_endpoint(read)
    except BadRequest:
        raise Failed("The upstream proxy does not speak SOCKS5.") from None


def _read_endpoint(read: Read) -> tuple[str, int]:
    kind = read(1)[0]
    if kind == _NAME:
        host = _read_counted(read).decode(errors="replace")
    elif kind in (_IPV4, _IPV6):
        host = str(ip_address(read(4 if kind == _IPV4 else 16)))
    else:
        raise BadRequest(SocksReply.BAD_ADDRESS)
    return host, int.from_bytes(read(2))


def _encode_host(host: str) -> bytes:
    if address := as_address(host):
        return bytes([_IPV4 if address.version == 4 else _IPV6]) + address.packed
    return bytes([_NAME]) + _counted(host.encode())


def _read_counted(read: Read) -> bytes:
    return read(read(1)[0])


def _counted(field: bytes) -> bytes:
    return bytes([len(field)]) + field
