"""Where a pixel table starts, and which of its columns hold the label and the pixels."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.shapes import square_shape
from tellapart.formats.storage.stores import Store
from tellapart.formats.tables import columns
from tellapart.formats.tables.label_guessing import counts_rows, guess_label
from tellapart.formats.tables.pixel_lines import Line, count_numbers, delimiter_of, first_lines, lines, split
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
    header_line: bytes | None
    width: int
    spare: int  # empty columns at the end, which a line may leave out
    pixels: list[int]  # columns, in the order of the pixels
    label: int | None
    others: list[int]  # columns that may give parts or groups
    grouping: list[int]  # columns that give groups
    shape: tuple[int, ...] | None  # if the user or the header gives one
    guessed: bool  # nothing named the label column

    @cached_property
    def wanted(self) -> set[int]:
        """The columns whose cells are kept as text."""
        return {*self.others, *([] if self.label is None else [self.label])}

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
    rows = [split(line.number, line.text, delimiter, where) for line in head]
    start = next((place for place, cells in enumerate(rows) if _is_data(cells, rows[:place])), None)
    if start is None:
        raise DataError(f"{where} has no rows of pixels below its header.")
    data = rows[start:] + [
        split(head[-1].number, text, delimiter, where) for text in _spread(store, head[-1])
    ]
    lengths = Counter(map(len, data))
    width = max(lengths, key=lambda length: (lengths[length], length))
    data = [cells for cells in data if len(cells) == width]
    header = _header(rows[start - 1] if start else [], data, where, options)
    width = max(width, len(header))
    data = [cells + [""] * (width - len(cells)) for cells in data]
    used = [place for place in range(width) if (header and header[place]) or any(row[place] for row in data)]
    roles = _roles(header, data, used, where, options)
    return Layout(
        delimiter,
        head[start],
        header,
        head[start - 1].text if header else None,
        width,
        width - 1 - used[-1],
        *roles,
    )


def _roles(
    header: Cells, data: list[Cells], used: list[int], where: str, options: ReadOptions
) -> tuple[list[int], int | None, list[int], list[int], tuple[int, ...] | None, bool]:
    """The last six fields of a `Layout`."""
    grouping = columns.group_columns(options, header, used[-1] + 1, where)
    width, used = used[-1] + 1, [column for column in used if column not in grouping]
    named = [column for column in used if header and not _is_pixel_name(header[column])]
    pixels = sorted(set(used) - set(named))
    shape = options.dimensions() or _shape_in(header[pixels[-1]] if header and pixels else "", len(pixels))
    label, guessed = _named_label(header, named, width, where, options), False
    if label is None and options.label_column is None:
        label, pixels = guess_label(data, pixels, lambda count: _fits(count, shape), where)
        if label is None:  # pandas writes labels that were its index under no name
            label = next((each for each in named if not header[each] and _repeats_words(data, each)), None)
        guessed = label is not None
    pixels = [column for column in pixels if column != label]
    if not _fits(len(pixels), shape) and _fits(len(pixels) - 1, shape) and counts_rows(data, pixels[0]):
        pixels = pixels[1:]
    if not pixels:
        raise DataError(f"{where} has no pixel columns. Their names should hold numbers, as pixel0 does.")
    others = [column for column in named if column != label and not columns.is_index(header[column])]
    return _in_order(pixels, header), label, others + grouping, grouping, shape, guessed


def _repeats_words(data: list[Cells], column: int) -> bool:
    """An index of numbers may repeat too, once frames have been joined."""
    cells = [row[column] for row in data]
    return len(set(cells)) < len(cells) and not count_numbers(cells)


def _is_data(cells: Cells, above: Sequence[Cells]) -> bool:
    """Whatever follows a header is data, so that a bad first row is refused and not taken for a title."""
    filled, names = [cell for cell in cells if cell], [cell for row in above[-1:] for cell in row if cell]
    if names and (OWN_PIXEL.fullmatch(names[-1]) or sum(map(_is_pixel_name, names)) > max(3, len(cells) / 2)):
        return True
    return 2 * count_numbers(filled) > len(filled) > 1 and not _is_numbered_header(filled)


def _is_numbered_header(cells: Cells) -> bool:
    """pandas names columns 0, 1, 2 and so on unless it is told otherwise."""
    words = [cell for cell in cells if not cell.isdecimal()]
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 9]
    if numbers[:2] == [0, 0] or numbers[-1:] == [0]:  # a column of labels, joined on, is named 0 as well
        numbers = numbers[1:] if numbers[:2] == [0, 0] else numbers[:-1]
    counting = len(numbers) > 8 and numbers[0] <= 1 and all(np.diff(numbers) == 1)
    known = columns.label_column(words) is not None or all(map(columns.is_index, words))
    return counting and (known or numbers[-1] > 255)


def _spread(store: Store, after: Line) -> list[bytes]:
    count = min(_PLACES, 2**19 // len(after.text))
    found = {}
    for start in np.linspace(after.start, max(after.start, store.size - 2 * len(after.text)), count):
        following = store.read(int(start), 4 * len(after.text) + 64).split(b"\n")
        if len(following) > 2 and following[1].strip(b' \t\r,;|"'):
            found[int(start) + len(following[0])] = following[1].rstrip(b"\r")
    return list(found.values())


def _header(cells: Cells, data: list[Cells], where: str, options: ReadOptions) -> Cells:
    """The row above the data, if it is more than a title."""
    width = len(data[0])
    if 2 * sum(map(bool, cells)) <= width:
        return []
    names = decode_names([cell.encode("latin-1") for cell in cells], options.encoding, where)
    names[0] = names[0].lstrip("# ")  # numpy.savetxt marks its header so
    if not any(cell for row in data for cell in row[len(names) :]):
        return names + [""] * (width - len(names))
    if len(names) == width - 1 and counts_rows(data, 0):  # R gives its row numbers no name
        return ["", *names]
    raise DataError(f"{where}: the header has {len(names):,} names, but the rows have {width:,} columns.")


def _is_pixel_name(name: str) -> bool:
    return any(map(str.isdigit, name)) and not name.lower().startswith(
        ("unnamed", "__index", "label", "class", "split", "is_")
    )


def _fits(count: int, shape: tuple[int, ...] | None) -> bool:
    return count == math.prod(shape) if shape else count > 0 and square_shape(count) is not None


def _shape_in(last: str, count: int) -> tuple[int, ...] | None:
    match = OWN_PIXEL.fullmatch(last) or _GRID_PIXEL.fullmatch(last)
    shape = (int(match[1]), int(match[2]), 3 if match[3] else 1) if match else None
    return shape if shape and math.prod(shape) == count else None


def _named_label(header: Cells, named: list[int], width: int, where: str, options: ReadOptions) -> int | None:
    if options.label_column is not None:
        return columns.chosen_column(options, header, width, where)
    names = [header[column] for column in named]
    known = columns.label_column(names)
    if known is not None:
        return named[known]
    rest = [column for column in named if columns.may_hold_labels(header[column])]
    if len(rest) > 1:
        raise columns.undecided(where, [header[column] for column in rest])
    return rest[0] if rest else None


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
