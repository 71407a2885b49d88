"""Turning lines of a pixel table into numbers.

There are three ways, each slower and more tolerant than the last. The first two give up at anything odd.
The third goes cell by cell, and either copes or names the line and the column.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.errors import DataError
from tellapart.formats.tables.pixel_layout import Layout
from tellapart.formats.tables.pixel_lines import NUMBER, Line, filled, split


class Block(NamedTuple):
    numbers: Sequence[int]  # of the lines
    values: NDArray[Any]  # rows x pixels, from 0 to 255
    others: dict[int, list[bytes]]  # the cells of other columns, among them all that the layout wants


def parse(block: Line, layout: Layout, where: str) -> Block | None:
    """None if the block holds no rows."""
    if layout.unbroken and (parsed := _all_digits(block, layout)):
        return parsed
    # A header comes again in files that were joined end to end.
    lines = {line.number: line.text for line in filled(block) if line.text != layout.header_line}
    if not lines:
        return None
    return (_by_lines(lines, layout) if layout.unbroken else None) or _carefully(lines, layout, where)


def _all_digits(block: Line, layout: Layout) -> Block | None:
    text = block.text.replace(b"\r\n", b"\n") if b"\r" in block.text[-2:] else block.text
    parsed = _whole_numbers(text, layout.delimiter.encode(), layout.width)
    if parsed is None:
        return None
    values, ends = parsed
    others = {}
    for column in layout.wanted:
        before = ends[:, column - 1] if column else np.append(-2, ends[:-1, -1])
        others[column] = [
            text[a + 2 : b + 1] for a, b in zip(before.tolist(), ends[:, column].tolist(), strict=True)
        ]
    pixels = values[:, layout.before : layout.before + len(layout.pixels)]
    return _checked(range(block.number, block.number + len(values)), pixels, others, layout)


def _by_lines(numbered: dict[int, bytes], layout: Layout) -> Block | None:
    """Take the other cells off the ends of each line, and parse the pixels together."""
    before, count, delimiter = layout.before, len(layout.pixels), layout.delimiter.encode()
    lines, others = list(numbered.values()), {}
    for column in range(before):
        cells, _, rest = zip(*[line.partition(delimiter) for line in lines], strict=True)
        lines, others[column] = list(rest), list(cells)
    for column in reversed(range(before + count, layout.width)):
        rest, _, cells = zip(*[line.rpartition(delimiter) for line in lines], strict=True)
        lines, others[column] = list(rest), list(cells)
    for column, found in others.items():
        others[column] = [cell[1:-1] if cell[:1] == b'"' == cell[1:][-1:] else cell for cell in found]
        if b'"' in b"".join(others[column]):
            return None
    parsed = _whole_numbers(b"\n".join([*lines, b""]), delimiter, count)
    values = parsed[0] if parsed else _any_numbers(lines, delimiter, count)
    return None if values is None else _checked(list(numbered), values, others, layout)


def _checked(
    numbers: Sequence[int], pixels: NDArray[Any], others: dict[int, list[bytes]], layout: Layout
) -> Block | None:
    if not (pixels.max() <= 255 and (pixels.dtype.kind == "u" or pixels.min() >= 0)):
        return None
    return Block(numbers, pixels if layout.order is None else pixels[:, layout.order], others)


def _whole_numbers(
    text: bytes, delimiter: bytes, width: int
) -> tuple[NDArray[np.uint16], NDArray[np.intp]] | None:
    """Lines of `width` numbers of up to three digits: their values, and where each has its last digit.

    The value of the number that would end at each byte is worked out for all bytes at once, and those
    where a number does end are kept. That is several times quicker than a parser that goes cell by cell.
    """
    if text[:200].strip(b"0123456789\n" + delimiter) or not text.endswith(b"\n"):
        return None
    codes = np.concatenate([np.zeros(3, np.uint8), np.frombuffer(text, np.uint8)])
    digits = codes - np.uint8(ord("0"))
    is_digit = digits < 10
    two = is_digit[1:] & is_digit[:-1]
    ends = np.flatnonzero(is_digit[3:-1] > is_digit[4:])
    rows, rest = divmod(len(ends), width)
    # One byte follows each number: a line feed after a row's last, and the delimiter after all the others.
    if rest or not rows or len(ends) != len(text) - np.count_nonzero(is_digit):
        return None
    if (codes[ends[width - 1 :: width] + 4] != ord("\n")).any() or np.count_nonzero(
        codes == delimiter[0]
    ) != len(ends) - rows:
        return None
    if (two[2:] & two[:-2]).any():  # four digits in a row
        return None
    digits *= is_digit.view(np.uint8)
    low = digits[3:] + digits[2:-1] * np.uint8(10)
    hundreds = digits[1:-2] * is_digit[2:-1].view(np.uint8)
    values = (hundreds * np.uint16(100) + low).take(ends, mode="wrap")  # "wrap" spares a check of each index
    return values.reshape(rows, width), ends.reshape(rows, width)


def _any_numbers(lines: list[bytes], delimiter: bytes, width: int) -> NDArray[np.float32] | None:
    import pyarrow as pa
    import pyarrow.compute as pc

    if any(line.count(delimiter) != width - 1 for line in lines):
        return None
    text = delimiter.join(lines)
    if delimiter != b" ":
        text = text.replace(delimiter + b" ", delimiter).lstrip()
    if delimiter != b",":
        text = text.replace(b",", b".")
    try:
        cells = pc.split_pattern(pa.array([text], pa.binary()), delimiter).flatten()
        numbers = cells.cast(pa.string()).cast(pa.float32())
    except pa.ArrowInvalid:
        return None
    return np.frombuffer(numbers.buffers()[1], np.float32, len(numbers)).reshape(len(lines), width)


def _carefully(lines: dict[int, bytes], layout: Layout, where: str) -> Block:
    values = np.empty((len(lines), len(layout.pixels)), np.float32)
    needed = max(layout.width - layout.spare, 1)
    others: dict[int, list[bytes]] = {each: [] for each in layout.wanted}
    for row, (number, line) in enumerate(lines.items()):
        cells = split(number, line, layout.delimiter, where)
        if len(cells) < needed or any(cells[layout.width :]):
            raise DataError(
                f"{where}, line {number}: {len(cells):,} columns, where the others have {needed:,}. "
                "Mend or delete that line."
            )
        cells += [""] * (layout.width - len(cells))
        try:
            values[row] = [float(cells[column].replace(",", ".")) for column in layout.pixels]
        except ValueError:
            values[row] = np.nan
        if not (values[row].min() >= 0 and values[row].max() <= 255):
            raise _bad_pixel(cells, layout, f"{where}, line {number}")
        for column, found in others.items():
            found.append(cells[column].encode("latin-1"))
    return Block(list(lines), values, others)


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
