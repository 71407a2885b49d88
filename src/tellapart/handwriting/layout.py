"""From the marks on a page to rows of characters."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.ink.finding import Marks

Boxes = NDArray[np.float64]  # N x 4: left, top, right, bottom, on the page once it is turned level
Chosen = NDArray[np.intp]  # positions among the page's marks

WIDE_GAP = 1.6  # in character heights: always a gap between numbers
_SMALLEST = 8  # pixels; a lower mark is not a character
_MOST_MARKS = 4000  # the heaviest are kept, which bounds the time that a picture of gravel takes
_TILTS = np.radians(np.arange(-24, 24.1, 0.5))
_SIZES = 3  # of writing on one page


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
    rows.sort(key=lambda row: float(np.median(boxes[row, 1] + boxes[row, 3])))
    return [_cells(marks, row, boxes) for row in rows], tilt


def usual_spacing(rows: list[list[Cell]]) -> float:
    """The gap that this writer leaves between the characters of a number, in character heights."""
    gaps = [
        (after.left - before.right) / max(before.height, after.height)
        for row in rows
        for before, after in pairwise(row)
        if before.is_character and after.is_character
    ]
    return max(0.0, float(np.percentile(gaps, 35))) if gaps else 0.0


def word_gap(spacing: float) -> float:
    """The gap, in character heights, beyond which a writer with this spacing has begun a new number."""
    return float(np.clip(2 * spacing + 0.35, 0.7, WIDE_GAP))


def without_bullets(cells: list[Cell]) -> list[Cell]:
    """Of the dots before the first character, only one that lies low and close is a decimal point."""
    start = next(place for place, cell in enumerate(cells) if cell.is_character)
    first = cells[start]

    def belongs(cell: Cell) -> bool:
        low, close = cell.top > first.top + first.height / 2, first.left - cell.right < 0.45 * first.height
        return cell.width > 1.8 * cell.height or (low and close)

    return [*filter(belongs, cells[:start]), *cells[start:]]


def usual_height(marks: Marks, chosen: Chosen, boxes: NDArray[Any]) -> float:
    """The height of the mark that holds the middle of the ink, so that specks do not count."""
    heights = boxes[chosen, 3] - boxes[chosen, 1]
    order = np.argsort(heights)
    weights = np.cumsum(np.sqrt(marks.areas[chosen[order]]))
    return float(heights[order[np.searchsorted(weights / weights[-1], 0.5)]])


def _writing(marks: Marks) -> Chosen:
    """All but specks, long rules, and the edges of the sheet."""
    page = np.array(marks.labels.shape[::-1])
    sizes = marks.boxes[:, 2:] - marks.boxes[:, :2]
    unwanted = (sizes > 0.6 * page).any(axis=1) & (sizes.max(axis=1) > 60 * marks.stroke)
    # A large drawing in a fine pen is as long, but then there is little smaller writing beside it.
    unwanted &= np.count_nonzero(~unwanted & (sizes[:, 1] > 4 * marks.stroke)) > 2 * np.count_nonzero(
        unwanted
    )
    # Ruling that cuts across a corner is too short to be removed with the rest.
    at_edge = ((marks.boxes[:, :2] == 0) | (marks.boxes[:, 2:] == page)).any(axis=1)
    for mark in np.flatnonzero(at_edge & marks.ruled):
        left, top, right, bottom = marks.boxes[mark]
        own = marks.labels[top:bottom, left:right] == marks.ids[mark]
        unwanted[mark] |= np.percentile(marks.darkness[top:bottom, left:right][own], 75) < 0.7 * marks.level
    kept = np.flatnonzero((marks.areas >= 0.5 * marks.stroke**2) & ~unwanted)
    return kept[np.argsort(-marks.areas[kept], kind="stable")[:_MOST_MARKS]]


def _tall(marks: Marks, chosen: Chosen, boxes: Boxes) -> NDArray[np.bool_]:
    """Which of the marks are of the usual height of characters, or more."""
    widths, heights = (boxes[chosen, 2:] - boxes[chosen, :2]).T
    possible = (heights >= max(_SMALLEST, 2.5 * marks.stroke)) & (widths < 12 * heights)
    if not possible.any():
        return possible
    return possible & (heights >= 0.55 * usual_height(marks, chosen[possible], boxes))


def _tilt(boxes: NDArray[np.int32]) -> float:
    """The angle at which most pairs of near characters line up."""
    boxes = boxes[:200]
    centres, heights = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 3] - boxes[:, 1]
    across, down = (centres[None] - centres[:, None]).transpose(2, 0, 1)
    low, high = np.minimum.outer(heights, heights), np.maximum.outer(heights, heights)
    pairs = (across > 0.5 * low) & (across < 9 * low) & (np.abs(down) < 0.5 * across) & (high < 1.6 * low)
    if np.count_nonzero(pairs) < 2:
        return 0.0
    misses = (down[pairs] - np.tan(_TILTS)[:, None] * across[pairs]) / low[pairs]
    # Near neighbours count most, since digits written in columns also line up along diagonals.
    scores = np.exp(-((misses / 0.25) ** 2)) @ np.sqrt(low[pairs] / across[pairs])
    return float(_TILTS[np.argmax(scores * np.cos(_TILTS) ** 3)])


def _turned(marks: Marks, chosen: Chosen, tilt: float) -> Boxes:
    boxes = marks.boxes.astype(float)
    if tilt:
        cos, sin = np.cos(tilt), np.sin(tilt)
        for mark in chosen:
            left, top, right, bottom = marks.boxes[mark]
            y, x = np.nonzero(marks.labels[top:bottom, left:right] == marks.ids[mark])
            across, down = (x + left) * cos + (y + top) * sin, (y + top) * cos - (x + left) * sin
            boxes[mark] = across.min(), down.min(), across.max() + 1, down.max() + 1
    return boxes


def _stack_level_strokes(chosen: Chosen, boxes: Boxes) -> None:
    """Give each level stroke, and the marks over and under it that fill a square, one shared box."""
    widths, heights = (boxes[chosen, 2:] - boxes[chosen, :2]).T
    level = chosen[widths > 2.5 * heights]
    for mark in level[np.argsort(boxes[level, 0] - boxes[level, 2])]:
        left, top, right, bottom = boxes[mark]
        width, across = right - left, (boxes[chosen, 0] + boxes[chosen, 2]) / 2
        if width < 2.5 * (bottom - top):
            continue  # a wider stroke has taken it
        others, stack = chosen[(across > left) & (across < right)], [mark]
        for other in others[np.argsort(np.abs(boxes[others, 1::2].mean(axis=1) - top))[:6]]:
            if max(bottom, boxes[other, 3]) - min(top, boxes[other, 1]) < 1.25 * width:
                stack.append(other)
                top, bottom = min(top, boxes[other, 1]), max(bottom, boxes[other, 3])
        missing = max(0.7 * width - (bottom - top), 0) / 2
        boxes[stack] = boxes[stack, 0].min(), top - missing, boxes[stack, 2].max(), bottom + missing


def _chain(tall: Chosen, boxes: Boxes) -> list[list[int]]:
    """From the left, each mark joins the row whose last few marks it lies most nearly beside."""
    rows: list[list[int]] = []
    bands = np.empty((len(tall), 2))  # each row's top and bottom at its right end
    for mark in tall[np.argsort(boxes[tall, 0])].tolist():
        top, bottom = boxes[mark, 1::2]
        tops, bottoms = bands[: len(rows)].T
        shared = np.minimum(bottoms, bottom) - np.maximum(tops, top)
        fits = shared > 0.35 * np.minimum(bottoms - tops, bottom - top)
        row = int(np.where(fits, shared, -1).argmax()) if fits.any() else len(rows)
        if row == len(rows):
            rows.append([])
        rows[row].append(mark)
        bands[row] = boxes[rows[row][-3:], 1::2].mean(axis=0)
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
        distances = (beside / 2.5 + beyond / 0.4) / heights
        (rows[owners[distances.argmin()]] if distances.min() < 1 else left_over).append(mark)
    return [np.array(row) for row in rows], np.array(left_over, np.intp)


def _cells(marks: Marks, row: Chosen, boxes: Boxes) -> list[Cell]:
    usual = usual_height(marks, row, boxes)
    stacks: list[list[int]] = []
    left = right = -np.inf
    for mark in row[np.argsort(boxes[row, 0])].tolist():
        start, end = boxes[mark, ::2]
        if min(right, end) - start > 0.4 * min(right - left, end - start) and stacks:
            stacks[-1].append(mark)
            right = max(right, end)
        else:
            stacks.append([mark])
            left, right = start, end
    cells = []
    for stack in stacks:
        (left, top), (right, bottom) = boxes[stack, :2].min(axis=0), boxes[stack, 2:].max(axis=0)
        width, height = right - left, bottom - top
        # A small digit winds about, where a comma or a dash is one short run of the pen.
        winds = marks.areas[stack].sum() > 1.2 * marks.stroke * np.hypot(width, height)
        small_digit = winds and len(stack) <= 2 and height > max(5 * marks.stroke, 0.7 * width, _SMALLEST)
        cells.append(
            Cell(np.array(stack), left, top, right, bottom, bool(height > 0.55 * usual or small_digit))
        )
    return cells
