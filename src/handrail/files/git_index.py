"""The paths in git's index, after gitformat-index(5). It is read here, since a search may run no git."""

import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from handrail.core.paths import parent_of
from handrail.files.disk import Signature, read_small, signature

_LARGEST_INDEX = 64 * 1024 * 1024
MOST_WEIGHT = 256 * 1024 * 1024
_HASH_LENGTHS = (20, 32)
_SUBMODULE = 0o160000


class Index(NamedTuple):
    files: tuple[bytes, ...] = ()
    submodules: tuple[bytes, ...] = ()
    weight: int = 0


def read_index(path: str) -> Index:
    """Empty if it is missing, damaged or too large."""
    return _read(path, signature(path))


@lru_cache(maxsize=64)
def _read(path: str, version: Signature | None) -> Index:
    entries = _entries(path, may_be_split=True)
    return Index(
        tuple(name for name, mode in entries if mode != _SUBMODULE),
        tuple(name for name, mode in entries if mode == _SUBMODULE),
        sum(weight_of(name) for name, _ in entries),
    )


def weight_of(name: bytes) -> int:
    """About the bytes of a path and of each folder above it. A small index can make those vast."""
    return (len(name) + 64) * (name.count(b"/") + 1)


def _entries(path: str, may_be_split: bool) -> list[tuple[bytes, int]]:
    content = read_small(path, _LARGEST_INDEX) or b""
    # The file does not say which hash it uses, but only one makes its lengths add up.
    for hash_length in _HASH_LENGTHS if content.startswith(b"DIRC") else ():
        try:
            entries, rest = _parsed(content, hash_length)
            if may_be_split and rest.startswith(b"link"):
                link = rest[8:]
                shared = _entries(f"{parent_of(path)}/sharedindex.{link[:hash_length].hex()}", False)
                deleted = set(_set_bits(link[hash_length:], len(shared)))
                entries += [entry for number, entry in enumerate(shared) if number not in deleted]
        except (ValueError, IndexError, struct.error):
            continue
        return [(name, mode) for name, mode in entries if _is_plain(name)]
    return []


def _parsed(content: bytes, hash_length: int) -> tuple[list[tuple[bytes, int]], bytes]:
    """The names and modes, and the extensions that follow them."""
    version, total = struct.unpack_from(">II", content, 4)
    fixed = struct.Struct(f">24xI12x{hash_length}xH")
    entries, position, name, room = [], 12, b"", MOST_WEIGHT
    for _ in range(total):
        mode, flags = fixed.unpack_from(content, position)
        start = position + fixed.size + 2 * bool(flags & 0x4000)
        kept = b""
        if version == 4:
            dropped, start = _varint(content, start)
            kept = name[: len(name) - dropped]
        end = content.index(b"\0", start)
        name = kept + content[start:end]
        if min(len(name), 0xFFF) != flags & 0xFFF or len(name) > 0x1000:
            raise ValueError("a name has not the stated length")
        if (room := room - weight_of(name)) < 0:
            raise ValueError("the names are too many or too deep")
        position = end + 1 if version == 4 else position + (end - position + 8) // 8 * 8
        entries.append((name, mode))
    return entries, content[position:]


def _varint(content: bytes, position: int) -> tuple[int, int]:
    value = -1
    for at in range(position, position + 3):
        value = (value + 1) << 7 | content[at] & 0x7F
        if content[at] < 0x80:
            return value, at + 1
    raise ValueError("a number is too long")


def _set_bits(bitmap: bytes, bits: int) -> Iterator[int]:
    """Of an EWAH bitmap: each marker word gives a run of like words, and how many literal ones follow."""
    (length,) = struct.unpack_from(">I", bitmap, 4)
    words, position = iter(struct.unpack_from(f">{length}Q", bitmap, 8)), 0
    for marker in words:
        run = 64 * (marker >> 1 & 0xFFFFFFFF)
        yield from range(position, min(position + run, bits)) if marker & 1 else ()
        position += run
        for _, word in zip(range(marker >> 33), words, strict=False):
            yield from (position + bit for bit in range(64) if word >> bit & 1)
            position += 64


def _is_plain(name: bytes) -> bool:
    """A command can write the index, so a name must not lead out of the tree."""
    framed = b"/" + name + b"/"
    return b"//" not in framed and b"/../" not in framed and b"/./" not in framed
