"""Where a pixel table starts, and which of its columns hold the pixels."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tellapart.core.errors import DataError
from tellapart.formats.options import COLUMN_OPTIONS, ReadOptions
from tellapart.formats.records.shapes import square_shape
from tellapart.formats.tables import columns
from tellapart.formats.tables.annotations import numbers_rows
from tellapart.formats.tables.text_rows import Row, is_image_name, is_number

OWN_PIXEL = re.compile(r"r(\d+)c(\d+)(_[rgb])?")  # how `convert` names a pixel column, from r1c1
_GRID_PIXEL = re.compile(r"(\d+)x(\d+)()")
_FEWEST_PIXELS = 15  # with fewer numbers in a row, a table is a list, unless an option says otherwise
_FEWEST_BESIDE_NAMES = 250  # a list may mark its classes in columns of 0 and 1
_MOST_MARKS = 1000  # columns of 0 and 1 that have no names

Sample = Sequence[Sequence[str]]  # rows of cells, all of one length


@dataclass(frozen=True)
class Layout:
    header: Sequence[str]  # "" where a column has no name
    pixels: list[int]  # columns, in the order of the pixels
    others: list[int]  # the columns whose cells are kept as text
    labels: list[int]  # those of them that were taken for the labels by their place; several if one-hot
    shape: tuple[int, ...] | None  # if the user or the header gives one

    @cached_property
    def run(self) -> slice | None:
        """The pixel columns, if they stand side by side."""
        start, stop = min(self.pixels), max(self.pixels) + 1
        return slice(start, stop) if stop - start == len(self.pixels) else None

    @cached_property
    def order(self) -> list[int] | None:
        """How to rearrange the run of pixel columns, if they are out of order."""
        start = min(self.pixels)
        return None if self.pixels == sorted(self.pixels) else [column - start for column in self.pixels]


def holds_pixels(rows: Sample, options: ReadOptions) -> bool:
    """Whether the first rows of a table are those of a pixel table, and not of a list."""
    rows = [cells[: 4 * _FEWEST_BESIDE_NAMES] for cells in rows[:10]]
    if any(OWN_PIXEL.fullmatch(cell) for cells in rows for cell in cells[:5]):
        return True
    numbers = max((sum(map(is_number, cells)) for cells in rows), default=0)
    if any(is_image_name(cell) for cells in rows for cell in cells):
        return numbers >= _FEWEST_BESIDE_NAMES
    names_classes = any(columns.file_columns(cells[:2]) and not _is_pixel_header(cells) for cells in rows[:1])
    if options.images is not None or names_classes:
        return numbers >= _FEWEST_BESIDE_NAMES
    return numbers >= (2 if options.shape else _FEWEST_PIXELS) or any(map(_is_pixel_header, rows[:1]))


def layout_of_rows(
    rows: Sequence[Row], others: Sample, where: str, options: ReadOptions
) -> tuple[Layout, int, list[str]]:
    """From a table's first rows and any others: its layout, its first row of data, and the row above that."""
    start = _find_start(rows, where)
    above = rows[start - 1].cells if start else []
    header, sample = _find_header(above, [*(row.cells for row in rows[start:]), *others], where)
    return find_layout(header, sample, where, options), start, above


def _find_start(rows: Sequence[Row], where: str) -> int:
    """The first row of data. Whatever follows a header is data, so a bad row is not taken for a title."""
    for place, (_, cells) in enumerate(rows):
        filled = [cell for cell in cells if cell]
        mostly_numbers = 2 * sum(map(is_number, filled)) > len(filled) > 1
        follows_header = place and _is_pixel_header(rows[place - 1].cells)
        if follows_header or (mostly_numbers and not _counts_columns(filled)):
            return place
    raise DataError(f"{where} has no rows of pixels below its header.")


def _find_header(above: list[str], data: Sample, where: str) -> tuple[list[str], Sample]:
    """A name for each column, from the row above the data; and the rows that have the usual length."""
    lengths = Counter(map(len, data))
    width = max(lengths, key=lambda length: (lengths[length], length))
    data = [cells for cells in data if len(cells) == width]
    is_title = 2 * sum(map(bool, above)) <= width
    names = [] if is_title else [above[0].lstrip("# "), *above[1:]]
    if names and any(cell for cells in data for cell in cells[len(names) :]):
        if len(names) != width - 1 or not numbers_rows([cells[0] for cells in data]):
            raise DataError(
                f"{where}: the header has {len(names):,} names, but the rows have {width:,} columns."
            )
        names.insert(0, "")  # R gives its row numbers no name
    width = max(width, len(names))
    return names + [""] * (width - len(names)), [[*cells, *[""] * (width - len(cells))] for cells in data]


