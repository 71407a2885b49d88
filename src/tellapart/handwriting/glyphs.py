"""Matching the symbols that were read in a line to the ink that shows them."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from tellapart.handwriting.layout import Extent, turning
from tellapart.handwriting.reader import Reading, Symbol
from tellapart.ink.finding import Marks
from tellapart.ink.planes import Components, Plane, find_components

# Lengths are in heights of the line.
_BESIDE = 3.7  # how far beside the line its ink may lie
_BEYOND = 0.45  # and how far above or below it
_SLACK = 0.15  # how far a symbol may be placed from its ink
_DIGIT_HEIGHT, _DIGIT_WIDTH = 0.7, 0.3  # no point, comma or dash passes both
_PUNCTUATION = ".,-:"
_FLAT = 2.2  # a dash is this many times as wide as it is high
_SMALL_PICTURE = 200  # pixels; in a larger one the ruling is gone already
_RULING_VARIES = 2.5  # times its faintest point
_DARKEST_RULING = 0.55  # of the pen's darkness
_MOST_PIECES = 400  # the heaviest are kept, which bounds the time that patterned paper takes
_LEAST_AREA = 0.5  # in squared widths of the pen; less is a speck
_RULING_WOBBLE = (np.ones((1, 7), np.uint8), np.ones((7, 1), np.uint8))  # across upright and level lines

# What makes a piece a part of a glyph. Lengths are in heights of the glyph.
_FOOT = 0.15  # a flat piece that lies no further above the glyph's bottom is an underline
_PART_OVERLAP = 0.3  # of the narrower one's width
_FOUR_WIDTH = 0.9  # of a 4 whose two strokes stand side by side
_FOUR_GAP = 0.15  # between those strokes
_PART_GAP = 0.2  # above or below the glyph
_DETACHED_HEIGHT = 0.7  # a taller piece above or below it is of another line


@dataclass(eq=False)
class Glyph:
    """Ink that belongs together: a character, several that touch, or a stray mark."""

    text: str  # the symbols that it was read as; none if the reader passed over it
    pieces: list[int]  # its values in `LineInk.labels`
    left: int
    top: int
    right: int
    bottom: int
    places: list[float] = field(default_factory=list)  # the column of each symbol in `text`

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def within(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def is_flat(self) -> bool:
        return self.width > _FLAT * self.height

    @property
    def digit_count(self) -> int:
        return sum(map(str.isdigit, self.text))

    def gap_to(self, other: Glyph) -> int:
        """The space between the two along the line. It is negative where they overlap."""
        return max(other.left - self.right, self.left - other.right)

    def absorb(self, other: Glyph) -> None:
        self.pieces += other.pieces
        self.left, self.top = min(self.left, other.left), min(self.top, other.top)
        self.right, self.bottom = max(self.right, other.right), max(self.bottom, other.bottom)


@dataclass(frozen=True, eq=False)
class LineInk:
    """A line and the paper around it, turned level."""

    text: str  # the line as it is reported
    symbols: list[Symbol]  # all that was seen along it but gaps, placed in columns of `darkness`
    darkness: Plane
    labels: Plane  # int32: which connected piece of ink a pixel belongs to
    glyphs: list[Glyph]  # those that were read, from the left
    strays: list[Glyph]  # those that were not
    level: float  # the darkness of full ink
    stroke: float  # the usual width of a stroke, in pixels
    _masks: dict[Glyph, Plane] = field(default_factory=dict)  # several checks ask for each

    @cached_property
    def digits(self) -> list[Glyph]:
        return [glyph for glyph in self.glyphs if glyph.digit_count]

    def mask(self, glyph: Glyph) -> Plane:
        """1 on the glyph's ink, within its box."""
        if glyph not in self._masks:
            labels = self.labels[glyph.within]
            mask = labels == glyph.pieces[0]
            for piece in glyph.pieces[1:]:
                mask |= labels == piece
            self._masks[glyph] = mask.view(np.uint8)
        return self._masks[glyph]


