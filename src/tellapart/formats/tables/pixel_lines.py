"""Lines of a table as cells. They are read as Latin-1, which keeps every byte for decoding later."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_COLUMNS, MAX_LINE_BYTES
from tellapart.formats.storage.stores import Store

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_BLANK = b' \t,;|"'
_BOM = b"\xef\xbb\xbf"


class Line(NamedTuple):
    number: int  # from 1
    start: int  # in bytes
    text: bytes


def blocks(store: Store, where: str, size: int, start: int = 0, number: int = 1) -> Iterator[Line]:
    """About `size` bytes of whole lines at a time, with their ends."""
    while start < store.size:
        text = store.read(start, size)
        if len(text) == size:
            text = text[: text.rfind(b"\n") + 1]
        if text:
            yield Line(number, start, text)
            number += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
            start += len(text)
        elif size < MAX_LINE_BYTES:
            size *= 2
        else:
            raise DataError(f"{where}, line {number}: longer than the limit of {MAX_LINE_BYTES >> 20} MB.")


def filled(block: Line) -> Iterator[Line]:
    """The lines of a block that hold something, without their ends."""
    start = block.start
    for number, text in enumerate(io.BytesIO(block.text), block.number):
        content = text.rstrip(b"\r\n\x1a").removeprefix(_BOM)
        if content.lstrip(_BLANK):
            yield Line(number, start, content)
        start += len(text)


def lines(store: Store, where: str) -> Iterator[Line]:
    return (line for block in blocks(store, where, 2**16) for line in filled(block))


def first_lines(found: Iterator[Line], count: int) -> list[Line]:
    """Up to `count` lines, or fewer if they are very long."""
    taken: list[Line] = []
    size = long = 0
    for line in found:
        taken.append(line)
        size, long = size + len(line.text), long + (len(line.text) > 2**16)
        if len(taken) == count or (size > 2**19 and long != 1):
            break
    return taken


def delimiter_of(sample: Sequence[Line], where: str) -> str:
    """Decimal commas are as many as the semicolons between them, so those and tabs come first."""
    text = re.sub(rb'"[^"]*"', b"", b"\n".join(line.text for line in sample))
    counts = {delimiter: text.count(delimiter.encode()) for delimiter in "\t;|,"}
    counts[" "] = len(re.findall(rb"\d +[-\d]", text[: 2**20]))
    delimiter = next(each for each, count in counts.items() if 3 * count >= max(counts.values()))
    for line in sample:
        if line.text.count(delimiter.encode()) >= MAX_COLUMNS:
            raise DataError(f"{where}, line {line.number}: more columns than the limit of {MAX_COLUMNS:,}.")
    return delimiter


def split(number: int, line: bytes, delimiter: str, where: str) -> list[str]:
    text = line.decode("latin-1")
    if delimiter == " ":
        text = text.replace("\t", " ").strip(" ")
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise DataError(f"{where}, line {number}: cannot be split into cells ({error}).") from error
    return [cell.strip(" \t") for cell in cells]


def count_numbers(cells: Sequence[str]) -> int:
    return sum(NUMBER.fullmatch(cell) is not None for cell in cells)
