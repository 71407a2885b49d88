"""Checking a reading against its ink.

The line reader is sure of itself in things that its training left out: it takes a bracket for a 1, runs
raised cents into the amount, and looks through a strike. Each check here finds one such thing by its shape.
Lengths are in digit heights.
"""

from dataclasses import replace
from statistics import median_low

from tellapart.handwriting.brackets import has_brackets, has_slash
from tellapart.handwriting.glyphs import Glyph, LineInk
from tellapart.handwriting.strikes import has_struck_digit
from tellapart.handwriting.unread import has_unread_character, has_unread_minus, has_unread_point

_ADJOINING = 1.2  # digits that stand closer than this may be one amount
_SMALL_CENTS = 0.72  # of the height of the digits before them
_CLEARLY_SMALL = 0.64  # many hands write each 0 small, or their first digit large
_RAISED_CENTS = 0.22  # how far their feet stand above those of the digit before them
_CLEARLY_RAISED = 0.33  # two digits this high are cents, whatever their size
_MOST_CENTS = 3  # digits
_SIGN_GAP = 0.6  # a sign that has digits this close on both sides is inside a number


def is_doubtful(ink: LineInk) -> bool:
    """Whether the ink shows something that the reading leaves out or mistakes."""
    checks = (
        _has_cents,
        _has_sign_between_digits,
        has_brackets,
        has_slash,
        has_unread_minus,
        has_unread_point,
        has_unread_character,
        has_struck_digit,
    )
    return bool(ink.digits) and any(check(ink) for check in checks)


def _has_cents(ink: LineInk) -> bool:
    """Whether a number ends in small or raised digits with no point before them."""
    glyphs = ink.glyphs
    if set(ink.text).isdisjoint(".,"):
        # The reader may see a point at the start of a raised digit, and then leave it out of the text.
        glyphs = [_without_leading_point(glyph) for glyph in glyphs]
    for number in _runs_of_digits(glyphs):
        place = glyphs.index(number[0])
        after_a_point = place > 0 and glyphs[place - 1].text[-1] in ".,"
        if after_a_point and sum(glyph.digit_count for glyph in number) <= _MOST_CENTS:
            continue  # they are decimals or thousands already
        for start in range(max(1, len(number) - _MOST_CENTS), len(number)):
            if _are_cents(number[start:], whole=number[:start]):
                return True
    return False


def _without_leading_point(glyph: Glyph) -> Glyph:
    if glyph.text[0] in ".," and glyph.text[1:].isdigit():
        return replace(glyph, text=glyph.text[1:], places=glyph.places[1:])
    return glyph


def _are_cents(cents: list[Glyph], whole: list[Glyph]) -> bool:
    heights = [glyph.height for glyph in whole]
    height = min(median_low(heights), heights[-1])
    size = max(glyph.height for glyph in cents) / height
    rise = (min(glyph.bottom for glyph in whole[-2:]) - max(glyph.bottom for glyph in cents)) / height
    text = "".join(glyph.text for glyph in cents)
    if len(text) == 2:
        small = _CLEARLY_SMALL if text == "00" or len(whole) == 1 else _SMALL_CENTS
        allowance = min(max(rise, 0), _RAISED_CENTS)  # the higher they stand, the larger they may be
        return size < small + allowance or rise > _CLEARLY_RAISED
    return size < _SMALL_CENTS and rise > _RAISED_CENTS


def _runs_of_digits(glyphs: list[Glyph]) -> list[list[Glyph]]:
    """Digits that follow one another closely, with no point or sign between them."""
    runs: list[list[Glyph]] = [[]]
    for glyph in glyphs:
        last = runs[-1][-1] if runs[-1] else None
        if last and not (glyph.text.isdigit() and glyph.gap_to(last) < _ADJOINING * last.height):
            runs.append([])
        if glyph.text.isdigit():
            runs[-1].append(glyph)
    return [run for run in runs if run]


def _has_sign_between_digits(ink: LineInk) -> bool:
    """A digit that is crossed out looks like a sign, which would split its number in two."""
    for before, sign, after in zip(ink.glyphs, ink.glyphs[1:], ink.glyphs[2:], strict=False):
        between = sign.text in ("#", "?") and before.text[-1].isdigit() and after.text[0].isdigit()
        if between and max(sign.gap_to(before), sign.gap_to(after)) < _SIGN_GAP * sign.height:
            return True
    return False
