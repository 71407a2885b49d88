"""Telling digits that are struck or scribbled out. Lengths are in heights of the glyph."""

import math
from itertools import combinations, pairwise

import cv2
import numpy as np

from tellapart.handwriting.glyphs import Glyph, LineInk
from tellapart.ink.planes import Plane, square

Point = list[int]  # x, y

# A hollow is a loop, or a bay in the outline. An 8 has four. Each stroke through a digit adds two or more.
_MOST_HOLLOWS = dict(zip("0123456789", (3, 3, 4, 3, 4, 3, 3, 4, 5, 3), strict=True))
_MANY_HOLLOWS = 4  # a glyph with fewer, and fewer than its digit may have, is not searched for a strike
_CORE = 0.4  # of the pen's darkness; what is fainter is blur, or the pattern of a cheque
_LEAST_LOOP = 0.08  # the length of its outline
_LEAST_BAY = 0.09  # its depth
_BLOT = 0.36  # the side of a solid square; a loop that has filled in is smaller
_BLOT_STROKES = 2.8  # and in widths of the pen
_SHORTEST = 0.7  # of a strike
_STEEPEST = math.radians(62)  # from the level; the stem of a 4 or a 7 is steeper
_LEVEL = math.radians(25)
_EACH_SIDE = 0.22  # a strike leaves this much of the digit on both of its sides
_FREE_END = 0.12  # how far a strike's ends stick out
_FINE = 0.1  # a pen's width
_MOSTLY_INK = 0.95
_OUTLINE_PER_LENGTH = 1.8  # pixels of outline for each pixel of a stroke's length
_SPANNING = 0.85  # of the width of digits that touch: a line this long runs through them all
_BRANCHING = 1.35  # in widths of the pen; ink this far from a line has left it
_LONG_FALL = 1.1  # no digit has so long a line that falls to the right
_SIGN_HOLLOWS = 3
_DEPTH_UNIT = 256  # OpenCV gives a bay's depth in these parts of a pixel
_SAMPLES = np.linspace((1, 0), (0, 1), 24)  # the weights of a line's two ends, at points along it


def has_struck_digit(ink: LineInk) -> bool:
    """Whether a glyph is too tangled for the digits that it was read as, or has a line through it."""
    return any(_is_struck(ink, glyph) for glyph in ink.digits)


def _is_struck(ink: LineInk, glyph: Glyph) -> bool:
    darkness = ink.darkness[glyph.within] * ink.mask(glyph)
    mask = (darkness > int(_CORE * min(cv2.minMaxLoc(darkness)[1], ink.level))).view(np.uint8)
    if _is_blot(mask, ink.stroke):
        return True
    hollows = _count_hollows(mask)
    most = sum(_MOST_HOLLOWS.get(name, _SIGN_HOLLOWS) for name in glyph.text)
    if hollows > most + 1:
        return True
    if hollows < min(most, _MANY_HOLLOWS):
        return False
    if _has_strike(mask, glyph.text, _STEEPEST, tangled=hollows > most):
        return True
    if len(glyph.text) == 1:
        return False
    # A level strike may end on the next digit, so touching digits are also looked at one by one.
    cuts = [max(0, round((one + other) / 2 - glyph.left)) for one, other in pairwise(glyph.places)]
    for part, name in zip(np.split(mask, cuts, axis=1), glyph.text, strict=True):
        if name.isdigit() and part.any() and _has_strike(part[part.any(axis=1)], name, _LEVEL):
            return True
    return False


def _is_blot(mask: Plane, stroke: float) -> bool:
    """Whether the glyph holds a solid patch, far wider than the pen."""
    side = round(max(_BLOT * len(mask), _BLOT_STROKES * stroke))
    if side > min(mask.shape) or side**2 > cv2.countNonZero(mask):
        return False
    return cv2.hasNonZero(cv2.erode(mask, square(side), borderValue=0))


def _count_hollows(mask: Plane) -> int:
    outlines, links = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    loops = [outline for outline, link in zip(outlines, links[0].tolist(), strict=True) if link[3] >= 0]
    bays = _count_bays(max(outlines, key=len), len(mask))
    return bays + sum(len(loop) > _LEAST_LOOP * len(mask) for loop in loops)


def _count_bays(outline: Plane, height: int) -> int:
    # OpenCV refuses a hull whose corners are out of order, as they can be where an outline doubles back.
    corners = cv2.convexHull(outline, returnPoints=False)
    corners.sort(axis=0)
    bays = cv2.convexityDefects(outline, corners)
    if bays is None:
        return 0
    return sum(depth / _DEPTH_UNIT > _LEAST_BAY * height for depth in bays.reshape(-1, 4)[:, 3].tolist())


def _has_strike(mask: Plane, text: str, steepest: float, tangled: bool = False) -> bool:
    outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    pen = _OUTLINE_PER_LENGTH * cv2.countNonZero(mask) / sum(map(len, outlines))
    corners = cv2.approxPolyDP(cv2.convexHull(max(outlines, key=len)), max(1, pen / 4), closed=True)
    # A fine line needs a pixel's leeway. Bold strokes that had it would run together.
    leeway = cv2.dilate(mask, square(3)) if pen < _FINE * len(mask) else mask
    lines = _straight_lines(leeway, corners.reshape(-1, 2), steepest)
    return any(_is_strike(mask, text, start, end, pen, tangled) for start, end in lines)


def _straight_lines(mask: Plane, corners: Plane, steepest: float) -> list[tuple[Point, Point]]:
    """The straight runs of ink that join two of the glyph's outermost points."""
    shortest, slope = _SHORTEST * len(mask), math.tan(steepest)
    pairs = [
        (start, end)
        for start, end in combinations(corners.tolist(), 2)
        if math.dist(start, end) > shortest and abs(end[1] - start[1]) < slope * abs(end[0] - start[0])
    ]
    if not pairs:
        return []
    lines = np.array(pairs)
    x, y = np.rint(_SAMPLES @ lines).astype(int).T
    inked = mask[y, x].sum(axis=0).tolist()
    return [pair for pair, count in zip(pairs, inked, strict=True) if count > _MOSTLY_INK * len(_SAMPLES)]


def _is_strike(mask: Plane, text: str, start: Point, end: Point, pen: float, tangled: bool) -> bool:
    """Whether a straight line runs through the middle of the glyph, and sticks out of it."""
    (height, width), length = mask.shape, math.dist(start, end)
    dx, dy = (end[0] - start[0]) / length, (end[1] - start[1]) / length
    level = abs(dy) < math.sin(_LEVEL)
    spans_several = level and len(text) > 1 and length > _SPANNING * width and not set(text) <= set("47-")
    if level and not spans_several and not set(text).isdisjoint("7-"):
        return False  # many hands cross their 7s, and a bar or a minus may run into the next digit
    y, x = mask.nonzero()
    x, y = x - start[0], y - start[1]
    aside = y * dx - x * dy
    if min(aside.max(), -aside.min()) < _EACH_SIDE * height:
        return False
    if spans_several and len(text) > 2:
        return True
    along = x * dx + y * dy
    branches = along[np.abs(np.abs(aside) - _BRANCHING * pen) < pen / 4]  # ink that leaves the line
    shorter, longer = sorted([branches.min(initial=length), length - branches.max(initial=0)])
    # One free end is enough in a tangle, and in a line such as no digit has.
    falls = not level and dx * dy > 0 and length > _LONG_FALL * height
    free_end = longer if tangled or spans_several or falls else shorter
    return bool(free_end > _FREE_END * height)