def match_ink(marks: Marks, extent: Extent, reading: Reading) -> LineInk:
    """Cut a line out of the page's ink, and give each symbol to the ink that it was read from."""
    darkness, (left, top) = _cut_level(marks, extent)
    if min(marks.darkness.shape) < _SMALL_PICTURE:
        darkness = _without_ruling(darkness, marks.level)
    parts = find_components(darkness > int(marks.edge))
    pieces = find_pieces(parts, least_area=_LEAST_AREA * marks.stroke**2)
    within = [piece for piece in pieces if extent.top <= top + piece.middle <= extent.bottom]
    symbols = [Symbol(name, x - left) for name, x in reading.symbols if name != " "]
    _assign(symbols, within, line_height=extent.bottom - extent.top)
    glyphs = sorted((piece for piece in pieces if piece.text), key=lambda glyph: glyph.left + glyph.right)
    strays = []
    for piece in pieces:
        if piece.text:
            continue
        if whole := next((glyph for glyph in glyphs if _is_part_of(piece, glyph)), None):
            whole.absorb(piece)
        else:
            strays.append(piece)
    return LineInk(reading.text, symbols, darkness, parts.labels, glyphs, strays, marks.level, marks.stroke)


def _assign(symbols: list[Symbol], pieces: list[Glyph], line_height: float) -> None:
    """Add each symbol to the text of the piece that it was read from."""
    slack = _SLACK * line_height
    for name, x in symbols:
        if near := [piece for piece in pieces if piece.left - slack <= x <= piece.right + slack]:
            source = _likeliest(near, name, x, slack)
            source.text += name
            source.places.append(x)
    # The reader may see no more of a faint digit than a point or a dash. That leaves the digit unread.
    for piece in pieces:
        digit_sized = piece.height > _DIGIT_HEIGHT * line_height and piece.width > _DIGIT_WIDTH * line_height
        if digit_sized and not piece.text.strip(_PUNCTUATION):
            piece.text = ""


def find_pieces(parts: Components, least_area: float) -> list[Glyph]:
    """The connected parts as glyphs not yet read, the heaviest first."""
    areas, boxes = parts.areas.tolist(), parts.boxes.tolist()
    large = [label for label in range(1, len(areas)) if areas[label] >= least_area]
    heaviest = sorted(large, key=areas.__getitem__, reverse=True)[:_MOST_PIECES]
    return [Glyph("", [label], *boxes[label]) for label in heaviest]


def _cut_level(marks: Marks, extent: Extent) -> tuple[Plane, tuple[int, int]]:
    """The darkness around a line, and where its top left corner lies on the levelled page."""
    height = extent.bottom - extent.top
    left, right = math.floor(extent.left - _BESIDE * height), math.ceil(extent.right + _BESIDE * height)
    top, bottom = math.floor(extent.top - _BEYOND * height), math.ceil(extent.bottom + _BEYOND * height)
    if not extent.tilt:
        left, top = max(left, 0), max(top, 0)
        return marks.darkness[top:bottom, left:right], (left, top)
    turn, flags = turning(extent.tilt), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    placing = np.column_stack([turn, turn @ (left, top)])
    return cv2.warpAffine(marks.darkness, placing, (right - left, bottom - top), flags=flags), (left, top)


def _without_ruling(darkness: Plane, level: float) -> Plane:
    """Clear the faint lines that run right across a cut. In a small picture they are still there."""
    for axis, wobble in enumerate(_RULING_WOBBLE):
        throughout = cv2.dilate(darkness, wobble).min(axis=axis, keepdims=True)
        if np.count_nonzero(throughout):
            limits = np.minimum(_RULING_VARIES * throughout, _DARKEST_RULING * level).astype(np.uint8)
            darkness = darkness * (darkness > limits)
    return darkness


def _likeliest(near: list[Glyph], name: str, x: float, slack: float) -> Glyph:
    """A point or a dash is the lowest piece near its place. A character is a tall one, right at its place."""
    if name in _PUNCTUATION:
        return min(near, key=lambda piece: piece.height)
    return max(near, key=lambda piece: piece.height * (1 - max(piece.left - x, x - piece.right, 0) / slack))


def _is_part_of(piece: Glyph, glyph: Glyph) -> bool:
    """Whether the piece is a stroke of a character, as a 5's flag is and an underline is not."""
    gap = piece.gap_to(glyph)
    if gap > _FOUR_GAP * glyph.height or piece.width > 2 * glyph.height:
        return False
    if piece.is_flat and piece.middle > glyph.bottom - _FOOT * glyph.height:
        return False
    joint_width = max(piece.right, glyph.right) - min(piece.left, glyph.left)
    open_four = glyph.text == "4" and joint_width < _FOUR_WIDTH * max(piece.height, glyph.height)
    if not open_four and -gap < _PART_OVERLAP * min(piece.width, glyph.width):
        return False
    apart = max(piece.top - glyph.bottom, glyph.top - piece.bottom)
    return apart < 0 or (apart < _PART_GAP * glyph.height and piece.height < _DETACHED_HEIGHT * glyph.height)
