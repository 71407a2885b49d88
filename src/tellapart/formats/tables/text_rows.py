"""Delimited text as rows of cells."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_COLUMNS, MAX_LINE_BYTES
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import StoredBytes
from tellapart.formats.tables.spreadsheet import from_cell
from tellapart.formats.text import encoding_of, not_text
from tellapart.imaging.signatures import IMAGE_SUFFIXES

IMAGE_SUFFIX = "(?i:" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")"
SAMPLE_ROWS = 200  # from the top of a table, to find its delimiter and its header
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_STEP = 2**18
_MOST_BREAKS = 20  # in the quoted cells of a row that lies at the end of a block


class Row(NamedTuple):
    line: int  # from 1
    cells: list[str]


class Block(NamedTuple):
    line: int  # the number of the first
    text: bytes  # whole rows, with their line ends


def is_image_name(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def utf8_text(node: Node, encoding: str | None) -> StoredBytes:
    """The file as UTF-8, with a line feed in each line's end."""
    store = StoredBytes.of(node)
    sample = store.read(0, _STEP)
    if b"\0" not in sample:  # so not UTF-16. A table's first accent may come far down
        starts = range(0, store.size, _STEP)
        start = next((start for start in starts if not store.read(start, _STEP).isascii()), store.size)
        with store.open(start) as file:
            sample = file.read(4 * _STEP) + file.readline(MAX_LINE_BYTES)
    encoding = encoding_of(sample, encoding, node.source)
    if codecs.lookup(encoding).name != "utf-8":
        try:
            store = StoredBytes.holding(text.encode() for text in codecs.iterdecode(store.chunks(), encoding))
        except UnicodeError as error:
            raise not_text(node.source, encoding) from error
    if re.search(rb"\r[^\r\n]", store.read(0, _STEP)):  # as Excel for Mac once saved them
        store = StoredBytes.holding(
            chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for chunk in store.chunks()
        )
    return store


def decode(text: bytes, where: str) -> str:
    try:
        return text.decode().replace("\ufeff", "").replace("\x1a", "")  # marks of a file's start and end
    except UnicodeError as error:
        raise not_text(where, "utf-8") from error


def blocks(store: StoredBytes, where: str, size: int, first_line: int = 1) -> Iterator[Block]:
    """About `size` bytes at a time."""
    line = first_line
    with store.open() as file:
        for _ in range(first_line - 1):
            file.readline(MAX_LINE_BYTES)
        while text := file.read(size):
            for _ in range(_MOST_BREAKS):
                text += (rest := file.readline(MAX_LINE_BYTES))
                if b'"' not in text or text.count(b'"') % 2 == 0 or len(rest) == MAX_LINE_BYTES:
                    break
            count = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
            if len(rest) == MAX_LINE_BYTES:
                raise DataError(f"{where}, line {line + count}: over the limit of {MAX_LINE_BYTES >> 20} MB.")
            yield Block(line, text)
            line += count


def find_delimiter(text: str, where: str) -> str:
    """The one that splits most lines, and sets any file name apart. A space if none does."""
    lines = [line for line in text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip(' \t\r,;|"')]
    naming_images = [line for line in lines if re.search(rf"{IMAGE_SUFFIX}\b", line)]
    lines = naming_images or [re.sub(r'"[^"]*"', "", line) for line in lines if not line.startswith("#")]

    def lines_split(delimiter: str) -> int:
        mark = re.escape(delimiter)
        ends_name = re.compile(rf'{IMAGE_SUFFIX}"?\s*({mark}|$)|^"[^"]*"{mark}' if naming_images else "")
        return sum(delimiter in line and ends_name.search(line) is not None for line in lines)

    # Decimal commas are as many as the semicolons between them, so commas come last.
    counts = {delimiter: lines_split(delimiter) for delimiter in "\t;|,"}
    delimiter = next(each for each, count in counts.items() if count >= 0.7 * max(counts.values()))
    if 2 * counts[delimiter] < len(lines):
        delimiter = " "
    if any(line.count(delimiter) >= MAX_COLUMNS for line in lines):
        raise DataError(f"{where} has more columns than the limit of {MAX_COLUMNS:,}.")
    return delimiter


def split_rows(text: str, delimiter: str, where: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that hold something."""
    if delimiter == " ":
        text = text.replace("\t", " ")
    lines = [line + "\n" for line in text.split("\n")]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            end = reader.line_num
            if end > start + 1 and "".join(lines[start:end]).count('"') % 2:
                raise csv.Error("a quote is never closed")
            if any(cells := tidy_cells(cells)):
                yield Row(first_line + start, cells)
            start = end
    except csv.Error as error:
        raise DataError(
            f"{where}, line {first_line + start}: cannot be split into cells ({error})."
        ) from error


def tidy_cells(cells: Iterable[str]) -> list[str]:
    return [from_cell(cell.strip()) if "'" in cell else cell.strip() for cell in cells]
