"""Telling ink from the dark parts of any other picture, which would look like a character once redrawn."""

import cv2
import numpy as np
from numpy.typing import NDArray

from tellapart.ink.finding import Marks, enclose, rescale
from tellapart.ink.ruling import Plane, square


def is_ink(grey: Plane, marks: Marks, chosen: NDArray[np.intp], amounts: NDArray[np.float32]) -> bool:
    """Whether the chosen marks are narrow strokes of one tone, with bare ground around them."""
    shading, depth = _shading(amounts), _depth(amounts)
    roughness, smudge = _surroundings(grey, marks, chosen)
    coarse = min(1, 16 / max(amounts.shape)) ** 2  # a drawing of few pixels cannot help being bold
    # Each fault is a share of the most that ink shows. Ink may come near one limit, but not near several.
    faults = [
        shading / 0.22,
        depth / (0.245 + 0.22 * coarse * (marks.flat and shading < 0.05)),
        roughness / (0.9 if marks.ruled else 0.45),
        smudge / (0.25 if marks.ruled else 0.18),
        0 if marks.flat else _relief(grey, marks, chosen, depth) / 0.024,
    ]
    return bool(np.linalg.norm(faults) < 1)


def _shading(amounts: NDArray[np.float32]) -> float:
    """The share of half-tones inside the shape. Ink has them only along its edges."""
    small = np.pad(rescale(amounts, min(1, 20 / max(amounts.shape))), 1)
    shape = small > 0.12
    inside = cv2.erode(shape.view(np.uint8), square(3)) > 0
    return float((inside & (small < 0.65)).sum() / max(1, int(shape.sum())))


def _depth(amounts: NDArray[np.float32], side: int = 96) -> float:
    """The radius of the largest disc that fits in the shape, as a share of the shape's size."""
    shape = np.pad(rescale(amounts, side / max(amounts.shape)) > 0.3, 1)
    return float(cv2.distanceTransform(shape.view(np.uint8), cv2.DIST_L2, 3).max()) / side


def _relief(grey: Plane, marks: Marks, chosen: NDArray[np.intp], depth: float, side: int = 32) -> float:
    """How uneven the ground is beside the strokes. The thin parts of a thing lie beside the rest of it.

    Only the direction of least change counts, since a shadow's edge runs one way and an outline all ways.
    """
    box = left, top, right, bottom = _around(marks, chosen, 0.25)
    size = int(np.ptp(np.reshape(enclose(marks.boxes[chosen]), (2, 2)), axis=0).max())
    scale, picture = min(1, side / size), grey[top:bottom, left:right]
    paper = rescale(cv2.GaussianBlur(~picture if marks.light else picture, (3, 3), 0.7), scale)
    reach = round(max(marks.stroke, depth * size) * scale + 1.5)
    bare = cv2.morphologyEx(paper, cv2.MORPH_CLOSE, square(2 * reach + 1))
    near = cv2.dilate(rescale(marks.mask(chosen, box).astype(np.float32), scale), square(7)) > 0.01
    slopes = np.stack([cv2.Sobel(bare, cv2.CV_32F, *order)[near] / 8 for order in ((1, 0), (0, 1))])
    least = np.linalg.eigvalsh(slopes @ slopes.T / max(1, slopes.shape[1]))[0]
    return float(max(0, least) ** 0.5 / max(1, np.median(bare) * marks.level / 255))


def _around(marks: Marks, chosen: NDArray[np.intp], share: float) -> tuple[int, int, int, int]:
    """The marks' box, with a margin of this share of its size."""
    left, top, right, bottom = enclose(marks.boxes[chosen])
    margin = int(share * max(right - left, bottom - top))
    return max(0, left - margin), max(0, top - margin), right + margin, bottom + margin


def _surroundings(grey: Plane, marks: Marks, chosen: NDArray[np.intp]) -> tuple[float, float]:
    """Away from the strokes: how uneven the ground is, and how much of it is half as dark as ink."""
    left, top, right, bottom = _around(marks, chosen, 0.5)
    around = np.s_[top:bottom, left:right]
    darkness, paper = marks.darkness[around], ~grey[around] if marks.light else grey[around]
    reach = 2 * max(1, round(marks.stroke / 2)) + 1
    near = cv2.dilate(darkness, square(reach)) > 0.4 * marks.level
    smudge = np.count_nonzero((darkness > 0.22 * marks.level) & ~near) / marks.areas[chosen].sum()
    scale = min(1, 48 / max(paper.shape))
    small, bare = rescale(paper, scale), rescale(near.astype(np.float32), scale) < 0.01
    if np.count_nonzero(bare) < 0.3 * bare.size:
        return (0 if marks.flat else 1), smudge
    steps = (
        cv2.dilate(small * bare, square(3))[bare]
        - cv2.erode(np.maximum(small, ~bare * np.uint8(255)), square(3))[bare]
    )
    contrast = max(1, np.median(small[bare]) * marks.level / 255)
    return float(np.percentile(steps, 80) / contrast), smudge  # one hard shadow may cross the ground
