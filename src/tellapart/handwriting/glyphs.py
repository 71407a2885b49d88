"""Matching the symbols that were read in a line to the ink that shows them."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from tellapart.handwriting.layout import Extent, turning
from tellapart.handwriting.reader import Reading, Symbol
from tellapart.ink.finding import Marks
from tellapart.ink.ruling import Plane

# Lengths are in heights of the line.
_MARGINS = np.array([3.7, 0.45])  # how far beside the line, and above and below it, its ink may lie
_SLACK = 0.15  # how far a symbol may be placed from its ink
_FLAT = 2.2  # a dash is this many times as wide as it is high
_SMALL_PICTURE = 200  # pixels; in a larger one the ruling is gone already
_RULING_VARIES = 2.5  # times its faintest point
_DARKEST_RULING = 0.55  # of the pen's darkness
_MOST_PIECES = 400  # the heaviest are kept, which bounds the time that patterned paper takes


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
        return np.s_[self.top : self.bottom, self.left : self.right]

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

    @cached_property
    def digits(self) -> list[Glyph]:
        return [glyph for glyph in self.glyphs if glyph.digit_count]

    def mask(self, glyph: Glyph) -> Plane:
        """1 on the glyph's ink, within its box."""
        labels = self.labels[glyph.within]
        mask = labels == glyph.pieces[0]
        for piece in glyph.pieces[1:]:
            mask |= labels == piece
        own: Plane = mask.view(np.uint8)
        return own


def match_ink(marks: Marks, extent: Extent, reading: Reading) -> LineInk:
    """Cut a line out of the page's ink, and give each symbol to the ink that it was read from."""
    darkness, (left, top) = _cut_level(marks, extent)
    if min(marks.darkness.shape) < _SMALL_PICTURE:
        darkness = _without_ruling(darkness, marks.level)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((darkness > int(marks.edge)).view(np.uint8))
    pieces = find_pieces(stats, least_area=0.5 * marks.stroke**2)
    within = [piece for piece in pieces if extent.top <= top + piece.middle <= extent.bottom]
    slack = _SLACK * (extent.bottom - extent.top)
    symbols = [Symbol(name, x - left) for name, x in reading.symbols if name != " "]
    for name, x in symbols:
        if near := [piece for piece in within if piece.left - slack <= x <= piece.right + slack]:
            source = _likeliest(near, name, x, slack)
            source.text += name
            source.places.append(x)
    glyphs = sorted((piece for piece in pieces if piece.text), key=lambda glyph: glyph.left + glyph.right)
    strays = []
    for piece in pieces:
        if piece.text:
            continue
        if whole := next((glyph for glyph in glyphs if _is_part_of(piece, glyph)), None):
            whole.absorb(piece)
        else:
            strays.append(piece)
    return LineInk(reading.text, symbols, darkness, labels, glyphs, strays, marks.level, marks.stroke)


def find_pieces(stats: Plane, least_area: float) -> list[Glyph]:
    """OpenCV's connected components as glyphs not yet read, the heaviest first."""
    areas = stats[1:, cv2.CC_STAT_AREA]
    heaviest = (
        np.argsort(-areas, kind="stable")[: min(_MOST_PIECES, np.count_nonzero(areas >= least_area))] + 1
    )
    return [
        Glyph("", [label], left, top, left + width, top + height)
        for label, (left, top, width, height, _) in zip(
            heaviest.tolist(), stats[heaviest].tolist(), strict=True
        )
    ]


def _cut_level(marks: Marks, extent: Extent) -> tuple[Plane, tuple[int, int]]:
    """The darkness around a line, and where its top left corner lies on the levelled page."""
    margins = _MARGINS * (extent.bottom - extent.top)
    start = np.floor((extent.left, extent.top) - margins).astype(int)
    stop = np.ceil(np.add((extent.right, extent.bottom), margins)).astype(int)
    if not extent.tilt:
        left, top = np.maximum(start, 0).tolist()
        return marks.darkness[top : stop[1], left : stop[0]], (left, top)
    turn, flags = turning(extent.tilt), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    darkness = cv2.warpAffine(marks.darkness, np.c_[turn, turn @ start], (stop - start).tolist(), flags=flags)
    return darkness, (int(start[0]), int(start[1]))


def _without_ruling(darkness: Plane, level: float) -> Plane:
    """Clear the faint lines that run right across a cut. In a small picture they are still there."""
    for axis, spread in enumerate([(1, 7), (7, 1)]):
        throughout = cv2.dilate(darkness, np.ones(spread, np.uint8)).min(axis=axis, keepdims=True)
        limits = np.minimum(_RULING_VARIES * throughout, _DARKEST_RULING * level).astype(np.uint8)
        darkness = darkness * (darkness > limits)
    return darkness


def _likeliest(near: list[Glyph], name: str, x: float, slack: float) -> Glyph:
    """A point or a dash is the lowest piece near its place. A character is a tall one, right at its place."""
    if name in ".,-:":
        return min(near, key=lambda piece: piece.height)
    return max(near, key=lambda piece: piece.height * (1 - max(piece.left - x, x - piece.right, 0) / slack))


def _is_part_of(piece: Glyph, glyph: Glyph) -> bool:
    """Whether the piece is a stroke of a character, as a 5's flag is and an underline is not."""
    if piece.is_flat and piece.middle > glyph.bottom - 0.15 * glyph.height:
        return False
    if glyph.text == "4" and max(piece.right, glyph.right) - min(piece.left, glyph.left) < 0.9 * max(
        piece.height, glyph.height
    ):
        least_overlap = -0.15 * glyph.height  # its two strokes often stand side by side
    else:
        least_overlap = 0.3 * min(piece.width, glyph.width)
    if -piece.gap_to(glyph) < least_overlap or piece.width > 2 * glyph.height:
        return False
    apart = max(piece.top - glyph.bottom, glyph.top - piece.bottom)
    return apart < 0.2 * glyph.height and (apart < 0 or piece.height < 0.7 * glyph.height)
