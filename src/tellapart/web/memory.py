"""Sharing a fixed amount of memory between the images that a server is decoding.

A file's size does not tell what it needs: a PNG of 400 KB can hold 130 megapixels. Its header does.
"""

import asyncio
import ctypes
import platform
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tellapart.core.errors import DataError
from tellapart.imaging.decoding import read_header
from tellapart.imaging.opening import open_image
from tellapart.imaging.signatures import image_kind

DECODING_BYTES = 650 * 10**6  # with the program and the uploads that it holds, this stays under 1 GB
SMALL_PIXELS = 2**19  # an image within this is not counted, and so never waits for memory

# The most bytes that decoding takes for each pixel, as measured.
_JPEG = 1  # it is decoded at a fraction of its size
_PROGRESSIVE_JPEG = 7  # the decoder holds every coefficient
_PLAIN = 5
_DEEP_GREY = 8
_CONVERTED = 22  # transparency, 16-bit colour and rare modes go through several copies
_GREY_DICOM, _COLOUR_DICOM = 32, 80  # their values go through floats
_BY_KIND = {"AVIF": 10, "HEIF": 10, "WEBP": 13, "JPEG2000": 21}  # their decoders keep copies of their own
_PLAIN_MODES = ("1", "L", "P", "RGB")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings
_LARGE_BLOCK_BYTES = 4 * 2**20  # smaller ones are kept, since ordinary photos reuse them


def bytes_to_decode(content: bytes) -> int:
    """The memory that decoding this file takes. It is 0 if the image is small or has no readable header."""
    try:
        height, width, channels, deep = read_header(content)
    except DataError:  # decoding will say why
        return 0
    if height * width <= SMALL_PIXELS:
        return 0
    return height * width * _bytes_for_a_pixel(content, grey=channels == 1, deep=deep)


def _bytes_for_a_pixel(content: bytes, *, grey: bool, deep: bool) -> int:
    kind = image_kind(content) or ""
    if kind == "DICOM":
        return _GREY_DICOM if grey else _COLOUR_DICOM
    image = open_image(content)
    if kind == "JPEG":
        return _PROGRESSIVE_JPEG if image.info.get("progressive") else _JPEG
    if image.has_transparency_data:
        return _CONVERTED
    if image.mode.startswith("I;16"):
        return _BY_KIND.get(kind, _DEEP_GREY)
    if deep or image.mode not in _PLAIN_MODES:
        return _CONVERTED
    return _BY_KIND.get(kind, _PLAIN)


class MemoryPool:
    """Lends `DECODING_BYTES` to requests, in the order in which they ask."""

    def __init__(self) -> None:
        self._free = DECODING_BYTES
        self._queue = asyncio.Lock()  # held by the one request that is next
        self._returned = asyncio.Event()

    @asynccontextmanager
    async def borrow(self, size: int) -> AsyncIterator[None]:
        """Wait until `size` bytes are free, and hold them during the block."""
        if size:
            async with self._queue:
                while self._free < size:
                    self._returned.clear()
                    await self._returned.wait()
                self._free -= size
        try:
            yield
        finally:
            self._free += size
            self._returned.set()


def release_freed_memory() -> None:
    """From now on, give large blocks back to the system as they are freed.

    glibc would keep them for the thread that freed them, so each thread would hoard an image's worth.
    """
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
        library.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BLOCK_BYTES)
