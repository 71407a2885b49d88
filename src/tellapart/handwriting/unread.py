"""Finding ink in a line that its reading passes over. Lengths are in digit heights."""

from bisect import bisect_left
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from statistics import median

import cv2
import numpy as np
from numpy.typing import NDArray

from tellapart.handwriting.glyphs import Glyph, LineInk, find_pieces
from tellapart.ink.planes import find_components, quantile, square

_MINUS_REACH = 3.5  # a dash further from a number is not its sign
_MINUS_WIDTHS = (0.2, 1.5)
_CHARACTER_REACH = 1.3  # a mark further from a number is not one of its digits
_FAINT_REACH = 2.5  # faint writing is missed altogether, so there the next number counts too
_LEAST_CHARACTER = 0.35  # high; raised cents may be this small
_FAINTEST = 0.07  # of the pen's darkness
_CLEAR_OF_PAPER = 2.5  # faint ink is this many times as dark as most of the paper's grain and pattern
_PENCIL = 0.7  # of the pen's darkness
_FULL_INK = 0.4  # of the pen's darkness; a fainter dot or dash is dirt or a scrap of ruling
_PAPER_QUANTILE = 0.85  # what counts as most of the paper

_CLOSING_DASH = 0.2  # of the gap between two numbers; a dash that starts this near the first closes it
_MINUS_SHAPE = 1.5  # its least width, in its own heights
_MINUS_HEIGHT = 0.3
_MINUS_OFFSET = 0.3  # from a digit's middle
_TILT_ERROR = 0.15  # the line's tilt is a guess, so a dash may be out of line by this share of its distance
_POINT_OFFSET = 0.7  # from the digits' middle
_POINT_WIDTH = 0.35
_LEAST_STROKE = 0.3  # the length of all of a character's strokes
_IN_LINE = 0.25  # of the lower one's height, that a character shares with the nearest digit
_NARROW = 0.25
_WHOLE = 0.75  # the least height of a digit that is in pieces
_RULING_OVERHANG = 0.25  # a faint, narrow mark that passes the digits by more is ruling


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
            start = max(start, before.right + _CLOSING_DASH * (glyph.left - before.right))
        ahead = [dash for dash in dashes if start <= dash.left and dash.right <= glyph.left + ink.stroke]
        ahead = [dash for dash in ahead if _is_minus(ink, dash, glyph)]
        equals = len(ahead) == 2 and ahead[0].gap_to(ahead[1]) < 0
        if ahead and not equals:
            signed += 1
    return signed > ink.text.count("-")


def _is_minus(ink: LineInk, dash: Glyph, digit: Glyph) -> bool:
    narrowest, widest = _MINUS_WIDTHS
    thin = dash.height < min(dash.width / _MINUS_SHAPE, _MINUS_HEIGHT * digit.height)
    shaped = thin and narrowest < dash.width / digit.height < widest
    leeway = _MINUS_OFFSET * digit.height + _TILT_ERROR * dash.gap_to(digit)
    in_line = abs(dash.middle - digit.middle) < leeway
    return shaped and in_line and _is_full_ink(ink, dash)


def has_unread_point(ink: LineInk) -> bool:
    """Whether a dot stands between two digits that were read as neighbours."""
    for before, after in pairwise(ink.glyphs):
        if not (before.text[-1].isdigit() and after.text[0].isdigit()):
            continue
        height = max(before.height, after.height)
        for stray in ink.strays:
            between = before.right <= (stray.left + stray.right) / 2 <= after.left
            in_line = abs(stray.middle - (before.middle + after.middle) / 2) < _POINT_OFFSET * height
            dot = ink.stroke <= min(stray.width, stray.height) and stray.width < _POINT_WIDTH * height
            if between and in_line and dot and _is_full_ink(ink, stray):
                return True
    return False


def _is_full_ink(ink: LineInk, stray: Glyph) -> bool:
    return bool(ink.darkness[stray.within].max() > _FULL_INK * ink.level)


