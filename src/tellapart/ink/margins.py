"""Giving a tightly cropped character a margin of bare ground.

The search for ink learns the ground from a picture's border. It takes a stroke that runs along the border,
such as the top of a 7, for a shadow or a desk.
"""

import math

import cv2
import numpy as np

from tellapart.ink.planes import Plane, rescale, square

_MARGIN = 0.3  # of the picture's longer side
_LARGEST = 400  # pixels; a longer picture is shrunk first, which bounds the time
_SAME_LEVEL = 6  # grey levels
_LEAST_CONTRAST = 100  # grey levels in a drawing
_MOST_HALF_TONES = 0.75  # of a drawing; enlarged strokes have wide soft edges
_MOSTLY = 0.62  # ink seldom covers this much of a crop
_NARROW = 0.3  # of its height; such a crop may be nearly all stroke


def is_drawing(grey: Plane) -> bool:
    """Whether much of the picture is at its lightest or its darkest, as in a drawing or a clean scan."""
    darkest, lightest = cv2.minMaxLoc(grey)[:2]
    if lightest - darkest < _LEAST_CONTRAST:
        return False
    between = cv2.countNonZero(cv2.inRange(grey, darkest + _SAME_LEVEL, lightest - _SAME_LEVEL))
    return between < _MOST_HALF_TONES * grey.size


def with_margin(grey: Plane) -> Plane:
    """The picture on a larger ground like its own."""
    drawing = is_drawing(grey)  # once shrunk, a photo's paper is as even
    grey = rescale(grey, min(1, _LARGEST / max(grey.shape)))
    margin = math.ceil(_MARGIN * max(grey.shape))
    light = _ink_is_light(grey)
    paper = ~grey if light else grey
    bare = np.full_like(paper, paper.max()) if drawing else _bare(paper)
    ground = cv2.copyMakeBorder(bare, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    ground[margin:-margin, margin:-margin] = paper
    return np.invert(ground) if light else ground


def _ink_is_light(grey: Plane) -> bool:
    """The ground is what covers most of the picture or, failing that, what gathers at its border."""
    darkest, lightest = cv2.minMaxLoc(grey)[:2]
    dark = grey < (darkest + lightest) / 2
    share = dark.mean()
    if max(share, 1 - share) > _MOSTLY and min(grey.shape) > _NARROW * max(grey.shape):
        return bool(share > 0.5)
    return bool(np.concatenate([dark[0], dark[-1], dark[:, 0], dark[:, -1]]).mean() > share)


def _bare(paper: Plane) -> Plane:
    """The paper without its grain and its strokes."""
    widest_stroke = max(paper.shape) // 4 | 1
    return cv2.morphologyEx(cv2.medianBlur(paper, 3), cv2.MORPH_CLOSE, square(widest_stroke))
