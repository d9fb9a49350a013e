"""One GET over a socket that is connected already, which httpx2's own transport cannot take."""

import asyncio
import socket
from collections.abc import AsyncIterator
from ssl import SSLContext

import h11
import httpx2

from handrail.network.mending import MendingConnection
from handrail.network.relay import CHUNK


class ConnectedTransport(httpx2.AsyncBaseTransport, httpx2.AsyncByteStream):
    """It is also the body of its one response."""

    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter | None = None

    def __init__(self, connection: socket.socket, tls: SSLContext | None) -> None:
        self._connection = connection
        self._tls = tls
        self._http = MendingConnection(h11.CLIENT)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            self._reader, self._writer = await asyncio.open_connection(
                sock=self._connection, ssl=self._tls, server_hostname=request.url.host if self._tls else None
            )
        except OSError as error:
            raise httpx2.ConnectError(str(error)) from None
        head = h11.Request(method="GET", target=request.url.raw_path, headers=request.headers.raw)
        self._writer.write(self._http.send(head) + self._http.send(h11.EndOfMessage()))
        while isinstance(event := await self._receive(), h11.InformationalResponse):
            continue
        if not isinstance(event, h11.Response):
            raise httpx2.RemoteProtocolError("no response")
        return httpx2.Response(event.status_code, headers=event.headers.raw_items(), stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._receive(), h11.Data):
            yield bytes(event.data)

    async def aclose(self) -> None:
        if self._writer:
            self._writer.transport.abort()
        else:
            self._connection.close()

    async def _receive(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(await self._reader.read(CHUNK))
        except (OSError, h11.ProtocolError) as error:
            raise httpx2.RemoteProtocolError(str(error)) from None
        return event
