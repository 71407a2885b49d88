"""Telling digits that are struck or scribbled out. Lengths are in heights of the glyph."""

import math
from itertools import combinations, pairwise
from typing import NamedTuple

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
_SHORTEST_BAR = 0.85  # of each line of a double strike
_FINE_FOR_BARS = 0.08  # a pen's width
_BAR_MARGIN = 0.27  # a level line nearer the top or the foot is a part of the digit
_BAR_LEEWAY = np.ones((3, 1), np.uint8)  # a pixel up and down
_MOST_STACKED = 5  # strokes in one column; a looped 3 has four, and ruling may add one
_HATCHED = 0.15  # the width of all columns that have more
_DEPTH_UNIT = 256  # OpenCV gives a bay's depth in these parts of a pixel
_SAMPLES = np.linspace((1, 0), (0, 1), 24)  # the weights of a line's two ends, at points along it


class Outlines(NamedTuple):
    """The edges of a glyph's ink. Lengths are in pixels."""

    longest: Plane  # N x 1 x (x, y)
    loops: list[int]  # the length of each that lies inside the ink
    length: int  # of them all


def has_struck_digit(ink: LineInk) -> bool:
    """Whether a glyph is too tangled for the digits that it was read as, or has a line through it."""
    return any(_is_struck(ink, glyph) for glyph in ink.digits)


def _is_struck(ink: LineInk, glyph: Glyph) -> bool:
    darkness = ink.darkness[glyph.within] * ink.mask(glyph)
    mask = (darkness > int(_CORE * min(cv2.minMaxLoc(darkness)[1], ink.level))).view(np.uint8)
    if _is_blot(mask, ink.stroke):
        return True
    if len(glyph.text) > 1 and _is_hatched(mask):
        return True
    outlines = _trace(mask)
    hollows = _count_hollows(outlines, len(mask))
    most = sum(_MOST_HOLLOWS.get(name, _SIGN_HOLLOWS) for name in glyph.text)
    if hollows > most + 1:
        return True
    if hollows < min(most, _MANY_HOLLOWS):
        return False
    # Bold strokes that touch run together into bars, so they must also be tangled.
    fine_pen = ink.stroke < _FINE_FOR_BARS * glyph.height
    if (hollows >= most or fine_pen) and _has_two_bars(mask):
        return True
    if _has_strike(mask, outlines, glyph.text, _STEEPEST, tangled=hollows > most):
        return True
    if len(glyph.text) == 1:
        return False
    # A level strike may end on the next digit, so touching digits are also looked at one by one.
    cuts = [max(0, round((one + other) / 2 - glyph.left)) for one, other in pairwise(glyph.places)]
    for columns, name in zip(np.split(mask, cuts, axis=1), glyph.text, strict=True):
        part = columns[columns.any(axis=1)]
        if name.isdigit() and part.size and _has_strike(part, _trace(part), name, _LEVEL):
            return True
    return False


def _is_blot(mask: Plane, stroke: float) -> bool:
    """Whether the glyph holds a solid patch, far wider than the pen."""
    side = round(max(_BLOT * len(mask), _BLOT_STROKES * stroke))
    if side > min(mask.shape) or side**2 > cv2.countNonZero(mask):
        return False
    return cv2.hasNonZero(cv2.erode(mask, square(side), borderValue=0))


def _is_hatched(mask: Plane) -> bool:
    """Whether more strokes lie above one another than a digit has.

    This finds a zigzag that runs into the digits beside it, which are allowed many hollows between them.
    """
    return bool(np.count_nonzero(_strokes_in_columns(mask) > _MOST_STACKED) > _HATCHED * len(mask))


def _has_two_bars(mask: Plane) -> bool:
    """Whether two long level lines, one over the other, run through the middle of the glyph."""
    margin, length = round(_BAR_MARGIN * len(mask)), round(_SHORTEST_BAR * len(mask))
    if mask.shape[1] < length or len(mask) <= 2 * margin:
        return False
    middle = cv2.dilate(mask, _BAR_LEEWAY)[margin : len(mask) - margin]
    bars = cv2.erode(middle, np.ones((1, length), np.uint8), borderValue=0)
    return cv2.hasNonZero(bars) and bool(_strokes_in_columns(bars).max() >= 2)


def _strokes_in_columns(mask: Plane) -> Plane:
    """How many separate runs of ink each column has."""
    counts: Plane = (mask[1:] > mask[:-1]).sum(axis=0) + mask[0]
    return counts


def _trace(mask: Plane) -> Outlines:
    outlines, links = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    lengths = [len(outline) for outline in outlines]
    parents = links[0, :, 3].tolist()
    loops = [length for length, parent in zip(lengths, parents, strict=True) if parent >= 0]
    return Outlines(max(outlines, key=len), loops, sum(lengths))


def _count_hollows(outlines: Outlines, height: int) -> int:
    loops = sum(length > _LEAST_LOOP * height for length in outlines.loops)
    return loops + _count_bays(outlines.longest, height)


def _count_bays(outline: Plane, height: int) -> int:
    # OpenCV refuses a hull whose corners are out of order, as they can be where an outline doubles back.
    corners = cv2.convexHull(outline, returnPoints=False)
    corners.sort(axis=0)
    bays = cv2.convexityDefects(outline, corners)
    if bays is None:
        return 0
    return sum(depth / _DEPTH_UNIT > _LEAST_BAY * height for depth in bays.reshape(-1, 4)[:, 3].tolist())


def _has_strike(mask: Plane, outlines: Outlines, text: str, steepest: float, tangled: bool = False) -> bool:
    pen = _OUTLINE_PER_LENGTH * cv2.countNonZero(mask) / outlines.length
    corners = cv2.approxPolyDP(cv2.convexHull(outlines.longest), max(1, pen / 4), closed=True)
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
