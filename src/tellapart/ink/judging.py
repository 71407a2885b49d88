"""Telling ink from the dark parts of any other picture, which would look like a character once redrawn."""

import cv2
import numpy as np
from numpy.typing import NDArray

from tellapart.ink.finding import Marks
from tellapart.ink.planes import Box, Plane, enclose, median, rescale, square

# The most of each fault that ink shows. The function that measures a fault gives its unit.
_MOST_SHADING = 0.22
_MOST_DEPTH = 0.245
_MOST_ROUGHNESS = 0.45
_MOST_ROUGHNESS_RULED = 0.9
_MOST_SMUDGE = 0.18
_MOST_SMUDGE_RULED = 0.25
_MOST_RELIEF = 0.024

# A crisp drawing of few pixels cannot help being bold, so it may be deeper.
_COARSE_SIDE = 16  # pixels
_COARSE_DEPTH = 0.22
_CRISP = 0.05  # its most shading

# Each fault is measured at its own size, in pixels.
_SHADING_SIDE = 20
_DEPTH_SIDE = 96
_RELIEF_SIDE = 32
_ROUGHNESS_SIDE = 48

# As shares of full ink.
_HALF_TONES = (0.12, 0.65)
_OUTLINE = 0.3
_STROKE = 0.4
_SMUDGE = 0.22

_TRACE = 0.01  # of a shrunk pixel; with more ink, it is not bare
_LEAST_BARE = 0.3  # of the surroundings, for their roughness to be measured
_ROUGH_PERCENTILE = 80  # not the highest, since one hard shadow may cross the ground


def is_ink(grey: Plane, marks: Marks, chosen: NDArray[np.intp], amounts: NDArray[np.float32]) -> bool:
    """Whether the chosen marks are narrow strokes of one tone, with bare ground around them."""
    shading, depth = _shading(amounts), _depth(amounts)
    roughness, smudge = _surroundings(grey, marks, chosen)
    most_depth = _MOST_DEPTH
    if marks.flat and shading < _CRISP:
        most_depth += _COARSE_DEPTH * min(1, _COARSE_SIDE / max(amounts.shape)) ** 2
    # Ink may come near one limit, but not near several.
    faults = [
        shading / _MOST_SHADING,
        depth / most_depth,
        roughness / (_MOST_ROUGHNESS_RULED if marks.ruled else _MOST_ROUGHNESS),
        smudge / (_MOST_SMUDGE_RULED if marks.ruled else _MOST_SMUDGE),
    ]
    if not marks.flat:
        faults.append(_relief(grey, marks, chosen, depth) / _MOST_RELIEF)
    return bool(np.linalg.norm(faults) < 1)


def _shading(amounts: NDArray[np.float32]) -> float:
    """The share of half-tones inside the shape. Ink has them only along its edges."""
    small = np.pad(rescale(amounts, min(1, _SHADING_SIDE / max(amounts.shape))), 1)
    faintest, fullest = _HALF_TONES
    shape = small > faintest
    inside = cv2.erode(shape.view(np.uint8), square(3)) > 0
    return float((inside & (small < fullest)).sum() / max(1, int(shape.sum())))


def _depth(amounts: NDArray[np.float32]) -> float:
    """The radius of the largest disc that fits in the shape, as a share of the shape's size."""
    shape = np.pad(rescale(amounts, _DEPTH_SIDE / max(amounts.shape)) > _OUTLINE, 1)
    return float(cv2.distanceTransform(shape.view(np.uint8), cv2.DIST_L2, 3).max()) / _DEPTH_SIDE


def _relief(grey: Plane, marks: Marks, chosen: NDArray[np.intp], depth: float) -> float:
    """The ground's slope beside the strokes, as a share of the ink's contrast.

    It is steep where the strokes are the thin parts of a larger thing. Only the direction of least change
    counts, since a shadow's edge runs one way and an outline all ways.
    """
    box = left, top, right, bottom = _around(marks, chosen, share=0.25)
    size = int(np.ptp(np.reshape(enclose(marks.boxes[chosen]), (2, 2)), axis=0).max())
    scale, picture = min(1, _RELIEF_SIDE / size), grey[top:bottom, left:right]
    paper = rescale(cv2.GaussianBlur(~picture if marks.light else picture, (3, 3), 0.7), scale)
    reach = round(max(marks.stroke, depth * size) * scale + 1.5)
    bare = cv2.morphologyEx(paper, cv2.MORPH_CLOSE, square(2 * reach + 1))
    near = cv2.dilate(rescale(marks.mask(chosen, box).astype(np.float32), scale), square(7)) > _TRACE
    slopes = np.stack([cv2.Sobel(bare, cv2.CV_32F, *order)[near] / 8 for order in ((1, 0), (0, 1))])
    least = np.linalg.eigvalsh(slopes @ slopes.T / max(1, slopes.shape[1]))[0]
    return float(max(0, least) ** 0.5 / max(1, median(bare) * marks.level / 255))


def _around(marks: Marks, chosen: NDArray[np.intp], share: float) -> Box:
    """The marks' box, with a margin of this share of its size."""
    left, top, right, bottom = enclose(marks.boxes[chosen])
    margin = int(share * max(right - left, bottom - top))
    return max(0, left - margin), max(0, top - margin), right + margin, bottom + margin


def _surroundings(grey: Plane, marks: Marks, chosen: NDArray[np.intp]) -> tuple[float, float]:
    """The ground's roughness, as a share of the ink's contrast, and its smudged area over the ink's area."""
    left, top, right, bottom = _around(marks, chosen, share=0.5)
    around = np.s_[top:bottom, left:right]
    darkness, paper = marks.darkness[around], ~grey[around] if marks.light else grey[around]
    reach = 2 * max(1, round(marks.stroke / 2)) + 1
    near = cv2.dilate(darkness, square(reach)) > _STROKE * marks.level
    smudge = np.count_nonzero((darkness > _SMUDGE * marks.level) & ~near) / marks.areas[chosen].sum()
    scale = min(1, _ROUGHNESS_SIDE / max(paper.shape))
    small, bare = rescale(paper, scale), rescale(near.astype(np.float32), scale) < _TRACE
    if np.count_nonzero(bare) < _LEAST_BARE * bare.size:
        return (0 if marks.flat else 1), smudge
    lightest = cv2.dilate(np.where(bare, small, 0), square(3))
    darkest = cv2.erode(np.where(bare, small, 255), square(3))
    steps = lightest[bare] - darkest[bare]
    contrast = max(1, median(small[bare]) * marks.level / 255)
    return float(np.percentile(steps, _ROUGH_PERCENTILE) / contrast), smudge
