"""Images that a model's API would refuse. One of those fails every later request of its conversation."""

import struct

from handrail.core.result import Image, Result
from handrail.core.wording import size

LONGEST_SIDE = 8000
SMALLER = "Make a smaller copy or a crop with a command, and read that."

_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def dimensions(content: bytes) -> tuple[int, int]:
    """Width and height, from the header alone. Zeros if it does not tell."""
    try:
        if content.startswith(b"\x89PNG"):
            return struct.unpack_from(">II", content, 16)
        if content.startswith(b"GIF8"):
            return struct.unpack_from("<HH", content, 6)
        if content.startswith(b"\xff\xd8"):
            return _of_jpeg(content)
        if content.startswith(b"WEBP", 8):
            return _of_webp(content)
    except struct.error:
        pass
    return 0, 0


def oversize(image: Image, most_bytes: int | None = None) -> str:
    """What to tell the model in place of an image that is too large, or else nothing."""
    width, height = dimensions(image.content)
    if max(width, height) > LONGEST_SIDE:
        return left_out(
            f"it has {width} by {height} pixels, and a side may have {LONGEST_SIDE} at most. {SMALLER}"
        )
    if most_bytes and len(image.content) > most_bytes:
        return left_out(f"it has {size(len(image.content))}, and may have {size(most_bytes)}. {SMALLER}")
    return ""


def left_out(why: str) -> str:
    return f"[An image is not shown: {why}]"


def without_oversize(result: Result, most_bytes: int | None = None) -> Result:
    notes = [oversize(image, most_bytes) for image in result.images]
    kept = tuple(image for image, note in zip(result.images, notes, strict=True) if not note)
    return Result(result.text, result.data, result.status, kept).extended(*notes)


def _of_jpeg(content: bytes) -> tuple[int, int]:
    """Walks the segments, since a thumbnail inside one of them has a frame header too."""
    at = 2
    while True:
        start, marker, length = struct.unpack_from(">BBH", content, at)
        if start != 0xFF:
            return 0, 0
        if marker in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", content, at + 5)
            return width, height
        at += 1 if marker == 0xFF else 2 + length


def _of_webp(content: bytes) -> tuple[int, int]:
    match content[12:16]:
        case b"VP8 ":
            width, height = struct.unpack_from("<HH", content, 26)
            return width & 0x3FFF, height & 0x3FFF
        case b"VP8L":
            [bits] = struct.unpack_from("<I", content, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"VP8X":
            return int.from_bytes(content[24:27], "little") + 1, int.from_bytes(content[27:30], "little") + 1
    return 0, 0
