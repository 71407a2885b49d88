"""An image file or object, as the pixels that a person sees: upright, opaque and from 0 to 255."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from tellapart.core.dataset import Original, Pixels
from tellapart.core.errors import DataError
from tellapart.imaging.arrays import as_bytes, as_images, as_originals, is_deep_array
from tellapart.imaging.deep_files import check_precision, file_values, grey_values, is_deep_file, is_deep_grey
from tellapart.imaging.dicom import DicomImage
from tellapart.imaging.levels import FULL_RANGE, DeepPixels, Extent, apply_levels, extent_of
from tellapart.imaging.opening import open_image, quiet_pillow
from tellapart.imaging.plain_files import plain_file
from tellapart.imaging.preparation import Levels
from tellapart.imaging.signatures import image_kind
from tellapart.imaging.transparency import composite
from tellapart.imaging.unread_files import unread_kind, unread_tiff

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
# Pixels times channels. Decoding a JPEG within this at a fraction of its size saves under a millisecond.
_SMALL_JPEG_VALUES = 2**18


class Header(NamedTuple):
    height: int
    width: int
    channels: int
    deep: bool  # whether it holds 16-bit values, which `levels` apply to


def decode(
    original: Original,
    at_least: tuple[int, int] | None = None,
    levels: Levels | None = None,
    *,
    aligned: bool = False,
) -> Pixels:
    """H x W x 1 or 3. A large image may come back shrunk, but not below `at_least`: (height, width).

    A 16-bit image is scaled by `levels`, or by its full range if there are none.
    Shrinking a JPEG as it is decoded blurs it, and adds up to a pixel at two edges. `aligned` makes it line
    up with the whole picture: a small one is not shrunk, and a large one has those edges trimmed.
    Raises DataError with the reason, which leaves naming the file to the caller.
    """
    if isinstance(original, np.ndarray):
        return as_images(original[None], levels)[0]
    return as_pixels(decode_image(original, at_least, levels, aligned=aligned))


def decode_image(
    original: bytes | Image.Image,
    at_least: tuple[int, int] | None = None,
    levels: Levels | None = None,
    *,
    aligned: bool = False,
) -> Image.Image:
    """As `decode`, but gives an L or RGB image, which saves two copies if it is to be resized."""
    with _explained():
        if isinstance(original, Image.Image):
            _load_callers(original)
            if levels and is_deep_grey(original):
                return _upright(_levelled(original, grey_values(original), levels), _orientation(original))
            return _upright(_plain(original), _orientation(original))
        if plain := plain_file(original, None if aligned else at_least):
            return plain.decode()

        file = _open(original)
        if isinstance(file, DicomImage):
            return decode_image(file.decode(), at_least, levels)
        drafted = None
        if at_least and file.format in ("JPEG", "MPO") and not (aligned and _is_small(file)):
            drafted = file.draft(None, at_least if _orientation(file) in _SIDEWAYS else at_least[::-1])
        with _turn_to_load(file):
            if levels and is_deep_file(file):
                check_precision(file, levels)
                image = _levelled(file, file_values(file, original), levels)
            else:
                file.load()
                image = _plain(file)
            if aligned and drafted:
                image = image.resize(image.size, Image.Resampling.BICUBIC, box=drafted[1])
            if _is_huge(image) and at_least:
                image = image.reduce(max(1, min(image.size) // (2 * max(at_least))))
            return _upright(image, _orientation(file))


def read_header(original: Original) -> Header:
    """What `decode` would give, without decoding a file."""
    if isinstance(original, np.ndarray):
        _, height, width, channels = as_originals(original[None]).shape
        return Header(height, width, channels, is_deep_array(original))
    if isinstance(original, bytes) and (plain := plain_file(original)):
        return Header(*plain.size[::-1], len(plain.mode), deep=False)
    with _explained():
        image: Image.Image
        if isinstance(original, Image.Image):
            image, deep = original, is_deep_grey(original)
        else:
            file = _open(original)
            if isinstance(file, DicomImage):
                return Header(file.height, file.width, 1 if file.is_grey else 3, file.is_deep)
            image, deep = file, is_deep_file(file)
        width, height = image.size[::-1] if _orientation(image) in _SIDEWAYS else image.size
        return Header(height, width, 1 if image.mode in _GREY_MODES else 3, deep)


def measure(original: Original) -> tuple[int, int, int]:
    """The height, width and channels that `decode` would give, from the file's header alone."""
    return read_header(original)[:3]


