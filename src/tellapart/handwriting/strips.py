"""Reading a row of characters with the line reader, a stretch of one size at a time."""

import math
from bisect import bisect_left
from itertools import pairwise
from operator import attrgetter

import cv2
import numpy as np

from tellapart.handwriting.layout import WIDE_GAP, Cell, turning, without_bullets, word_gap
from tellapart.handwriting.reader import Reading, Symbol, read_strip
from tellapart.ink.ruling import Plane

_FILL = 0.72  # the share of a strip's height that the writing takes
_LONGEST = 200  # in heights; nobody writes a longer line, and it bounds the reader's memory
_LOOSE = 0.3  # a usual gap, in character heights, from which a page counts as loosely written
_SIZE_STEP = 2.2  # neighbours that differ by more do not fit one strip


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


def read_whole(paper: Plane) -> Reading:
    """Read a picture that is one line."""
    if paper.shape[1] > _LONGEST * len(paper):
        return Reading("", 0.0)
    return read_strip(paper)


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
        gap, place = cell.left - before.right, bisect_left(characters, cell.left, key=attrgetter("left"))
        heights = [character.height for character in characters[max(0, place - 1) : place + 1]]
        step = before.is_character and cell.is_character and max(heights) > _SIZE_STEP * min(heights)
        wide = word_gap(spacing) if before.is_character else WIDE_GAP
        if gap > (0.2 if step else wide) * max(heights):
            stretches.append([])
        stretches[-1].append(cell)
    return [without_bullets(stretch) for stretch in stretches if any(cell.is_character for cell in stretch)]


def _is_spread_out(cells: list[Cell], digits: str) -> bool:
    """Digits that all stand apart, at like distances, are one number written loosely."""
    characters = [cell for cell in cells if cell.is_character]
    if len(digits) < 3 or len(digits) != len(characters) or not digits.isdigit():
        return False
    gaps = np.array([after.left - before.right for before, after in pairwise(characters)])
    heights = np.array([max(before.height, after.height) for before, after in pairwise(characters)])
    return bool((gaps < WIDE_GAP * heights).all() and gaps.max() < 2 * np.sort(gaps)[(len(gaps) - 1) // 2])


def _cut(paper: Plane, cells: list[Cell], tilt: float) -> Plane:
    """The cells with a margin, turned level."""
    tops, bottoms = np.array([(cell.top, cell.bottom) for cell in cells if cell.is_character]).T
    usual = np.median(bottoms - tops)
    # A tail that has run into the next row must not shrink the rest.
    top = max(tops.min(), np.median(tops) - 0.7 * usual)
    bottom = min(bottoms.max(), np.median(bottoms) + 0.7 * usual)
    left, right = cells[0].left, max(cell.right for cell in cells)
    height = (bottom - top) / _FILL
    size = np.array([right - left + height / 2, height])
    turn = turning(tilt)
    corner = turn @ ((np.array([left + right, top + bottom]) - size) / 2)
    width, height = np.maximum(np.rint(size), 1).astype(int).tolist()
    # Beyond the page's edge lies more paper, not copies of the strokes that touch it.
    x, y = np.clip(turn @ (left + right, top + bottom) / 2, 0, np.array(paper.shape[::-1]) - 1).astype(int)
    bare = float(
        np.percentile(paper[max(0, y - height) : y + height : 3, max(0, x - height) : x + height : 3], 60)
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(paper, np.c_[turn, np.rint(corner)], (width, height), flags=flags, borderValue=bare)
