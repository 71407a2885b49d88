"""Turning lines of a pixel table into numbers.

Plain lines take a quick way, which gives up at anything odd. The careful way then reads the same
lines cell by cell, and either copes or names the line and the column.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.errors import DataError
from tellapart.formats.cells import NUMBER, Line, split
from tellapart.formats.pixel_layout import Layout

_ROW_END = 999  # put after each row, so that a short row and a long one cannot make up for each other


class Block(NamedTuple):
    values: NDArray[Any]  # rows x pixels, from 0 to 255
    others: list[list[bytes]]  # for each row: the cells before the pixels, then those after


def parse(lines: list[Line], layout: Layout, where: str) -> Block:
    return _quickly(lines, layout) or _carefully(lines, layout, where)


def _quickly(lines: list[Line], layout: Layout) -> Block | None:
    before, count = layout.before, len(layout.pixels)
    after, delimiter = layout.width - before - count, layout.delimiter.encode()
    middles, others = [], []
    for line in lines:
        cells = line.text.split(delimiter, before)
        middle, *last = cells.pop().rsplit(delimiter, after)
        middles.append(middle)
        others.append(cells + last)
    if not layout.unbroken or any(
        len(cells) != before + after or b'"' in b"".join(cells) for cells in others
    ):
        return None
    end = b"%s%d%s" % (delimiter, _ROW_END, delimiter)
    text = end.join([*middles, b""])
    values: NDArray[Any] | None = _whole_numbers(text, delimiter)
    if values is None:
        values = _any_numbers(text, delimiter)
    if values is None or len(values) != len(lines) * (count + 1):
        return None
    table = values.reshape(len(lines), count + 1)
    pixels = table[:, :-1]
    if not ((table[:, -1] == _ROW_END).all() and pixels.min() >= 0 and pixels.max() <= 255):
        return None
    return Block(pixels if layout.order is None else pixels[:, layout.order], others)


def _whole_numbers(text: bytes, delimiter: bytes) -> NDArray[np.uint16] | None:
    """Numbers of up to three digits, each followed by the delimiter.

    The value of the number that would end at each byte is worked out for all bytes at once, and those
    where a number does end are kept. That is several times quicker than a parser that goes cell by cell.
    """
    codes = np.frombuffer(delimiter * 3 + text, np.uint8)
    digits = codes - np.uint8(ord("0"))
    is_digit = digits < 10
    gaps = len(codes) - np.count_nonzero(is_digit)
    two = is_digit[1:] & is_digit[:-1]
    ends = is_digit[2:-1] > is_digit[3:]
    if gaps != np.count_nonzero(codes == delimiter[0]) or gaps != np.count_nonzero(ends) + 3:
        return None
    if (two[2:] & two[:-2]).any():  # four digits in a row
        return None
    digits *= is_digit.view(np.uint8)
    low = digits[2:-1] + digits[1:-2] * np.uint8(10)
    hundreds = digits[:-3] * is_digit[1:-2].view(np.uint8)
    return (hundreds * np.uint16(100) + low).take(np.flatnonzero(ends))


def _any_numbers(text: bytes, delimiter: bytes) -> NDArray[np.float32] | None:
    import pyarrow as pa
    import pyarrow.compute as pc

    text = text[:-1].replace(delimiter + b" ", delimiter)
    if delimiter != b",":
        text = text.replace(b",", b".")
    try:
        cells = pc.split_pattern(pa.array([text], pa.binary()), delimiter).flatten()
        return np.frombuffer(cells.cast(pa.string()).cast(pa.float32()).buffers()[1], np.float32, len(cells))
    except pa.ArrowInvalid:
        return None


def _carefully(lines: list[Line], layout: Layout, where: str) -> Block:
    values = np.empty((len(lines), len(layout.pixels)), np.float32)
    needed = max(layout.width - layout.spare, 1)
    others = []
    for row, line in enumerate(lines):
        cells = split(line, layout.delimiter, where)
        if len(cells) < needed or any(cells[layout.width :]):
            raise DataError(
                f"{where}, line {line.number}: {len(cells):,} columns, where the others have {needed:,}. "
                "Mend or delete that line."
            )
        cells += [""] * (layout.width - len(cells))
        try:
            values[row] = [float(cells[column].replace(",", ".")) for column in layout.pixels]
        except ValueError:
            values[row] = np.nan
        if not (values[row].min() >= 0 and values[row].max() <= 255):
            raise _bad_pixel(cells, layout, f"{where}, line {line.number}")
        others.append([cells[column].encode("latin-1") for column in layout.others])
    return Block(values, others)


def _bad_pixel(cells: list[str], layout: Layout, place: str) -> DataError:
    def is_pixel(cell: str) -> bool:
        return NUMBER.fullmatch(cell) is not None and 0 <= float(cell.replace(",", ".")) <= 255

    column = next(column for column in layout.pixels if not is_pixel(cells[column]))
    name = f" ({layout.header[column]})" if layout.header else ""
    cell = cells[column][:40].encode("latin-1").decode(errors="replace")
    found = f'"{cell}" is not a pixel' if cell else "a pixel is missing"
    return DataError(
        f"{place}, column {column + 1}{name}: {found}. Pixels run from 0 to 255, or from 0 to 1."
    )
