"""Finding ink in a line that its reading passes over. Lengths are in digit heights."""

from bisect import bisect_left
from itertools import pairwise
from operator import attrgetter
from statistics import median

import cv2
import numpy as np

from tellapart.handwriting.glyphs import Glyph, LineInk, find_pieces
from tellapart.ink.ruling import Plane, square

_MINUS_REACH = 3.5  # a dash further from a number is not its sign
_MINUS_WIDTHS = (0.2, 1.5)
_CHARACTER_REACH = 1.3  # a mark further from a number is not one of its digits
_FAINT_REACH = 2.5  # faint writing is missed altogether, so there the next number counts too
_LEAST_CHARACTER = 0.35  # high; raised cents may be this small
_FAINTEST = 0.07  # of the pen's darkness
_CLEAR_OF_PAPER = 2.5  # faint ink is this many times as dark as most of the paper's grain and pattern
_PENCIL = 0.7  # of the pen's darkness
_FULL_INK = 0.4  # of the pen's darkness; a fainter dot or dash is dirt or a scrap of ruling


def has_unread_minus(ink: LineInk) -> bool:
    """Whether more dashes stand before numbers, at the height of a minus, than the text has."""
    dashes = [glyph for glyph in ink.glyphs if glyph.text == "-"] + ink.strays
    others = [glyph for glyph in ink.glyphs if glyph.text != "-"]
    signed = 0
    for before, glyph in zip([None, *others], others, strict=False):
        if not glyph.text[0].isdigit():
            continue
        start = glyph.left - _MINUS_REACH * glyph.height
        if before:  # a dash that keeps close to what it follows closes an amount
            start = max(start, before.right + (glyph.left - before.right) / 5)
        ahead = [dash for dash in dashes if start <= dash.left and dash.right <= glyph.left + ink.stroke]
        ahead = [dash for dash in ahead if _is_minus(ink, dash, glyph)]
        equals = len(ahead) == 2 and ahead[0].gap_to(ahead[1]) < 0
        signed += bool(ahead) and not equals
    return signed > ink.text.count("-")


def _is_minus(ink: LineInk, dash: Glyph, digit: Glyph) -> bool:
    narrowest, widest = _MINUS_WIDTHS
    thin = dash.height < min(dash.width / 1.5, 0.3 * digit.height)
    shaped = thin and narrowest < dash.width / digit.height < widest
    # The line's tilt is a guess, so the further off a dash is, the more it may be out of line.
    in_line = abs(dash.middle - digit.middle) < 0.3 * digit.height + 0.15 * dash.gap_to(digit)
    return shaped and in_line and _is_full_ink(ink, dash)


def has_unread_point(ink: LineInk) -> bool:
    """Whether a dot stands between two digits that were read as neighbours."""
    for before, after in pairwise(ink.glyphs):
        if not (before.text[-1].isdigit() and after.text[0].isdigit()):
            continue
        height = max(before.height, after.height)
        for stray in ink.strays:
            between = before.right <= (stray.left + stray.right) / 2 <= after.left
            in_line = abs(stray.middle - (before.middle + after.middle) / 2) < 0.7 * height
            dot = ink.stroke <= min(stray.width, stray.height) and stray.width < 0.35 * height
            if between and in_line and dot and _is_full_ink(ink, stray):
                return True
    return False


def _is_full_ink(ink: LineInk, stray: Glyph) -> bool:
    return bool(ink.darkness[stray.within].max() > _FULL_INK * ink.level)


def has_unread_character(ink: LineInk) -> bool:
    """Whether a mark as large as a digit, however faint, stands in or next to a number and was not read."""
    height = median(glyph.height for glyph in ink.digits)
    unread, least_area = _unread_ink(ink), 0.3 * height * ink.stroke
    if cv2.countNonZero(unread) < least_area:
        return False
    _, _, stats, _ = cv2.connectedComponentsWithStats(unread)
    pieces = find_pieces(stats, least_area)
    return any(_is_character(ink, piece, height) for piece in pieces)


def _is_character(ink: LineInk, piece: Glyph, height: float) -> bool:
    """Whether an unread piece of ink could be a digit of the line."""
    if piece.height < _LEAST_CHARACTER * height:
        return False
    nearest = min(ink.digits, key=piece.gap_to)
    shared = min(piece.bottom, nearest.bottom) - max(piece.top, nearest.top)
    if shared < 0.25 * min(piece.height, nearest.height) or piece.gap_to(nearest) < -0.5 * piece.width:
        return False
    faint = ink.darkness[piece.within].max() < _PENCIL * ink.level
    narrow = piece.width < 0.25 * height
    overhang = max(nearest.top - piece.top, piece.bottom - nearest.bottom) / height
    runs_past = piece.top == 0 and piece.bottom == len(ink.darkness)
    if runs_past or (faint and narrow and overhang > 0.25):
        return False  # ruling, or the sheet's edge
    distance = piece.gap_to(nearest) / max(height, piece.height)
    if faint and not narrow:
        return distance < _FAINT_REACH
    return distance < _CHARACTER_REACH and not _is_in_a_word(ink, piece)


def _is_in_a_word(ink: LineInk, piece: Glyph) -> bool:
    """A word or a sign is read as one symbol, however many pieces it has."""
    after = bisect_left(ink.symbols, (piece.left + piece.right) / 2, key=attrgetter("x"))
    return any(name in "?#" for name, _ in ink.symbols[max(0, after - 1) : after + 1])


def _unread_ink(ink: LineInk) -> Plane:
    """1 on whatever stands out from the paper and is no part of what was read."""
    darkness, was_read = ink.darkness, np.zeros_like(ink.darkness)
    for glyph in ink.glyphs:
        was_read[glyph.within] |= ink.mask(glyph)
    halo = 2 * round(ink.stroke / 2 + 1) + 1
    elsewhere = cv2.dilate(was_read, square(halo)) == 0
    # What is far wider than the pen is shadow, or a punched hole.
    smooth = cv2.morphologyEx(cv2.blur(darkness, (3, 3)), cv2.MORPH_TOPHAT, square(2 * halo + 1))
    counts = np.cumsum(cv2.calcHist([smooth], [0], elsewhere.view(np.uint8), [256], [0, 256]))
    paper = np.searchsorted(counts, 0.85 * counts[-1])
    faintest = max(_FAINTEST * ink.level, _CLEAR_OF_PAPER * paper)
    return ((smooth > int(faintest)) & elsewhere).view(np.uint8)
