"""Short cuts to Pillow's decoders for the plainest small files. Any other file goes through `Image.open`.

On a small file, `Image.open` takes longer than the decoding. Measured in processor time, preparing a 28x28
grey PNG takes three times as long without this module, and a 32x32 colour PNG or JPEG 1.6 to 2 times.
Folders of such files are common, and reading them is much of the time that `predict` takes.
"""

import struct
import zlib
from typing import NamedTuple

from PIL import Image

_MOST_PIXELS = 2**16

_PNG_START = struct.Struct(">8x4x4sIIBB3sII4s")  # the header chunk, and the length and type of the next
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_PNG_MODES = {0: "L", 2: "RGB"}

_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_SEGMENT = struct.Struct(">2sHBHHB")  # its mark and length; in a frame, the depth, height, width and channels
_FRAME, _SCAN = b"\xff\xc0", b"\xff\xda"
_PLAIN_MARKS = {_FRAME, b"\xff\xe0", b"\xff\xdb", b"\xff\xc4", b"\xff\xfe"}  # JFIF, tables and comments
_JPEG_MODES = {1: "L", 3: "RGB"}


class PlainFile(NamedTuple):
    mode: str
    size: tuple[int, int]  # width, height
    content: bytes
    decoder: tuple[str, ...]  # its name and arguments

    def decode(self) -> Image.Image:
        return Image.frombytes(self.mode, self.size, self.content, *self.decoder)


def plain_file(data: bytes, at_least: tuple[int, int] | None = None) -> PlainFile | None:
    """None unless the file is small, and holds 8-bit grey or RGB and nothing that bears on how it looks."""
    if data.endswith(_PNG_END) and len(data) >= _PNG_START.size:
        return _plain_png(data)
    if data.startswith(_JPEG_START) and data.endswith(_JPEG_END):
        return _plain_jpeg(data, at_least)
    return None


def _plain_png(data: bytes) -> PlainFile | None:
    first, width, height, depth, colour, methods, checksum, length, second = _PNG_START.unpack_from(data)
    start, mode = _PNG_START.size, _PNG_MODES.get(colour)
    plain = (first, depth, methods, second) == (b"IHDR", 8, bytes(3), b"IDAT")
    whole = len(data) == start + length + 4 + len(_PNG_END) and checksum == zlib.crc32(data[12:29])
    if not (mode and plain and whole and 0 < width * height <= _MOST_PIXELS):
        return None
    return PlainFile(mode, (width, height), data[start : start + length], ("zip", mode))


def _plain_jpeg(data: bytes, at_least: tuple[int, int] | None) -> PlainFile | None:
    place, mark, frames = len(_JPEG_START), b"", []
    while place + _SEGMENT.size <= len(data):
        mark, length, *frame = _SEGMENT.unpack_from(data, place)
        if mark not in _PLAIN_MARKS:
            break
        if mark == _FRAME:
            frames.append(frame)
        place += len(mark) + length
    if mark != _SCAN or len(frames) != 1:
        return None
    depth, height, width, channels = frames[0]
    mode = _JPEG_MODES.get(channels)
    can_halve = at_least and height >= 2 * at_least[0] and width >= 2 * at_least[1]  # which gains more
    if not (mode and depth == 8 and 0 < width * height <= _MOST_PIXELS) or can_halve:
        return None
    return PlainFile(mode, (width, height), data, ("jpeg", mode, ""))
