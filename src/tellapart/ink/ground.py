"""What the ink lies on: whether the ground is lighter or darker than the ink, and whether it is one level."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tellapart.ink.planes import Plane, median, quantile, rescale, square

STRIP_HEIGHT = 128  # pixels; a lower, wide picture shows a line of writing and no scene
_STRIP_SHAPE = 1.5  # such a picture's least width, in heights
_CLEARLY_DARK = 1.5  # in a strip, dark ink reaches this many times as far from the ground as anything light

_TINY = 32  # pixels; in such a picture strokes run along the border, so the corners count for more
_LEVEL_BIN = 16  # grey levels that count as one when the commonest is sought
_FLAT = 6  # grey levels by which a drawn or scanned ground may vary
_EVEN_SHARE = 0.9  # of the border is at the ground's level, if that is flat
_EVEN_SHARE_TINY = 0.3
_OVERSHOOT = 0.12  # of the contrast; how far sharpening and JPEG push pixels past a flat ground
_SPARSE_INK = 0.12  # of the picture; so little is ink for certain
_DENSE_INK = 0.45  # more than this is a sheet on a desk

_THUMBNAIL = 160  # pixels; the ink's polarity is judged at this size
_STROKE_WIDTHS = (5, 13, 33)  # pixels of the thumbnail, at which strokes are sought
_NARROW_THUMBNAIL = 80  # pixels; it has no room for the widest
_PAPER_LEVEL = 110  # a ground that is lighter in places may be paper
_PAPER_QUANTILE = 0.85
# Dark ink is much the commoner. Light ink needs this many times its evidence.
_LIGHT_INK_ODDS = 1.5
_LIGHT_INK_ODDS_ON_PAPER = 8


class Ground(NamedTuple):
    light_ink: bool
    level: int | None  # of a flat ground, once inverted if the ink is light; None for a photo


def find_ground(grey: Plane) -> Ground:
    """Judge the ground by the picture's border, or by the shapes in it if the border is uneven."""
    tiny = max(grey.shape) <= _TINY
    level, even = _measure_border(grey, tiny)
    darkest, lightest = cv2.minMaxLoc(grey)[:2]
    below, above = level - darkest, lightest - level
    strip = len(grey) <= STRIP_HEIGHT and grey.shape[1] > _STRIP_SHAPE * len(grey)
    if strip and not even and below > _CLEARLY_DARK * above:
        return Ground(light_ink=False, level=None)  # the full test would take a sixth of a cheque's time
    if not even or min(below, above) > max(_FLAT, _OVERSHOOT * (lightest - darkest)):
        return Ground(_ink_is_lighter(grey), None)

    light = above > below
    flat = Ground(light, 255 - level if light else level)
    if tiny:
        return flat
    # An even border may also be a desk, round a sheet that has ink of its own.
    covered = np.mean(np.abs(grey[::4, ::4].astype(np.int16) - level) > 2 * _FLAT)
    if covered < _SPARSE_INK:
        return flat
    lighter = _ink_is_lighter(grey)
    return flat if covered < _DENSE_INK and lighter == light else Ground(lighter, None)


def _measure_border(grey: Plane, tiny: bool) -> tuple[int, bool]:
    """The usual level along the picture's border, and whether the border keeps to it."""
    border: NDArray[np.int16] = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]], dtype=np.int16)
    usual = border
    if tiny:
        corners = grey[[0, 0, -1, -1], [0, -1, 0, -1]]
        border = np.concatenate([border, corners.repeat(max(grey.shape) // 2)])
        # The commonest level, not the median, which a stroke's soft edge may set.
        bins = border // _LEVEL_BIN
        usual = border[bins == np.bincount(bins).argmax()]
    level = int(median(usual))
    share = np.count_nonzero(np.abs(border - level) <= _FLAT) / len(border)
    return level, bool(share > (_EVEN_SHARE_TINY if tiny else _EVEN_SHARE))


def _ink_is_lighter(grey: Plane) -> bool:
    """Whether the narrow shapes, which ink makes, are mostly lighter than what is around them."""
    small = rescale(grey, min(1.0, _THUMBNAIL / grey.size**0.5))
    widths = _STROKE_WIDTHS[:-1] if min(small.shape) < _NARROW_THUMBNAIL else _STROKE_WIDTHS
    lighter = darker = 0.0
    for width in widths:
        around = cv2.medianBlur(small, 2 * width + 1)
        ridges = cv2.morphologyEx(small, cv2.MORPH_TOPHAT, square(width))
        valleys = cv2.morphologyEx(small, cv2.MORPH_BLACKHAT, square(width))
        # Over its scale, a stroke counts by its length, and a sheet's corner stays small.
        lighter += (cv2.norm(np.minimum(ridges, cv2.subtract(small, around))) / width) ** 2
        darker += (cv2.norm(np.minimum(valleys, cv2.subtract(around, small))) / width) ** 2
    like_paper = quantile(around, _PAPER_QUANTILE) > _PAPER_LEVEL
    return lighter > darker * (_LIGHT_INK_ODDS_ON_PAPER if like_paper else _LIGHT_INK_ODDS)