def has_unread_character(ink: LineInk) -> bool:
    """Whether a mark as large as a digit, however faint, stands in or next to a number and was not read."""
    height = median(glyph.height for glyph in ink.digits)
    unread, least_area = _unread_ink(ink), _LEAST_STROKE * height * ink.stroke
    if np.count_nonzero(unread) < least_area:
        return False
    pieces = find_pieces(find_components(unread), least_area)
    return any(_is_character(ink, piece, height) for piece in [*pieces, *_broken_digits(ink, pieces)])


def _broken_digits(ink: LineInk, pieces: list[Glyph]) -> list[Glyph]:
    """Stacks of faint pieces as high as the nearest digit, such as a fading digit falls apart into."""
    stacks: list[Glyph] = []
    for piece in sorted(pieces, key=attrgetter("left")):
        nearest = min(ink.digits, key=piece.gap_to)
        beside = piece.gap_to(nearest) > 0 and nearest.top <= piece.middle <= nearest.bottom
        if not (beside and _is_faint(ink, piece)):
            continue
        if stacks and piece.gap_to(stacks[-1]) < 0:
            stacks[-1].absorb(piece)
        else:
            stacks.append(replace(piece, pieces=list(piece.pieces)))
    return [stack for stack in stacks if stack.height > _WHOLE * min(ink.digits, key=stack.gap_to).height]


def _is_character(ink: LineInk, piece: Glyph, height: float) -> bool:
    """Whether an unread piece of ink could be a digit of the line."""
    if piece.height < _LEAST_CHARACTER * height:
        return False
    nearest = min(ink.digits, key=piece.gap_to)
    faint = _is_faint(ink, piece)
    overlap = -piece.gap_to(nearest)
    if faint and overlap > min(piece.width, nearest.width) / 2 and _is_faint(ink, nearest):
        return True  # the rest of a fading digit, which was read from its darkest part
    shared = min(piece.bottom, nearest.bottom) - max(piece.top, nearest.top)
    if overlap > piece.width / 2 or shared < _IN_LINE * min(piece.height, nearest.height):
        return False
    narrow = piece.width < _NARROW * height
    overhang = max(nearest.top - piece.top, piece.bottom - nearest.bottom) / height
    runs_past = piece.top == 0 and piece.bottom == len(ink.darkness)
    if runs_past or (faint and narrow and overhang > _RULING_OVERHANG):
        return False  # ruling, or the sheet's edge
    distance = piece.gap_to(nearest) / max(height, piece.height)
    if faint and not narrow:
        return distance < _FAINT_REACH
    return distance < _CHARACTER_REACH and not _is_in_a_word(ink, piece)


def _is_faint(ink: LineInk, glyph: Glyph) -> bool:
    return bool(ink.darkness[glyph.within].max() < _PENCIL * ink.level)


def _is_in_a_word(ink: LineInk, piece: Glyph) -> bool:
    """A word or a sign is read as one symbol, however many pieces it has."""
    after = bisect_left(ink.symbols, (piece.left + piece.right) / 2, key=attrgetter("x"))
    return any(name in "?#" for name, _ in ink.symbols[max(0, after - 1) : after + 1])


def _unread_ink(ink: LineInk) -> NDArray[np.bool_]:
    """Whatever stands out from the paper and is no part of what was read."""
    darkness, was_read = ink.darkness, np.zeros(ink.darkness.shape, np.uint8)
    for glyph in ink.glyphs:
        was_read[glyph.within] |= ink.mask(glyph)
    halo = 2 * round(ink.stroke / 2 + 1) + 1
    elsewhere = cv2.dilate(was_read, square(halo)) == 0
    # What is far wider than the pen is shadow, or a punched hole.
    smooth = cv2.morphologyEx(cv2.blur(darkness, (3, 3)), cv2.MORPH_TOPHAT, square(2 * halo + 1))
    paper = quantile(smooth, _PAPER_QUANTILE, mask=elsewhere.view(np.uint8))
    faintest = max(_FAINTEST * ink.level, _CLEAR_OF_PAPER * paper)
    unread: NDArray[np.bool_] = (smooth > int(faintest)) & elsewhere
    return unread
