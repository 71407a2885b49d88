"""All 16 bits of an image file's values. Pillow gives them for grey, but only the high byte for colour."""

import re
import sys
from typing import Any

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from tellapart.core.errors import DataError
from tellapart.imaging.levels import FULL_RANGE, DeepPixels
from tellapart.imaging.opening import open_image
from tellapart.imaging.preparation import Levels

# A raw mode is Pillow's name for how a file lays out a pixel's bytes. Its last letter is the byte order.
_DEEP_COLOUR = re.compile(r"(RGB[AX]?|[RGB]|LA);16[BLN]")
_GREY_WITH_ALPHA = "LA;16B"
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_PLANAR_TAG, _SEPARATE_PLANES = 284, 2
_LEAST_HIGH_BYTE_RANGE = 2**15  # from black to white; the high byte alone then gives 128 grey levels


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith("I")


def is_deep_file(image: ImageFile) -> bool:
    """Whether a file that is not yet loaded holds 16-bit values, without stating which of them is white."""
    if image.format == "PPM" and isinstance(arguments := image.tile[0].args, tuple):
        return arguments[-1] == FULL_RANGE.white  # any other maximum is stated, and Pillow scales by it
    if is_deep_grey(image):
        return True
    return image.format in ("PNG", "TIFF") and _DEEP_COLOUR.fullmatch(_raw_mode(image.tile[0])) is not None


def grey_values(image: Image.Image) -> DeepPixels:
    """H x W x 1, from any of Pillow's integer modes."""
    values = np.asarray(image)
    if values.min() < 0 or values.max() > FULL_RANGE.white:
        raise DataError(
            f"pixels must lie between 0 and {FULL_RANGE.white}, but this image runs from "
            f"{values.min()} to {values.max()}"
        )
    return values.astype(np.uint16, copy=False)[..., None]


def file_values(image: ImageFile, data: bytes) -> DeepPixels:
    """H x W x 1, 3 or 4. `image` is `data` just opened, and passes `is_deep_file`."""
    if is_deep_grey(image):
        return grey_values(image)
    if image.format == "PPM":
        return _ppm_values(image, data)
    if _raw_mode(image.tile[0]) == _GREY_WITH_ALPHA:
        image.tile = [_with_raw_mode(image.tile[0], "RGBA")]  # takes a pixel's four bytes as they are
        return np.asarray(image).view(">u2")[..., [0, 0, 0, 1]]

    # Read in the other byte order, the file gives its low bytes.
    swapped = open_image(data)
    swapped.tile = [_in_other_order(tile) for tile in swapped.tile]
    values = np.asarray(image).astype(np.uint16)
    values <<= 8
    values |= np.asarray(swapped)
    return values


def check_precision(image: ImageFile, levels: Levels) -> None:
    """Refuse the one layout whose low bytes Pillow cannot give, if these levels need them."""
    if image.tile[0].codec_name != "libtiff" or is_deep_grey(image):
        return
    in_planes = image.tag_v2.get(_PLANAR_TAG) == _SEPARATE_PLANES  # type: ignore[attr-defined]
    if in_planes and levels.white - levels.black < _LEAST_HIGH_BYTE_RANGE:
        raise DataError(
            "a compressed TIFF with a plane for each colour cannot be read to 16 bits. "
            "Save it as PNG, or with its colours interleaved"
        )


def _ppm_values(image: ImageFile, data: bytes) -> DeepPixels:
    """A colour PPM holds the same values as a grey one that is three times as wide."""
    grey_kind = b"P2" if data.startswith(b"P3") else b"P5"  # as text, or binary
    header = b"%s %d %d %d\n" % (grey_kind, 3 * image.width, image.height, FULL_RANGE.white)
    wide = open_image(header + data[image.tile[0].offset :])
    return grey_values(wide).reshape(image.height, image.width, 3)


def _raw_mode(tile: Any) -> str:
    """A tile's arguments are a raw mode, or a tuple that starts with one."""
    return str(tile.args[0] if isinstance(tile.args, tuple) else tile.args)


def _with_raw_mode(tile: Any, raw_mode: str) -> Any:
    rest = tile.args[1:] if isinstance(tile.args, tuple) else ()
    return tile._replace(args=(raw_mode, *rest))


def _in_other_order(tile: Any) -> Any:
    raw_mode = _raw_mode(tile)
    return _with_raw_mode(tile, raw_mode[:-1] + _OTHER_ORDER[raw_mode[-1]])
