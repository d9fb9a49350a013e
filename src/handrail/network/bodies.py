"""Swaps secrets out of a reply's body, compressed or not. Nothing here does I/O."""

import zlib
from collections.abc import Iterator

import h11

from handrail.core.errors import Failed
from handrail.network.relay import CHUNK
from handrail.secrets.replacing import Replacer, ReplacingStream, Watch

_GZIP, _ZLIB, _RAW = zlib.MAX_WBITS + 16, zlib.MAX_WBITS, -zlib.MAX_WBITS
CODINGS = {b"gzip": _GZIP, b"x-gzip": _GZIP, b"deflate": _ZLIB}
_PLAIN = (b"", b"identity", b"none", b"utf-8")
_LARGEST_HELD = 4 * 1024 * 1024


class Body:
    def __init__(self, back: Replacer, watch: Watch = None) -> None:
        self._stream = ReplacingStream(back, watch)

    def feed(self, piece: bytes) -> bytes:
        return self._stream.feed(piece)

    def finish(self) -> bytes:
        return self._stream.feed(b"", final=True)


class CompressedStream(Body):
    """It is unpacked, and packed again in the same way."""

    def __init__(self, back: Replacer, packing: int, watch: Watch = None) -> None:
        super().__init__(back, watch)
        self._unpacker = _Unpacker(packing)
        self._packer: zlib._Compress | None = None

    def feed(self, piece: bytes) -> bytes:
        parts = self._unpacker.feed(piece)
        packer = self._packer = self._packer or zlib.compressobj(1, wbits=self._unpacker.packing)
        packed = [packer.compress(self._stream.feed(part)) for part in parts]
        return b"".join(packed) + packer.flush(zlib.Z_SYNC_FLUSH)

    def finish(self) -> bytes:
        self._unpacker.finish()
        return self._packer.compress(super().finish()) + self._packer.flush() if self._packer else b""


class CompressedFile(Body):
    """One of a known length, such as an archive with a checksum. It keeps its bytes if it has no secret."""

    def __init__(self, back: Replacer, packing: int, watch: Watch = None) -> None:
        super().__init__(back, watch)
        self._unpacker = _Unpacker(packing)
        self._repacked = CompressedStream(back, packing)
        self._held = bytearray()
        self._has_begun = False

    def feed(self, piece: bytes) -> bytes:
        self._held += piece
        for part in self._unpacker.feed(piece):
            self._stream.feed(part)
        is_due = self._has_begun or len(self._held) > _LARGEST_HELD
        return (
            self._release() if self._stream.has_replaced or (is_due and not self._stream.is_holding) else b""
        )

    def finish(self) -> bytes:
        self._unpacker.finish()
        super().finish()
        released = self._release() if self._held else b""
        return released + self._repacked.finish()

    def _release(self) -> bytes:
        held, self._held = bytes(self._held), bytearray()
        if not self._stream.has_replaced:
            self._has_begun = True
            return held
        if self._has_begun:
            raise Failed("Its compressed reply holds the secret, too far in for it to be taken out.")
        return self._repacked.feed(held)


class _Unpacker:
    def __init__(self, packing: int) -> None:
        self.packing = packing
        self._member: zlib._Decompress | None = None

    def feed(self, piece: bytes) -> Iterator[bytes]:
        # Some servers leave zlib's header out of `deflate`.
        if self._member is None and self.packing == _ZLIB and piece[0] & 0x8F != zlib.DEFLATED:
            self.packing = _RAW
        return self._parts(piece)

    def finish(self) -> None:
        if self._member and not self._member.eof:
            raise Failed("Its compressed reply ends early.")

    def _parts(self, piece: bytes) -> Iterator[bytes]:
        """A small piece can unpack to a thousand times its size."""
        has_more = True
        while has_more:
            if self._member and self._member.eof and not piece.strip(b"\0"):
                return  # tar pads what it has compressed.
            if self._member is None or self._member.eof:
                self._member = zlib.decompressobj(self.packing)
            try:
                yield (part := self._member.decompress(piece, CHUNK))
            except zlib.error:
                raise Failed("Its compressed reply is damaged, or only a part of one.") from None
            piece = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
            has_more = bool(piece) or (len(part) == CHUNK and not self._member.eof)


def body_of(response: h11.Response, back: Replacer, watch: Watch = None) -> Body:
    named = b",".join(value for name, value in response.headers if name == b"content-encoding")
    codings = [each for each in map(bytes.strip, named.lower().split(b",")) if each not in _PLAIN]
    if not codings:
        return Body(back, watch)
    if codings[1:] or codings[0] not in CODINGS:
        raise Failed("Its reply is compressed in a way that was not asked for, and cannot be checked.")
    kind = CompressedFile if b"content-length" in dict(response.headers) else CompressedStream
    return kind(back, CODINGS[codings[0]], watch)
