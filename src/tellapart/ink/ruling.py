"""Taking the printed lines of ruled and squared paper out of a map of darkness."""

import cv2
import numpy as np

from tellapart.ink.planes import Plane, square

_SMALLEST = 80  # pixels; in a smaller picture a rule cannot be told from a stroke
_MOST_TILT = np.radians(25)
_ANGLES = 5  # tried in each direction: perspective fans the rules out
_ANGLE_STEP = np.radians(1.5)
_SQUEEZE = 6  # columns averaged into one, which bridges gaps in faint print and saves time
_MANY = 5  # long parallel lines that make a ruling; a character may have four
_SEARCH_SIDE = 256  # pixels; tilts are sought at about this size
_SEARCH_STEP = np.radians(0.5)
_STRONGEST = 24  # lines vote on the tilts

# As shares of the picture's width.
_LONG = 0.35
_CROSSING = 0.5  # a line so long that meets two edges is a rule, even alone
_RUNS_ACROSS = 7  # a straight run is at least the width over this

_THIN = 0.05  # a rule's thickness, as a share of its length
_LIKE_THE_LONGEST = 0.7  # of its length
_FAINT = 0.4  # of the pen's darkness
_RULE_VARIES = 1.15  # times its mean darkness
_CLEAR_OF_RULING = 1.35  # times the ruling's darkness; what is darker is ink
_INK_GAIN = 2.2  # brings what is left of such ink back to its full strength
_CUT_PIXELS = 7  # a rule cuts a stroke for this long,
_CUT_GROWTH = 250  # and two pixels more for each so many of the picture's


def remove_ruling(darkness: Plane, floor: int) -> tuple[Plane, int]:
    """The darkness without its ruling, and how dark that was. Anything under `floor` is grain."""
    if min(darkness.shape) < _SMALLEST:
        return darkness, 0
    across, across_level = _rules(darkness, floor)
    down, down_level = _rules(cv2.transpose(darkness), floor)
    if not (across_level or down_level):
        return darkness, 0
    ruling = cv2.add(across, cv2.transpose(down))
    ink = cv2.addWeighted(darkness, _INK_GAIN, ruling, -_INK_GAIN * _CLEAR_OF_RULING, 0)
    cleared = np.minimum(darkness, ink)
    # A stroke that crosses a rule is cut with it. Closing the cut mends the stroke, and not the rule.
    reach = 2 * round(max(darkness.shape) / _CUT_GROWTH) + _CUT_PIXELS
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
    edges_met = np.sum([left == 0, left + length == width, top == 0, top + rise == height], axis=0)
    thin = area < _THIN * _SQUEEZE * length * length
    thin[0] = False  # the ground
    long = thin & (length > _LONG * width)
    usual = np.bincount(labels.ravel(), straight.ravel()) / np.maximum(area, 1)
    if np.count_nonzero(long) >= _MANY:
        # The rules of a sheet on a desk reach no edge, but are fainter than the pen.
        faint = long & (usual < _FAINT * darkness.max())
        among_longest = length > _LIKE_THE_LONGEST * length[thin].max()
        is_rule = faint | (thin & ((edges_met >= 1) | among_longest))
    else:
        is_rule = thin & (edges_met >= 2) & (length > _CROSSING * width)
    if not is_rule.any():
        return np.zeros_like(darkness), 0
    # Ink that runs along a rule is darker than the rest of that rule, and keeps the difference.
    most = np.minimum(np.where(is_rule, _RULE_VARIES * usual, 0), 255).astype(np.uint8)
    rules = cv2.resize(np.minimum(straight, most.take(labels)), darkness.shape[::-1])
    return cv2.dilate(rules, np.ones((1, _SQUEEZE + 1))), int(np.median(usual[is_rule]))


def _angles(darkness: Plane, floor: int) -> list[float]:
    """The commonest tilts of long rows of dark pixels."""
    step = max(1, max(darkness.shape) // _SEARCH_SIDE)
    dark = (cv2.dilate(darkness, np.ones((step, 1), np.uint8))[::step, ::step] > floor).view(np.uint8)
    bounds = {"min_theta": np.pi / 2 - _MOST_TILT, "max_theta": np.pi / 2 + _MOST_TILT}
    lines = cv2.HoughLines(dark, 1, _SEARCH_STEP, round(_LONG * dark.shape[1]), **bounds)
    if lines is None:
        return []
    steps = np.rint((lines.reshape(-1, 2)[:_STRONGEST, 1] - np.pi / 2) / _ANGLE_STEP)
    return [step * _ANGLE_STEP for step in list(dict.fromkeys(steps.tolist()))[:_ANGLES]]


def _runs(darkness: Plane, angle: float) -> Plane:
    """What is left of the darkness if only long straight runs at this angle count; still squeezed."""
    height, width = darkness.shape
    slope, columns = np.tan(angle), width // _SQUEEZE
    drop = abs(slope) * width
    shear = np.array([[1, 0, 0], [-slope, 1, drop if slope > 0 else 0]])
    level = cv2.warpAffine(darkness, shear, (width, height + int(drop) + 1), flags=cv2.INTER_NEAREST)
    runs = cv2.dilate(cv2.resize(level, (columns, len(level)), interpolation=cv2.INTER_AREA), np.ones((5, 1)))
    runs = cv2.morphologyEx(runs, cv2.MORPH_OPEN, np.ones((1, columns // _RUNS_ACROSS | 1)), borderValue=0)
    shear[1] = -slope * width / columns, 1, shear[1, 2] - slope * _SQUEEZE / 2
    return cv2.warpAffine(runs, shear, (columns, height), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
