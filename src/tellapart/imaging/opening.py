"""Opening an image file with Pillow, under tellapart's limits. The rest of the process keeps Pillow's own."""

import io
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from PIL import Image
from PIL.ImageFile import ImageFile

from tellapart.core.errors import DataError, MissingExtraError
from tellapart.core.limits import MAX_JPEG_PIXELS, MAX_PIXELS
from tellapart.imaging.signatures import image_kind, is_web_page

_PNG_SIGNATURE_BYTES = 8
_PNG_CHUNK_START = struct.Struct(">I4s")  # the length of its content, and its type
_PNG_CHECKSUM_BYTES = 4
_PNG_NOTES = (b"iCCP", b"tEXt", b"zTXt", b"iTXt")  # a colour profile, and three kinds of text

_settings_lock = threading.RLock()  # Pillow's limit and the warning filters are shared by all threads


def open_image(data: bytes) -> ImageFile:
    """Read a file's header. Raises DataError if it is no image or has too many pixels."""
    kind = image_kind(data)
    if kind is None:
        if not data:
            raise DataError("the file is empty")
        raise DataError("a web page, not an image" if is_web_page(data) else "not an image of a known kind")
    if kind == "JPEG":
        data = data.rstrip(b"\0")  # an unfinished copy may be filled up with zeros, which would decode
    if kind == "PNG":
        data = _without_notes(data)
    if kind == "HEIF":
        _enable_heic()

    limit = MAX_JPEG_PIXELS if kind == "JPEG" else MAX_PIXELS
    with quiet_pillow():
        try:
            image = Image.open(io.BytesIO(data), formats=[kind])
        except Image.DecompressionBombError:
            image = _open_large(data, kind, limit)
    if image.width * image.height > limit:
        raise DataError(f"{image.width} x {image.height} is over the limit of {limit // 10**6} megapixels")
    if kind == "JPEG":
        image.decodermaxblock = len(data)  # in one piece, threads wait for each other less
    return image


@contextmanager
def quiet_pillow() -> Iterator[None]:
    """Hide Pillow's warnings about odd metadata and large images. One thread at a time can be inside."""
    with _settings_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def _open_large(data: bytes, kind: str, limit: int) -> ImageFile:
    """Open a file that is past Pillow's limit, such as a 200-megapixel phone photo.

    Pillow takes no limit for one call, so its setting is raised while this one header is read.
    """
    usual = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = limit // 2  # Pillow refuses at twice this setting
    try:
        return Image.open(io.BytesIO(data), formats=[kind])
    except Image.DecompressionBombError as error:
        raise DataError(f"the image is over the limit of {limit // 10**6} megapixels") from error
    finally:
        Image.MAX_IMAGE_PIXELS = usual


def _without_notes(png: bytes) -> bytes:
    """A PNG without its colour profile and text. They are not used, and Pillow refuses large ones."""
    view = memoryview(png)
    kept = []
    kept_from, place = 0, _PNG_SIGNATURE_BYTES
    while place + _PNG_CHUNK_START.size <= len(png):
        length, chunk_type = _PNG_CHUNK_START.unpack_from(png, place)
        if chunk_type == b"IEND" or not chunk_type.isalpha():
            break
        end = place + _PNG_CHUNK_START.size + length + _PNG_CHECKSUM_BYTES
        if chunk_type in _PNG_NOTES:
            kept.append(view[kept_from:place])
            kept_from = end
        place = end
    return b"".join([*kept, view[kept_from:]]) if kept else png


@cache
def _enable_heic() -> None:
    try:
        from pillow_heif import register_heif_opener
    except ImportError as error:
        raise DataError(str(MissingExtraError("Reading HEIC", "heic"))) from error
    register_heif_opener()