def find_layout(header: Sequence[str], sample: Sample, where: str, options: ReadOptions) -> Layout:
    used = [column for column, name in enumerate(header) if name or any(cells[column] for cells in sample)]
    header = header[: used[-1] + 1]
    chosen = {columns.chosen_column(options, header, where, option) for option in COLUMN_OPTIONS}
    named = any(header)
    pixels = [each for each in used if each not in chosen and (not named or _is_pixel_name(header[each]))]
    if not pixels:
        raise DataError(f"{where} has no pixel columns. Their names should hold numbers, as pixel0 does.")
    shape = options.dimensions() or _shape_in(header[pixels[-1]], len(pixels))
    names_labels = any(columns.may_hold_labels(header[each]) for each in set(used) - set(pixels) - chosen)
    labels: list[int] = []
    if not _fits(len(pixels), shape):
        guess = options.label_column is None and not names_labels
        has_index = numbers_rows([cells[pixels[0]] for cells in sample])
        if has_index and _fits(len(pixels) - (2 if guess else 1), shape):
            used.remove(pixels.pop(0))
        if guess and len(pixels) > 1:
            labels = _one_hot_end(sample, pixels, shape) or [_label_end(sample, pixels, where)]
            pixels = [column for column in pixels if column not in labels]
    return Layout(header, _in_order(pixels, header), sorted(set(used) - set(pixels)), labels, shape)


def _is_pixel_name(name: str) -> bool:
    other = name.lower().startswith(("unnamed", "__index", "label", "class", "target", "split", "is_"))
    return any(map(str.isdigit, name)) and not other


def _is_pixel_header(cells: Sequence[str]) -> bool:
    """Whether most cells are one word and a number, as in pixel0 and pixel1."""
    kinds = Counter(
        re.sub(r"\d+", "", cell) for cell in cells if _is_pixel_name(cell) and not is_number(cell)
    )
    return any(map(OWN_PIXEL.fullmatch, cells[:5])) or max(kinds.values(), default=0) > max(3, len(cells) / 4)


def _counts_columns(cells: Sequence[str]) -> bool:
    """pandas names columns 0, 1, 2 and so on unless it is told otherwise."""
    words = [cell for cell in cells if not cell.isdecimal()]
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 9]
    if numbers[:2] == [0, 0] or numbers[-1:] == [0]:  # a column of labels, joined on, is named 0 as well
        numbers = numbers[1:] if numbers[:2] == [0, 0] else numbers[:-1]
    counting = len(numbers) > 8 and numbers[0] <= 1 and all(np.diff(numbers) == 1)
    known = columns.label_column(words) is not None or all(map(columns.is_index, words))
    return counting and (known or numbers[-1] > 255)


def _fits(count: int, shape: tuple[int, ...] | None) -> bool:
    return count == math.prod(shape) if shape else count > 0 and square_shape(count) is not None


def _shape_in(last: str, count: int) -> tuple[int, ...] | None:
    match = OWN_PIXEL.fullmatch(last) or _GRID_PIXEL.fullmatch(last)
    shape = (int(match[1]), int(match[2]), 3 if match[3] else 1) if match else None
    return shape if shape and math.prod(shape) == count else None


def _numbers(sample: Sample, chosen: Sequence[int]) -> np.ndarray:
    """Rows x chosen columns, with NaN for text."""
    cells = [[row[column] for column in chosen] for row in sample]
    return np.array(
        [[float(cell.replace(",", ".")) if is_number(cell) else np.nan for cell in row] for row in cells]
    )


def _one_hot_end(sample: Sample, free: list[int], shape: tuple[int, ...] | None) -> list[int]:
    """The columns at either end that have a single 1 in each row, and leave a whole image."""
    if _fits(len(free) - 1, shape):
        return []
    for count in range(2, min(_MOST_MARKS, len(free))):
        for end in (free[-count:], free[:count]) if _fits(len(free) - count, shape) else ():
            marks = _numbers(sample, end)
            if np.isin(marks, (0, 1)).all() and (marks.sum(axis=1) == 1).all():
                return end
    return []


def _label_end(sample: Sample, free: list[int], where: str) -> int:
    """The first or the last column: the one whose values look less like those of the pixel beside it."""

    def signs(column: int, neighbour: int) -> tuple[bool, ...]:
        own, beside = _numbers(sample, [column, neighbour]).T
        no_pixels = ((own >= 0) & (own <= 255)).mean() < 0.8
        if no_pixels:
            return (True,)
        own, beside = own[~np.isnan(own)], beside[~np.isnan(own)]
        differs = (own != beside) & (own % 1 == 0)
        class_numbers = differs.any() and (own % 1 == 0).all() and 0 < own.max() < 2 * len(set(own)) + 10
        often_differs = differs.mean() > 0.3
        far_apart = often_differs and np.abs(own - beside).mean() > own.std() / 2
        return False, bool(class_numbers), bool(often_differs), bool(far_apart)

    first, last = signs(free[0], free[1]), signs(free[-1], free[-2])
    if first == last and any(first):
        raise columns.undecided(where, ["first", "last"])
    return free[-1] if last > first else free[0]


def _in_order(pixels: list[int], header: Sequence[str]) -> list[int]:
    """Undo a sorting by name, which puts pixel10 before pixel2."""
    matches = [re.fullmatch(r"(\D*)(\d+)|r?(\d+)[xc](\d+)", header[column]) for column in pixels]
    keys = [tuple(int(number) for number in match.groups()[1:] if number) for match in matches if match]
    if len({match[1] for match in matches if match}) != 1 or len(set(keys)) < len(pixels):
        return pixels
    if math.prod(max(numbers) - min(numbers) + 1 for numbers in zip(*keys, strict=False)) != len(pixels):
        return pixels  # a mistyped name must not move its column
    return [column for _, column in sorted(zip(keys, pixels, strict=True))]
