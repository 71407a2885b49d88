"""Where a pixel table starts, and which of its columns hold the label and the pixels."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tellapart.core.errors import DataError
from tellapart.formats import columns
from tellapart.formats.cells import NUMBER, Line, count_numbers, delimiter_of, first_lines, lines, split
from tellapart.formats.options import ReadOptions
from tellapart.formats.shapes import square_shape
from tellapart.formats.storage import Store
from tellapart.formats.text import decode_names

OWN_PIXEL = re.compile(r"r(\d+)c(\d+)(_[rgb])?")  # how `convert` names a pixel column, from r1c1
_GRID_PIXEL = re.compile(r"(\d+)x(\d+)()")
_HEAD_LINES = 60
_PLACES = 48  # further lines from all over the file, since one that is sorted by class starts with one label

Cells = list[str]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    first: Line  # of the data
    header: Cells  # empty if there is none
    width: int
    pixels: list[int]  # columns, in the order of the pixels
    label: int | None
    part: int | None
    shape: tuple[int, ...] | None  # if the user or the header gives one
    guessed: bool  # nothing named the label column
    spare: int  # empty columns at the end, which a line may leave out
    header_line: bytes | None

    @cached_property
    def others(self) -> list[int]:
        return sorted(set(range(self.width)) - set(self.pixels))

    @cached_property
    def before(self) -> int:
        return min(self.pixels)

    @cached_property
    def unbroken(self) -> bool:
        return max(self.pixels) - self.before + 1 == len(self.pixels)

    @cached_property
    def order(self) -> list[int] | None:
        """How to rearrange an unbroken run of pixel columns, if they are out of order."""
        return (
            None if self.pixels == sorted(self.pixels) else [column - self.before for column in self.pixels]
        )


def find_layout(store: Store, where: str, options: ReadOptions) -> Layout:
    head = first_lines(lines(store, where), _HEAD_LINES)
    delimiter = delimiter_of(head, where)
    rows = [split(line, delimiter, where) for line in head]
    start = next((place for place, cells in enumerate(rows) if _is_data(cells, rows[:place])), None)
    if start is None:
        raise DataError(f"{where} has no rows of pixels below its header.")
    data = rows[start:] + [split(line, delimiter, where) for line in _spread(store, head[-1], where)]
    lengths = Counter(map(len, data))
    width = max(lengths, key=lambda length: (lengths[length], length))
    header = _header(rows[:start], width, where, options)
    width = max(width, len(header))
    data = [cells + [""] * (width - len(cells)) for cells in data if 2 * len(cells) > width]
    used = [
        column for column in range(width) if (header and header[column]) or any(row[column] for row in data)
    ]
    named = [column for column in used if header and not _is_pixel_name(header[column])]
    pixels = sorted(set(used) - set(named))
    shape = options.dimensions() or _shape_in(header[pixels[-1]] if header and pixels else "", len(pixels))
    label, guessed = _named_label(header, named, used, where, options), False
    if label is None and options.label_column is None:
        label, pixels = _guess_label(data, pixels, lambda count: _fits(count, shape), where)
        guessed = label is not None
    pixels = [column for column in pixels if column != label]
    if not _fits(len(pixels), shape) and _fits(len(pixels) - 1, shape) and _counts_rows(data, pixels[0]):
        pixels = pixels[1:]
    if not pixels:
        raise DataError(f"{where} has no pixel columns. Their names should hold numbers, as pixel0 does.")
    part = columns.part_column([header[column] for column in named])
    part = None if part is None else named[part]
    return Layout(
        delimiter=delimiter,
        first=head[start],
        header=header,
        width=width,
        pixels=_in_order(pixels, header),
        label=label,
        part=part,
        shape=shape,
        guessed=guessed,
        spare=width - 1 - used[-1],
        header_line=head[start - 1].text if header else None,
    )


def _is_data(cells: Cells, above: Sequence[Cells]) -> bool:
    filled = [cell for cell in cells if cell]
    if above and OWN_PIXEL.fullmatch(above[-1][-1]):
        return True
    headed = bool(above) and len(above[-1]) == len(cells) and all(above[-1][1:])
    return 2 * count_numbers(filled) > len(filled) > 2 and (headed or not _is_numbered_header(filled))


def _is_numbered_header(cells: Cells) -> bool:
    """pandas names columns 0, 1, 2 and so on unless it is told otherwise."""
    words = [cell for cell in cells if not cell.isdecimal()]
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 9]
    if numbers[:2] == [0, 0] or numbers[-1:] == [0]:  # a column of labels, joined on, is named 0 as well
        numbers = numbers[1:] if numbers[:2] == [0, 0] else numbers[:-1]
    counting = len(numbers) > 8 and numbers[0] <= 1 and all(np.diff(numbers) == 1)
    known = columns.label_column(words) is not None or all(map(columns.is_index, words))
    return counting and (known or numbers[-1] > 255)


def _spread(store: Store, after: Line, where: str) -> list[Line]:
    count = min(_PLACES, 2**19 // len(after.text))
    found = {}
    for start in np.linspace(after.start, max(after.start, store.size - 2 * len(after.text)), count):
        following = store.read(int(start), 4 * len(after.text) + 64).split(b"\n")
        if len(following) > 2 and following[1].strip(b' \t\r,;|"'):
            found[int(start) + len(following[0])] = Line(after.number, 0, following[1].rstrip(b"\r"))
    return list(found.values())


def _header(above: Sequence[Cells], width: int, where: str, options: ReadOptions) -> Cells:
    """The fullest row above the data, if it is more than a title."""
    cells = max(above, key=lambda row: sum(map(bool, row)), default=[])
    if 2 * sum(map(bool, cells)) <= width:
        return []
    names = decode_names([cell.encode("latin-1") for cell in cells], options.encoding, where)
    names[0] = names[0].lstrip("# ")  # numpy.savetxt marks its header so
    return names + [""] * (width - len(names))


def _is_pixel_name(name: str) -> bool:
    return any(map(str.isdigit, name)) and not name.lower().startswith(("unnamed", "label", "class"))


def _fits(count: int, shape: tuple[int, ...] | None) -> bool:
    return count == math.prod(shape) if shape else count > 0 and square_shape(count) is not None


def _shape_in(last: str, count: int) -> tuple[int, ...] | None:
    match = OWN_PIXEL.fullmatch(last) or _GRID_PIXEL.fullmatch(last)
    shape = (int(match[1]), int(match[2]), 3 if match[3] else 1) if match else None
    return shape if shape and math.prod(shape) == count else None


def _named_label(
    header: Cells, named: list[int], used: list[int], where: str, options: ReadOptions
) -> int | None:
    if options.label_column is not None:
        return columns.chosen_column(options, header, used[-1] + 1, where)
    names = [header[column] for column in named]
    known = columns.label_column(names)
    if known is not None:
        return named[known]
    rest = [
        column
        for column, name in zip(named, names, strict=True)
        if not columns.is_index(name) and columns.part_column([name]) is None
        if columns.file_column([name]) is None or name.lower() == "name"
    ]
    if len(rest) > 1:
        raise columns.undecided(where, [header[column] for column in rest])
    return rest[0] if rest else None


def _guess_label(
    data: list[Cells], free: list[int], fits: Callable[[int], bool], where: str
) -> tuple[int | None, list[int]]:
    """The label's column among those that have no telling name, and the columns that may be pixels."""
    if not fits(len(free) - 1) and fits(len(free) - 2) and _counts_rows(data, free[0]):
        free = free[1:]
    if len(free) < 4 or fits(len(free)):
        return None, free
    first, last = _likeness(data, free[0], free[1]), _likeness(data, free[-1], free[-2])
    if not fits(len(free) - 1) or first == last == 0:
        return free[0], free
    if max(first, last) < 2 * min(first, last) or first == last:
        raise columns.undecided(where, [f"{free[0] + 1} (first)", f"{free[-1] + 1} (last)"])
    return (free[0] if first > last else free[-1]), free


def _likeness(data: list[Cells], column: int, neighbour: int) -> float:
    """How like labels the column at one end is. Pixels resemble their neighbours; labels do not."""
    pairs = [
        (row[column], row[neighbour]) for row in data if row[column] and NUMBER.fullmatch(row[neighbour])
    ]
    if 2 * sum(NUMBER.fullmatch(own) is None for own, _ in pairs) > len(pairs):
        return math.inf
    numbers = [
        [float(cell.replace(",", ".")) for cell in pair] for pair in pairs if NUMBER.fullmatch(pair[0])
    ]
    own, beside = np.array(numbers).reshape(-1, 2).T
    if not len(own) or (own % 1).any() or (own == beside).all():
        return 0
    if (own > 255).mean() > 0.1:
        return math.inf
    # Of the ways to differ from a neighbour, the surest is to be small and to change from row to row.
    apart = float((own != beside).mean() * abs(own.mean() - beside.mean()) / (own.std() + 1))
    return (apart + 0.1) * (1 if own.std() else 0.1) / (1 + own.max() / 10) * float((own != 0).mean() + 0.1)


def _counts_rows(data: list[Cells], column: int) -> bool:
    cells = [row[column] for row in data]
    return len(set(cells)) == len(cells) and all(map(str.isdecimal, cells))


def _in_order(pixels: list[int], header: Cells) -> list[int]:
    """Undo a sorting by name, which puts pixel10 before pixel2."""
    matches = (
        [re.fullmatch(r"(\D*)(\d+)|r?(\d+)[xc](\d+)", header[column]) for column in pixels] if header else []
    )
    keys = [[int(number) for number in match.groups()[1:] if number] for match in matches if match]
    alike = len({match[1] for match in matches if match}) == 1 and len(keys) == len(pixels)
    if not alike or len({tuple(key) for key in keys}) < len(keys):
        return pixels
    return [column for _, column in sorted(zip(keys, pixels, strict=True))]
