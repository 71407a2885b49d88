"""Finding brackets and slashes among what was read as digits. Lengths are in heights of the stroke."""

from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np

from tellapart.handwriting.glyphs import Glyph, LineInk

_NARROW = 0.8  # a wider glyph is no bracket or slash
_ONE_RUN = 0.85  # of a lone stroke's rows cross it just once; a 1 with a flag has fewer
_SLIGHT_BOW = 0.03
_CLEAR_BOW = 0.055  # five real 1s in six bow less
_DEEP_BOW = 0.11
_CLOSE = 0.5  # a wider gap may be between two numbers
_TALL = 1.12  # times the tallest digit nearby
_OVERHANG = 0.03  # how far a slash passes its neighbour at both ends
_LEANING = 0.18  # beyond the slant of the digits nearby
_TOWERING = 0.12  # a bar that passes its neighbour by this much at both ends need not lean
_NEARBY = 3  # digits that a stroke is compared with
_SLIM = 0.45  # a narrower glyph may be a lone stroke, whatever digit it was read as
_TIP_DIVISOR = 16  # a stroke's height over that of each of its ends


class Stroke(NamedTuple):
    """A glyph that is one run of the pen from top to bottom."""

    glyph: Glyph
    bow: float  # how far its ends lie to the right of its middle: positive for ( and negative for )
    lean: float  # how far its top lies to the right of its foot
    nearby: list[Glyph]  # the digits around it that are not 1s

    @property
    def is_tall(self) -> bool:
        return bool(self.nearby) and self.glyph.height > _TALL * max(other.height for other in self.nearby)


def has_brackets(ink: LineInk) -> bool:
    """Whether the line has a pair of brackets, or a clear bracket that was read as a 1."""
    strokes = _strokes(ink, ink.glyphs)
    if any(stroke.glyph.text == "1" and stroke.is_tall and abs(stroke.bow) > _DEEP_BOW for stroke in strokes):
        return True
    bowed = [stroke for stroke in strokes if _could_be_a_bracket(ink, stroke)]
    openings = [stroke.glyph.left for stroke in bowed if stroke.bow > 0]
    closings = [stroke.glyph.left for stroke in bowed if stroke.bow < 0]
    if not (openings and closings):
        return False
    return any(min(openings) < digit.left < max(closings) for digit in ink.digits)


def _could_be_a_bracket(ink: LineInk, stroke: Stroke) -> bool:
    """Whether the stroke bows enough, with no digit close behind its back."""
    glyph, opens = stroke.glyph, stroke.bow > 0
    behind = [digit for digit in ink.digits if digit is not glyph and (digit.left < glyph.left) == opens]
    if any(glyph.gap_to(digit) < _CLOSE * glyph.height for digit in behind):
        return False
    return abs(stroke.bow) > (_SLIGHT_BOW if stroke.is_tall else _CLEAR_BOW)


def has_slash(ink: LineInk) -> bool:
    """Whether a 1 after another digit is taller than the rest and leans further, as in 120/- and 3/4."""
    ones = [glyph for glyph in ink.digits[1:] if glyph.text == "1"]
    # A first 1 is often written large, so it counts only where a slash closes the line, as in /120/.
    if ink.digits[0].text == "1" and ink.glyphs[-1].text == "/":
        ones.append(ink.digits[0])
    return any(_is_slash(ink, stroke) for stroke in _strokes(ink, ones) if stroke.nearby)


def _is_slash(ink: LineInk, stroke: Stroke) -> bool:
    glyph = stroke.glyph
    neighbour = min(stroke.nearby, key=glyph.gap_to)
    overhang = min(neighbour.top - glyph.top, glyph.bottom - neighbour.bottom) / neighbour.height
    if stroke.is_tall and overhang > _TOWERING:
        return True
    leans = stroke.lean > _LEANING + min(_slant(ink, other) for other in stroke.nearby)
    later = ink.glyphs[ink.glyphs.index(glyph) + 1 :]
    following = [other for other in later if glyph.gap_to(other) < _CLOSE * glyph.height]
    if following and following[0].digit_count:
        return stroke.is_tall and overhang > _OVERHANG and leans
    before_a_dash = bool(following) and following[0].text in ("-", "#")
    long = stroke.is_tall or overhang > _OVERHANG
    return (long and leans) or (before_a_dash and (long or leans))


def _slant(ink: LineInk, glyph: Glyph) -> float:
    """How far the glyph leans to the right for each step up."""
    moments = cv2.moments(ink.mask(glyph))
    return -moments["mu11"] / max(moments["mu02"], 1)


def _strokes(ink: LineInk, glyphs: list[Glyph]) -> list[Stroke]:
    """Those of the glyphs that are narrow lone strokes, measured."""
    strokes = [_measure_stroke(ink, glyph) for glyph in glyphs if _could_be_a_stroke(glyph)]
    return [stroke for stroke in strokes if stroke]


def _could_be_a_stroke(glyph: Glyph) -> bool:
    if len(glyph.text) > 1 or glyph.text in ".,-:":
        return False
    return glyph.width <= (_NARROW if glyph.text in "1#?/" else _SLIM) * glyph.height


def _measure_stroke(ink: LineInk, glyph: Glyph) -> Stroke | None:
    """None unless the glyph is one run of the pen."""
    mask = ink.mask(glyph)
    mask = mask[mask.any(axis=1)]
    crossings = (mask[:, 1:] > mask[:, :-1]).sum(axis=1) + mask[:, 0]
    if np.count_nonzero(crossings == 1) < _ONE_RUN * len(crossings):
        return None
    centres = (mask @ np.arange(glyph.width) / mask.sum(axis=1) / glyph.height).tolist()  # of each row
    tip = max(1, len(centres) // _TIP_DIVISOR)
    top, foot = fmean(centres[:tip]), fmean(centres[-tip:])
    middle_fifth = fmean(centres[len(centres) * 2 // 5 : len(centres) * 3 // 5 + 1])
    others = [other for other in ink.digits if other is not glyph and other.text != "1"]
    nearby = sorted(others, key=glyph.gap_to)[:_NEARBY]
    return Stroke(glyph, bow=(top + foot) / 2 - middle_fifth, lean=top - foot, nearby=nearby)
