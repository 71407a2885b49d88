"""An image file or object, as the pixels that a person sees: upright, opaque and from 0 to 255."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import numpy as np
from PIL import Image, UnidentifiedImageError

from tellapart.core.dataset import Original, Pixels
from tellapart.core.errors import DataError, MissingExtraError
from tellapart.core.limits import MAX_JPEG_PIXELS, MAX_PIXELS
from tellapart.imaging.arrays import as_bytes, as_images
from tellapart.imaging.plain_files import plain_file
from tellapart.imaging.signatures import image_kind, is_web_page
from tellapart.imaging.transparency import composite

# Pillow's own limit would refuse a 200-megapixel phone photo, and its remarks on metadata would be printed.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_JPEG_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")

_ORIENTATION_TAG = 0x0112
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
_GREY_MODES = ("1", "L", "LA", "La", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")

# Images above this many pixels are decoded one at a time, so that memory does not grow with the cores.
_HUGE = 30_000_000
_one_at_a_time = threading.Lock()


def decode(original: Original, at_least: tuple[int, int] | None = None) -> Pixels:
    """H x W x 1 or 3. A large image may come back shrunk, but not below `at_least`: (height, width).

    Raises DataError with the reason, which leaves naming the file to the caller.
    """
    if isinstance(original, np.ndarray):
        return as_images(original[None])[0]
    return as_pixels(decode_image(original, at_least))


def decode_image(original: "bytes | Image.Image", at_least: tuple[int, int] | None = None) -> Image.Image:
    """As `decode`, but gives an L or RGB image, which saves two copies if it is to be resized."""
    with _explained():
        if isinstance(original, Image.Image):
            with _one_at_a_time:  # the caller may have listed one unloaded image twice
                original.load()
            return _upright(_plain(original), _orientation(original))
        if plain := plain_file(original, at_least):
            return plain.decode()
        image = _open(original)
        if at_least and image.format in ("JPEG", "MPO"):
            image.draft(None, at_least if _orientation(image) in _SIDEWAYS else at_least[::-1])
        huge = image.width * image.height > _HUGE
        with _one_at_a_time if huge else nullcontext():
            image.load()
            orientation, image = _orientation(image), _plain(image)
            if huge and at_least:
                image = image.reduce(max(1, min(image.size) // (2 * max(at_least))))
            return _upright(image, orientation)


def measure(original: Original) -> tuple[int, int, int]:
    """The height, width and channels that `decode` would give, from the file's header alone."""
    if isinstance(original, np.ndarray):
        height, width, channels = decode(original).shape
        return height, width, channels
    if isinstance(original, bytes) and (plain := plain_file(original)):
        return *plain.size[::-1], len(plain.mode)
    with _explained():
        image = original if isinstance(original, Image.Image) else _open(original)
        width, height = image.size[::-1] if _orientation(image) in _SIDEWAYS else image.size
        return height, width, 1 if image.mode in _GREY_MODES else 3


def check_readable(original: Original) -> None:
    """Raise DataError unless the image decodes to its end. Pillow's `verify` passes half a JPEG."""
    if not isinstance(original, np.ndarray):
        decode_image(original, at_least=(1, 1))


def as_pixels(image: Image.Image) -> Pixels:
    return np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width, -1)


def as_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except Image.DecompressionBombError as error:
        raise DataError(f"the image is over the limit of {MAX_JPEG_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise DataError("the image is damaged or cut short") from error
    except Exception as error:  # Pillow's decoders raise many types on damaged bytes
        raise DataError(f"the image is damaged or cut short ({error})") from error


def _open(data: bytes) -> Image.Image:
    kind = image_kind(data)
    if kind is None:
        if not data:
            raise DataError("the file is empty")
        raise DataError("a web page, not an image" if is_web_page(data) else "not an image of a known kind")
    if kind == "JPEG":
        data = data.rstrip(b"\0")  # an unfinished copy may be filled up with zeros, which would decode
    if kind == "HEIF":
        _enable_heic()
    image = Image.open(io.BytesIO(data), formats=[kind])
    if kind == "JPEG":
        image.decodermaxblock = len(data)  # in one piece, threads wait for each other less
    limit = MAX_JPEG_PIXELS if kind == "JPEG" else MAX_PIXELS
    if image.width * image.height > limit:
        raise DataError(f"{image.width} x {image.height} is over the limit of {limit // 10**6} megapixels")
    return image


@cache
def _enable_heic() -> None:
    try:
        from pillow_heif import register_heif_opener
    except ImportError as error:
        raise DataError(str(MissingExtraError("Reading HEIC", "heic"))) from error
    register_heif_opener()


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied. Pillow turns a TIFF itself."""
    if "exif" not in image.info or image.format == "TIFF":
        return 1
    try:
        return int(image.getexif().get(_ORIENTATION_TAG, 1))
    except Exception:  # viewers show a picture whose metadata is damaged
        return 1


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _plain(image: Image.Image) -> Image.Image:
    """Any mode as L or RGB."""
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if image.mode[0] in "IF":
        image = _eight_bit(image)
    if image.has_transparency_data:
        return composite(image.convert(mode + "A"))
    return image if image.mode == mode else image.convert(mode)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow's `convert` would clip."""
    values = np.asarray(image)
    declared = image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM"))
    if declared or (image.mode == "I" and values.min() >= 0 and 255 < values.max() <= 65535):
        grey = Image.fromarray(((values.astype(np.uint32) + 128) // 257).astype(np.uint8))
    else:
        grey = Image.fromarray(as_bytes(values[None])[0])
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey
