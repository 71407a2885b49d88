"""Turning the rows of a pixel table into numbers.

Text takes the first of three ways that works: all cells are small whole numbers; the pixels are plain
numbers; or cell by cell, which either copes or names the line and the column. The first way is here
because pyarrow's CSV reader takes three times as long over MNIST.
"""

import io
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.errors import DataError
from tellapart.formats.tables.pixel_columns import Layout
from tellapart.formats.tables.text_rows import Block, Row, decode, is_number, split_rows, tidy_cells

_QUOTED = re.compile(r'^"([^"\n]*)"$', re.MULTILINE)


class Batch(NamedTuple):
    lines: Sequence[int]
    values: NDArray[Any]  # rows x pixels
    others: dict[int, list[str]]  # the cells of the other columns


def parse_block(block: Block, delimiter: str, layout: Layout, header: list[str], where: str) -> Batch:
    """`header` is the header's row, which comes again in files that were joined end to end."""
    if layout.run:
        mark, run = delimiter.encode(), layout.run
        batch = _all_digits(block, mark, layout, run) or _by_lines(block, mark, layout, run, where)
        if batch and in_range(batch.values):
            return batch if layout.order is None else batch._replace(values=batch.values[:, layout.order])
    rows = split_rows(decode(block.text, where), delimiter, where, block.line)
    return parse_rows([row for row in rows if row.cells != header], layout, where)


def parse_rows(rows: Sequence[Row], layout: Layout, where: str) -> Batch:
    width, values = len(layout.header), np.empty((len(rows), len(layout.pixels)), np.float32)
    for place, (line, cells) in enumerate(rows):
        if len(cells) < width or any(cells[width:]):
            raise DataError(
                f"{where}, line {line}: {len(cells):,} columns, where the others have {width:,}. "
                "Mend or delete that line."
            )
        try:
            values[place] = [float(cells[column].replace(",", ".")) for column in layout.pixels]
        except ValueError:
            values[place] = np.nan
        if not in_range(values[place]):
            raise bad_pixel(cells, layout, f"{where}, line {line}")
    others = {column: [cells[column] for _, cells in rows] for column in layout.others}
    return Batch([line for line, _ in rows], values, others)


def in_range(values: NDArray[Any]) -> bool:
    return bool(values.max() <= 255 and (values.dtype.kind == "u" or values.min() >= 0))


def bad_pixel(cells: Sequence[str], layout: Layout, place: str) -> DataError:
    def is_pixel(cell: str) -> bool:
        return is_number(cell) and 0 <= float(cell.replace(",", ".")) <= 255

    column = next(column for column in layout.pixels if not is_pixel(cells[column]))
    name = f" ({layout.header[column]})" if layout.header[column] else ""
    found = f'"{cells[column][:40]}" is not a pixel' if cells[column] else "a pixel is missing"
    return DataError(
        f"{place}, column {column + 1}{name}: {found}. Pixels run from 0 to 255, or from 0 to 1."
    )


def _all_digits(block: Block, delimiter: bytes, layout: Layout, run: slice) -> Batch | None:
    text = block.text.replace(b"\r\n", b"\n") if b"\r" in block.text[-2:] else block.text
    parsed = _whole_numbers(text, delimiter, len(layout.header))
    if parsed is None:
        return None
    values, ends = parsed
    others = {}
    for column in layout.others:  # as text, since 007 and 7 are different labels
        before = ends[:, column - 1] if column else np.append(-2, ends[:-1, -1])
        spans = zip((before + 2).tolist(), (ends[:, column] + 1).tolist(), strict=True)
        others[column] = [text[start:stop].decode() for start, stop in spans]
    return Batch(range(block.line, block.line + len(values)), values[:, run], others)


def _by_lines(block: Block, delimiter: bytes, layout: Layout, run: slice, where: str) -> Batch | None:
    """Take the other cells off the ends of each line, and parse the pixels together."""
    numbered = enumerate(io.BytesIO(block.text), block.line)
    filled = {number: line.rstrip(b"\r\n") for number, line in numbered if line.lstrip(b" \t\r\n,;|")}
    if not filled:
        return None
    lines, count, others = list(filled.values()), len(layout.pixels), {}
    for column in range(run.start):
        others[column], _, rest = zip(*[line.partition(delimiter) for line in lines], strict=True)
        lines = list(rest)
    for column in reversed(range(run.stop, lines[0].count(delimiter) + 1 + run.start)):
        rest, _, others[column] = zip(*[line.rpartition(delimiter) for line in lines], strict=True)
        lines = list(rest)
    texts = {column: decode(b"\n".join(cells), where) for column, cells in others.items()}
    texts = {column: _QUOTED.sub(r"\1", text) for column, text in texts.items()}
    spills = any(text.strip() for column, text in texts.items() if column >= len(layout.header))
    if spills or not texts.keys() >= set(layout.others) or any('"' in text for text in texts.values()):
        return None
    parsed = _whole_numbers(b"\n".join([*lines, b""]), delimiter, count)
    values = parsed[0] if parsed else _any_numbers(lines, delimiter, count)
    if values is None:
        return None
    return Batch(list(filled), values, {each: tidy_cells(texts[each].split("\n")) for each in layout.others})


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
    rows_end_lines = (codes[ends[width - 1 :: width] + 4] == ord("\n")).all()
    if not rows_end_lines or np.count_nonzero(codes == delimiter[0]) != len(ends) - rows:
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
