"""From the marks on a page to rows of characters."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.ink.finding import Marks
from tellapart.ink.planes import median

Boxes = NDArray[np.float64]  # N x 4: left, top, right, bottom, on the page once it is turned level
Chosen = NDArray[np.intp]  # positions among the page's marks

WIDE_GAP = 1.6  # in character heights: always a gap between numbers
_SMALLEST = 8  # pixels; a lower mark is not a character
_MOST_MARKS = 4000  # the heaviest are kept, which bounds the time that a picture of gravel takes
_TILTS = np.radians(np.arange(-24, 24.1, 0.5))
_SIZES = 3  # of writing on one page

# Gaps, in character heights.
_SPACING_PERCENTILE = 35  # of a page's gaps; the wider ones lie between numbers
_NARROW_GAP = 0.7  # never a gap between numbers
_GAP_MARGIN = 0.35  # beyond twice the writer's spacing
_POINT_GAP = 0.45  # a dot further before a number is a bullet
_REACH_BESIDE = 2.5  # how far from a character a small mark may lie, and belong to its row
_REACH_BEYOND = 0.4  # the same, above or below it

# Sizes, in widths of a stroke.
_LEAST_AREA = 0.5  # squared; less is a speck
_LEAST_CHARACTER = 2.5  # high
_WRITING_HEIGHT = 4
_SMALL_DIGIT = 5  # high
_RULE_LENGTH = 60

# Shapes, as width over height.
DASH_SHAPE = 1.8  # a wider mark is no dot
_LEVEL_STROKE = 2.5
_WIDEST_RUN = 12  # of characters that touch

_TALL = 0.55  # of the usual height; a lower mark is a dot, a dash or smaller writing
_RULE_SPAN = 0.6  # of the page
_FAINT_RULE = 0.7  # of the pen's darkness
_STACK_HEIGHTS = (0.7, 1.25)  # the least and the most for a character such as 三, in its own widths
_STACK_PARTS = 6
_ROW_OVERLAP = 0.35  # of the lower one's height, that a mark must share with a row
_ROW_END = 3  # the last marks of a row, which give its top and bottom
_CELL_OVERLAP = 0.4  # of the narrower one's width, that two marks of one cell share
_WINDING = 1.2  # a small digit's stroke is this many times its box's diagonal
_SMALL_DIGIT_HEIGHT = 0.7  # the least, in its own widths

# Pairs of marks that show the page's tilt.
_TILT_MARKS = 200
_PAIR_DISTANCES = (0.5, 9)  # in heights of the lower one
_PAIR_SLOPE = 0.5
_PAIR_SIZES = 1.6  # the taller one's height over the other's
_PAIR_MISS = 0.25  # in heights; a pair this far out of line counts about a third


@dataclass(frozen=True, eq=False)
class Cell:
    """Marks that lie above one another: a character, several that touch, or a dot or dash."""

    marks: Chosen
    left: float
    top: float
    right: float
    bottom: float
    is_character: bool

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def width(self) -> float:
        return self.right - self.left


class Extent(NamedTuple):
    """Where a line lies on the page, once that is turned level by `tilt` radians."""

    left: float
    top: float
    right: float
    bottom: float
    tilt: float


def extent_of(cells: list[Cell], tilt: float) -> Extent:
    left, right = min(cell.left for cell in cells), max(cell.right for cell in cells)
    top, bottom = min(cell.top for cell in cells), max(cell.bottom for cell in cells)
    return Extent(left, top, right, bottom, tilt)


def turning(tilt: float) -> NDArray[np.float64]:
    """The matrix that takes a point of the levelled page back to the picture."""
    cos, sin = np.cos(tilt), np.sin(tilt)
    return np.array([[cos, -sin], [sin, cos]])


def find_rows(marks: Marks, *, flat_characters: bool = False) -> tuple[list[list[Cell]], float]:
    """Rows from the top, each from the left, and the page's tilt in radians.

    With `flat_characters`, a level stroke may be a character or a part of one, as in 一 and 三.
    """
    kept = _writing(marks)
    tilt = _tilt(marks.boxes[kept[_tall(marks, kept, marks.boxes.astype(float))]])
    boxes = _turned(marks, kept, tilt)
    if flat_characters:
        _stack_level_strokes(kept, boxes)
    rows: list[Chosen] = []
    for _ in range(_SIZES):
        tall = _tall(marks, kept, boxes)
        if not tall.any():
            break
        found, kept = _attach(_chain(kept[tall], boxes), kept[~tall], boxes)
        rows += found
    rows.sort(key=lambda row: median(boxes[row, 1] + boxes[row, 3]))
    return [_cells(marks, row, boxes) for row in rows], tilt


def usual_spacing(rows: list[list[Cell]]) -> float:
    """The gap that this writer leaves between the characters of a number, in character heights."""
    gaps = [
        (after.left - before.right) / max(before.height, after.height)
        for row in rows
        for before, after in pairwise(row)
        if before.is_character and after.is_character
    ]
    return max(0.0, float(np.percentile(gaps, _SPACING_PERCENTILE))) if gaps else 0.0


def word_gap(spacing: float) -> float:
    """The gap, in character heights, beyond which a writer with this spacing has begun a new number."""
    return min(max(2 * spacing + _GAP_MARGIN, _NARROW_GAP), WIDE_GAP)


def without_bullets(cells: list[Cell]) -> list[Cell]:
    """Of the dots before the first character, only one that lies low and close is a decimal point."""
    start = next(place for place, cell in enumerate(cells) if cell.is_character)
    first = cells[start]

    def belongs(cell: Cell) -> bool:
        low = cell.top > first.top + first.height / 2
        close = first.left - cell.right < _POINT_GAP * first.height
        return cell.width > DASH_SHAPE * cell.height or (low and close)

    return [*filter(belongs, cells[:start]), *cells[start:]]


def usual_height(marks: Marks, chosen: Chosen, boxes: NDArray[Any]) -> float:
    """The height of the mark that holds the middle of the ink, so that specks do not count."""
    heights = boxes[chosen, 3] - boxes[chosen, 1]
    order = heights.argsort()
    weights = np.sqrt(marks.areas[chosen[order]]).cumsum()
    return float(heights[order[weights.searchsorted(weights[-1] / 2)]])


def _writing(marks: Marks) -> Chosen:
    """All but specks, long rules, and the edges of the sheet."""
    page = np.array(marks.labels.shape[::-1])
    sizes = marks.boxes[:, 2:] - marks.boxes[:, :2]
    unwanted = (sizes > _RULE_SPAN * page).any(axis=1) & (sizes.max(axis=1) > _RULE_LENGTH * marks.stroke)
    # A large drawing in a fine pen is as long, but then there is little smaller writing beside it.
    writing = ~unwanted & (sizes[:, 1] > _WRITING_HEIGHT * marks.stroke)
    if np.count_nonzero(writing) <= 2 * np.count_nonzero(unwanted):
        unwanted[:] = False
    # Ruling that cuts across a corner is too short to be removed with the rest.
    at_edge = ((marks.boxes[:, :2] == 0) | (marks.boxes[:, 2:] == page)).any(axis=1)
    for mark in np.flatnonzero(at_edge & marks.ruled):
        left, top, right, bottom = marks.boxes[mark]
        own = marks.labels[top:bottom, left:right] == marks.ids[mark]
        upper_quartile = np.percentile(marks.darkness[top:bottom, left:right][own], 75)
        unwanted[mark] |= upper_quartile < _FAINT_RULE * marks.level
    kept = np.flatnonzero((marks.areas >= _LEAST_AREA * marks.stroke**2) & ~unwanted)
    return kept[np.argsort(-marks.areas[kept], kind="stable")[:_MOST_MARKS]]


def _tall(marks: Marks, chosen: Chosen, boxes: Boxes) -> NDArray[np.bool_]:
    """Which of the marks are of the usual height of characters, or more."""
    widths, heights = (boxes[chosen, 2:] - boxes[chosen, :2]).T
    possible = (heights >= max(_SMALLEST, _LEAST_CHARACTER * marks.stroke)) & (widths < _WIDEST_RUN * heights)
    if not possible.any():
        return possible
    return possible & (heights >= _TALL * usual_height(marks, chosen[possible], boxes))


def _tilt(boxes: NDArray[np.int32]) -> float:
    """The angle at which most pairs of near characters line up."""
    boxes = boxes[:_TILT_MARKS]
    centres, heights = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 3] - boxes[:, 1]
    across, down = (centres[None] - centres[:, None]).transpose(2, 0, 1)
    low, high = np.minimum.outer(heights, heights), np.maximum.outer(heights, heights)
    nearest, furthest = _PAIR_DISTANCES
    near = (across > nearest * low) & (across < furthest * low)
    pairs = near & (np.abs(down) < _PAIR_SLOPE * across) & (high < _PAIR_SIZES * low)
    if np.count_nonzero(pairs) < 2:
        return 0.0
    misses = (down[pairs] - np.tan(_TILTS)[:, None] * across[pairs]) / low[pairs]
    # Near neighbours count most, since digits written in columns also line up along diagonals.
    scores = np.exp(-((misses / _PAIR_MISS) ** 2)) @ np.sqrt(low[pairs] / across[pairs])
    return float(_TILTS[np.argmax(scores * np.cos(_TILTS) ** 3)])


def _turned(marks: Marks, chosen: Chosen, tilt: float) -> Boxes:
    """The boxes of all marks, with those of the chosen ones measured on the levelled page."""
    boxes = marks.boxes.astype(float)
    if not tilt:
        return boxes
    cos, sin = np.cos(tilt), np.sin(tilt)
    for mark in chosen.tolist():
        left, top, right, bottom = marks.boxes[mark].tolist()
        own = marks.labels[top:bottom, left:right] == marks.ids.item(mark)
        y, x = np.divmod(np.flatnonzero(own), right - left)
        x, y = x + left, y + top
        across, down = x * cos + y * sin, y * cos - x * sin
        boxes[mark] = across.min(), down.min(), across.max() + 1, down.max() + 1
    return boxes


def _stack_level_strokes(chosen: Chosen, boxes: Boxes) -> None:
    """Give each level stroke, and the marks over and under it that fill a square, one shared box."""
    widths, heights = (boxes[chosen, 2:] - boxes[chosen, :2]).T
    lowest, highest = _STACK_HEIGHTS
    level = chosen[widths > _LEVEL_STROKE * heights]
    for mark in level[np.argsort(boxes[level, 0] - boxes[level, 2])]:
        left, top, right, bottom = boxes[mark]
        width, across = right - left, (boxes[chosen, 0] + boxes[chosen, 2]) / 2
        if width < _LEVEL_STROKE * (bottom - top):
            continue  # a wider stroke has taken it
        others, stack = chosen[(across > left) & (across < right)], [mark]
        for other in others[np.argsort(np.abs(boxes[others, 1::2].mean(axis=1) - top))[:_STACK_PARTS]]:
            if max(bottom, boxes[other, 3]) - min(top, boxes[other, 1]) < highest * width:
                stack.append(other)
                top, bottom = min(top, boxes[other, 1]), max(bottom, boxes[other, 3])
        missing = max(lowest * width - (bottom - top), 0) / 2
        boxes[stack] = boxes[stack, 0].min(), top - missing, boxes[stack, 2].max(), bottom + missing


def _chain(tall: Chosen, boxes: Boxes) -> list[list[int]]:
    """From the left, each mark joins the row whose last few marks it lies most nearly beside."""
    rows: list[list[int]] = []
    bands = np.empty((len(tall), 2))  # each row's top and bottom at its right end
    for mark in tall[np.argsort(boxes[tall, 0])].tolist():
        top, bottom = boxes[mark, 1::2]
        tops, bottoms = bands[: len(rows)].T
        shared = np.minimum(bottoms, bottom) - np.maximum(tops, top)
        fits = shared > _ROW_OVERLAP * np.minimum(bottoms - tops, bottom - top)
        row = int(np.where(fits, shared, -1).argmax()) if fits.any() else len(rows)
        if row == len(rows):
            rows.append([])
        rows[row].append(mark)
        end = rows[row][-_ROW_END:]
        bands[row] = boxes[end, 1::2].sum(axis=0) / len(end)
    return rows


def _attach(rows: list[list[int]], small: Chosen, boxes: Boxes) -> tuple[list[Chosen], Chosen]:
    """Give each small mark to the row of the nearest character. Those far from all are returned too."""
    tall = boxes[np.concatenate(rows)]
    owners = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    heights, left_over = tall[:, 3] - tall[:, 1], list[int]()
    for mark in small.tolist():
        left, top, right, bottom = boxes[mark]
        beside = np.maximum(np.maximum(tall[:, 0] - right, left - tall[:, 2]), 0)
        beyond = np.maximum(np.abs(top + bottom - tall[:, 1] - tall[:, 3]) - heights, 0) / 2
        distances = (beside / _REACH_BESIDE + beyond / _REACH_BEYOND) / heights
        nearest = distances.argmin()
        if distances[nearest] < 1:
            rows[owners[nearest]].append(mark)
        else:
            left_over.append(mark)
    return [np.array(row) for row in rows], np.array(left_over, np.intp)


def _cells(marks: Marks, row: Chosen, boxes: Boxes) -> list[Cell]:
    """A row's marks from the left, with those that lie above one another as one cell."""
    usual = usual_height(marks, row, boxes)
    stacks: list[list[int]] = []
    left = right = -np.inf
    for mark in row[np.argsort(boxes[row, 0])].tolist():
        start, end = boxes[mark, ::2].tolist()
        if stacks and min(right, end) - start > _CELL_OVERLAP * min(right - left, end - start):
            stacks[-1].append(mark)
            right = max(right, end)
        else:
            stacks.append([mark])
            left, right = start, end
    return [_cell(marks, np.array(stack), boxes, usual) for stack in stacks]


def _cell(marks: Marks, stack: Chosen, boxes: Boxes, usual: float) -> Cell:
    lefts, tops, rights, bottoms = boxes[stack].T.tolist()
    left, top, right, bottom = min(lefts), min(tops), max(rights), max(bottoms)
    width, height = right - left, bottom - top
    if height > _TALL * usual:
        return Cell(stack, left, top, right, bottom, is_character=True)
    # A small digit winds about, where a comma or a dash is one short run of the pen.
    winds = marks.areas[stack].sum() > _WINDING * marks.stroke * math.hypot(width, height)
    high_enough = height > max(_SMALL_DIGIT * marks.stroke, _SMALL_DIGIT_HEIGHT * width, _SMALLEST)
    return Cell(stack, left, top, right, bottom, is_character=bool(winds and len(stack) <= 2 and high_enough))
