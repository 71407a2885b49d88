"""Taking the printed lines of ruled and squared paper out of a map of darkness."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Plane = NDArray[Any]  # H x W, uint8 unless it says otherwise; OpenCV's signatures do not keep the type

_SMALLEST = 80  # pixels; in a smaller picture a rule cannot be told from a stroke
_MOST_TILT = np.radians(25)
_ANGLES = 5  # tried in each direction: perspective fans the rules out
_ANGLE_STEP = np.radians(1.5)
_SQUEEZE = 6  # columns averaged into one, which bridges gaps in faint print and saves time
_MANY = 5  # long parallel lines that make a ruling; a character may have four


def square(side: int) -> Plane:
    return np.ones((side, side), np.uint8)


def remove_ruling(darkness: Plane, floor: int) -> tuple[Plane, int]:
    """The darkness without its ruling, and how dark that was. Anything under `floor` is grain."""
    if min(darkness.shape) < _SMALLEST:
        return darkness, 0
    across, across_level = _rules(darkness, floor)
    down, down_level = _rules(cv2.transpose(darkness), floor)
    if not (across_level or down_level):
        return darkness, 0
    ruling = cv2.add(across, cv2.transpose(down))
    # What is clearly darker than the ruling is ink, and comes back to its full strength.
    cleared = np.minimum(darkness, cv2.addWeighted(darkness, 2.2, ruling, -2.2 * 1.35, 0))
    # A stroke that crosses a rule is cut with it. Closing the cut mends the stroke, and not the rule.
    reach = 2 * round(max(darkness.shape) / 250) + 7
    mended = cv2.morphologyEx(cleared, cv2.MORPH_CLOSE, square(reach))
    return np.minimum(darkness, mended), max(across_level, down_level)


def _rules(darkness: Plane, floor: int) -> tuple[Plane, int]:
    """The darkness of the rules that run about level, and its usual value."""
    angles = _angles(darkness, floor)
    if not angles:
        return np.zeros_like(darkness), 0
    straight = np.maximum.reduce([_runs(darkness, angle) for angle in angles])
    _, labels, stats, _ = cv2.connectedComponentsWithStats((straight > floor).view(np.uint8))
    (left, top, length, rise, area), (height, width) = stats.T, straight.shape
    ends = (left == 0).astype(int) + (left + length == width) + (top == 0) + (top + rise == height)
    thin = (area < 0.05 * _SQUEEZE * length * length) & (np.arange(len(area)) > 0)
    is_rule = thin & (ends >= 2) & (length > 0.5 * width)
    usual = np.bincount(labels.ravel(), straight.ravel()) / np.maximum(area, 1)
    if np.count_nonzero(long := thin & (length > 0.35 * width)) >= _MANY:
        # The rules of a sheet on a desk reach no edge, but are fainter than the pen.
        faint = long & (usual < 0.4 * darkness.max())
        is_rule = faint | (thin & ((ends >= 1) | (length > 0.7 * length[thin].max())))
    if not is_rule.any():
        return np.zeros_like(darkness), 0
    # Ink that runs along a rule is darker than the rest of that rule, and keeps the difference.
    most = np.minimum(1.15 * usual * is_rule, 255).astype(np.uint8)
    rules = cv2.resize(np.minimum(straight, most.take(labels)), darkness.shape[::-1])
    return cv2.dilate(rules, np.ones((1, _SQUEEZE + 1))), int(np.median(usual[is_rule]))


def _angles(darkness: Plane, floor: int) -> list[float]:
    """The commonest tilts of long rows of dark pixels."""
    step = max(1, max(darkness.shape) // 256)
    dark = (cv2.dilate(darkness, np.ones((step, 1), np.uint8))[::step, ::step] > floor).view(np.uint8)
    bounds = {"min_theta": np.pi / 2 - _MOST_TILT, "max_theta": np.pi / 2 + _MOST_TILT}
    lines = cv2.HoughLines(dark, 1, np.radians(0.5), round(0.35 * dark.shape[1]), **bounds)
    if lines is None:
        return []
    steps = np.rint((lines.reshape(-1, 2)[:24, 1] - np.pi / 2) / _ANGLE_STEP)
    return [step * _ANGLE_STEP for step in list(dict.fromkeys(steps.tolist()))[:_ANGLES]]


def _runs(darkness: Plane, angle: float) -> Plane:
    """What is left of the darkness if only long straight runs at this angle count; still squeezed."""
    height, width = darkness.shape
    slope, columns = np.tan(angle), width // _SQUEEZE
    drop = abs(slope) * width
    shear = np.array([[1, 0, 0], [-slope, 1, drop * (slope > 0)]])
    level = cv2.warpAffine(darkness, shear, (width, height + int(drop) + 1), flags=cv2.INTER_NEAREST)
    runs = cv2.dilate(cv2.resize(level, (columns, len(level)), interpolation=cv2.INTER_AREA), np.ones((5, 1)))
    runs = cv2.morphologyEx(runs, cv2.MORPH_OPEN, np.ones((1, columns // 7 | 1)), borderValue=0)
    shear[1] = -slope * width / columns, 1, shear[1, 2] - slope * _SQUEEZE / 2
    return cv2.warpAffine(runs, shear, (columns, height), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