def measure_extent(original: Original) -> Extent:
    """The values in an image whose header says that it is deep."""
    if isinstance(original, np.ndarray):
        return extent_of(np.atleast_3d(original))
    with _explained():
        if isinstance(original, Image.Image):
            _load_callers(original)
            return extent_of(grey_values(original))
        file = _open(original)
        if isinstance(file, DicomImage):
            return measure_extent(file.decode())
        with _turn_to_load(file):
            return extent_of(file_values(file, original))


def check_readable(original: Original) -> None:
    """Raise DataError unless the image decodes to its end. Pillow's `verify` passes half a JPEG."""
    if not isinstance(original, np.ndarray):
        decode_image(original, at_least=(1, 1))


def as_pixels(image: Image.Image) -> Pixels:
    return np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width, -1)


def as_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _open(data: bytes) -> ImageFile | DicomImage:
    """Read a file's header. A sound file that cannot be read is called by its name, not damaged."""
    kind = image_kind(data)
    if kind == "DICOM":
        return DicomImage(data)
    if kind == "TIFF":
        return _open_tiff(data)
    if kind is None and (description := unread_kind(data)):
        raise DataError(description)
    return open_image(data)


def _open_tiff(data: bytes) -> ImageFile:
    with quiet_pillow():
        if description := unread_tiff(data):
            raise DataError(description)
        try:
            return open_image(data)
        except UnidentifiedImageError as error:
            if description := unread_tiff(data, failed=True):
                raise DataError(description) from error
            raise


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except Image.DecompressionBombError as error:
        raise DataError(f"the image is over the limit that this program set for Pillow ({error})") from error
    except UnidentifiedImageError as error:
        raise DataError("the image is damaged or cut short") from error
    except Exception as error:  # Pillow's decoders raise many types on damaged bytes
        raise DataError(f"the image is damaged or cut short ({error})") from error


def _is_small(jpeg: Image.Image) -> bool:
    return jpeg.width * jpeg.height * len(jpeg.getbands()) <= _SMALL_JPEG_VALUES


def _is_huge(image: Image.Image) -> bool:
    return image.width * image.height > _HUGE


@contextmanager
def _turn_to_load(file: Image.Image) -> Iterator[None]:
    """Wait until no other huge image is being loaded, if this is one. Pillow may warn of its size."""
    if _is_huge(file):
        with _one_at_a_time, quiet_pillow():
            yield
    else:
        yield


def _load_callers(image: Image.Image) -> None:
    """Load an image that the caller opened. It may be listed twice, so threads take turns."""
    with _one_at_a_time:
        image.load()


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied. Pillow turns a TIFF itself."""
    if "exif" not in image.info or image.format == "TIFF":
        return 1
    try:
        with quiet_pillow():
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
    """Scale deep grey, which Pillow's `convert` would clip, where no levels were chosen for it."""
    values = np.asarray(image)
    declared = image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM"))
    if declared or (image.mode == "I" and values.min() >= 0 and 255 < values.max() <= FULL_RANGE.white):
        return _levelled(image, grey_values(image), FULL_RANGE)
    return Image.fromarray(as_bytes(values[None])[0])


def _levelled(image: Image.Image, values: DeepPixels, levels: Levels) -> Image.Image:
    """The 16-bit values of `image` as L or RGB."""
    scaled = as_image(apply_levels(values, levels))
    if "transparency" in image.info:  # the one value, or colour, that is transparent
        scaled.putalpha(Image.fromarray((values != image.info["transparency"]).any(axis=2)))
    return composite(scaled) if scaled.mode.endswith("A") else scaled
