import struct

import pytest

from handrail.core.images import dimensions

THUMBNAIL = b"\xff\xd8\xff\xc0\0\x0b\x08\0\x10\0\x10"
RIFF = b"RIFF\0\0\0\0WEBP"
HEADERS = [
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 300, 9000),
    b"GIF87a" + struct.pack("<HH", 300, 9000),
    b"\xff\xd8\xff\xe1\0\x0d" + THUMBNAIL + b"\xff\xff\xc2\0\x0b\x08" + struct.pack(">HH", 9000, 300),
    RIFF + b"VP8 \0\0\0\0\0\0\0\x9d\x01\x2a" + struct.pack("<HH", 300 | 0x4000, 9000),
    RIFF + b"VP8L\0\0\0\0\x2f" + struct.pack("<I", 299 | 8999 << 14 | 1 << 28),
    RIFF + b"VP8X" + bytes(8) + (299).to_bytes(3, "little") + (8999).to_bytes(3, "little"),
]


@pytest.mark.parametrize("header", HEADERS)
def test_a_header_gives_the_size_and_half_of_one_raises_nothing(header):
    assert dimensions(header) == (300, 9000)
    assert all(max(dimensions(header[:length])) <= 9000 for length in range(len(header)))
