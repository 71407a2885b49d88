"""A short cut for the plainest PNGs. On a small one, `Image.open` takes longer than the decoding does."""

import struct
import zlib

from PIL import Image

_START = struct.Struct(">8x4x4sIIBB3sII4s")  # the header chunk, and the length and type of the next
_END = b"\0\0\0\0IEND\xaeB`\x82"
_MODES = {0: "L", 2: "RGB"}
_MOST_PIXELS = 2**16


def plain_png(data: bytes) -> Image.Image | None:
    """The image, if the file holds 8-bit grey or RGB in one chunk and nothing else."""
    if not data.endswith(_END) or len(data) < _START.size:
        return None
    first, width, height, depth, colour, methods, checksum, length, second = _START.unpack_from(data)
    plain = (first, depth, methods, second) == (b"IHDR", 8, bytes(3), b"IDAT") and colour in _MODES
    whole = len(data) == _START.size + length + 4 + len(_END) and checksum == zlib.crc32(data[12:29])
    if not (plain and whole and 0 < width * height <= _MOST_PIXELS):
        return None
    mode = _MODES[colour]
    return Image.frombytes(mode, (width, height), data[_START.size : _START.size + length], "zip", mode)
