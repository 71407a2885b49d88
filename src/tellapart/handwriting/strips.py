"""Reading a row of characters with the line reader, a stretch of one size at a time."""

import math
from bisect import bisect_left
from itertools import pairwise
from operator import attrgetter
from statistics import median, median_low

import cv2
import numpy as np

from tellapart.handwriting.layout import WIDE_GAP, Cell, turning, without_bullets, word_gap
from tellapart.handwriting.reader import Reading, Symbol, read_strip
from tellapart.ink.planes import Plane, quantile

_FILL = 0.72  # the share of a strip's height that the writing takes
_LONGEST = 200  # in heights; nobody writes a longer line, and it bounds the reader's memory
_LOOSE = 0.3  # a usual gap, in character heights, from which a page counts as loosely written
_SIZE_STEP = 2.2  # neighbours that differ by more do not fit one strip
_GAP_AT_A_STEP = 0.2  # in character heights; such neighbours are parted only by a wider gap
_LONGEST_TAIL = 0.7  # in character heights; more has run into the next row, and must not shrink the rest
_BARE_QUANTILE = 0.6  # of the grey levels around a stretch: that of its paper


def read_row(paper: Plane, row: list[Cell], tilt: float, spacing: float) -> tuple[Reading, list[Cell]]:
    """What the row says, and the cells that say it."""
    read = [(_read_stretch(paper, stretch, tilt), stretch) for stretch in _stretches(row, spacing)]
    readings = [reading for reading, _ in read if reading.text]
    # A doubtful number beside a clear one stays, or the line would look sure with a part missing.
    if not any(reading.is_likely for reading in readings):
        return Reading("", 0.0), []
    used = [cell for reading, stretch in read if reading.text for cell in stretch]
    text = " ".join(reading.text for reading in readings)
    if spacing > _LOOSE and _is_spread_out(used, text.replace(" ", "")):
        text = text.replace(" ", "")
    # What was left out as a word may have been a number, so its doubt counts too.
    confidence = math.prod(reading.confidence for reading, _ in read)
    return Reading(text, confidence, tuple(symbol for reading, _ in read for symbol in reading.symbols)), used


def read_whole(paper: Plane, needed: float = 0) -> Reading:
    """Read a picture that is one line. `needed` is as in `read_strip`."""
    if paper.shape[1] > _LONGEST * len(paper):
        return Reading("", 0.0)
    return read_strip(paper, needed)


def _read_stretch(paper: Plane, cells: list[Cell], tilt: float) -> Reading:
    """Symbols are placed along the levelled page. Without a number, each character counts as a word."""
    strip = _cut(paper, cells, tilt)
    reading = read_whole(strip)
    if not reading.text:
        middles = [(cell.left + cell.right) / 2 for cell in cells if cell.is_character]
        return reading._replace(symbols=tuple(Symbol("?", x) for x in middles))
    start = (cells[0].left + max(cell.right for cell in cells) - strip.shape[1]) / 2
    return reading._replace(symbols=tuple(Symbol(name, start + x) for name, x in reading.symbols))


def _stretches(row: list[Cell], spacing: float) -> list[list[Cell]]:
    """Cut at wide gaps and at steps in size. A dot or dash far from any character is dropped."""
    characters = [cell for cell in row if cell.is_character]
    stretches = [row[:1]]
    for before, cell in pairwise(row):
        gap = cell.left - before.right
        place = bisect_left(characters, cell.left, key=attrgetter("left"))
        heights = [character.height for character in characters[max(0, place - 1) : place + 1]]
        step = before.is_character and cell.is_character and max(heights) > _SIZE_STEP * min(heights)
        wide = word_gap(spacing) if before.is_character else WIDE_GAP
        if gap > (_GAP_AT_A_STEP if step else wide) * max(heights):
            stretches.append([])
        stretches[-1].append(cell)
    return [without_bullets(stretch) for stretch in stretches if any(cell.is_character for cell in stretch)]


def _is_spread_out(cells: list[Cell], digits: str) -> bool:
    """Digits that all stand apart, at like distances, are one number written loosely."""
    characters = [cell for cell in cells if cell.is_character]
    if len(digits) < 3 or len(digits) != len(characters) or not digits.isdigit():
        return False
    pairs = list(pairwise(characters))
    gaps = [after.left - before.right for before, after in pairs]
    heights = [max(before.height, after.height) for before, after in pairs]
    near = all(gap < WIDE_GAP * height for gap, height in zip(gaps, heights, strict=True))
    return near and max(gaps) < 2 * median_low(gaps)


def _cut(paper: Plane, cells: list[Cell], tilt: float) -> Plane:
    """The cells with a margin, turned level."""
    characters = [cell for cell in cells if cell.is_character]
    tops, bottoms = [cell.top for cell in characters], [cell.bottom for cell in characters]
    tail = _LONGEST_TAIL * median(cell.height for cell in characters)
    top, bottom = max(min(tops), median(tops) - tail), min(max(bottoms), median(bottoms) + tail)
    left, right = cells[0].left, max(cell.right for cell in cells)
    height = (bottom - top) / _FILL
    width = right - left + height / 2

    turn = turning(tilt)
    corner = turn @ ((left + right - width) / 2, (top + bottom - height) / 2)
    size = max(1, round(width)), max(1, round(height))
    # Beyond the page's edge lies more paper, not copies of the strokes that touch it.
    x, y = turn @ (left + right, top + bottom) / 2
    bare = _paper_level(paper, x, y, reach=size[1])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    placing = np.column_stack([turn, np.rint(corner)])
    return cv2.warpAffine(paper, placing, size, flags=flags, borderValue=bare)


def _paper_level(paper: Plane, x: float, y: float, *, reach: int) -> float:
    """The grey level of the bare paper around a point, from every third pixel."""
    column, row = int(min(max(x, 0), paper.shape[1] - 1)), int(min(max(y, 0), len(paper) - 1))
    around = paper[max(0, row - reach) : row + reach : 3, max(0, column - reach) : column + reach : 3]
    return quantile(around, _BARE_QUANTILE)
