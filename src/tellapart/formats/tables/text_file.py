"""A text file: JSON, CVAT's XML, a table of pixels or a list of images."""

import re
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from tellapart.core.dataset import Dataset
from tellapart.core.threads import in_threads
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.label_files import file_beside, read_with_labels_beside
from tellapart.formats.registry import head_of, is_cvat
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import StoredBytes
from tellapart.formats.tables import pixel_columns
from tellapart.formats.tables.label_list import read_list
from tellapart.formats.tables.list_text import text_table
from tellapart.formats.tables.pixel_parsing import parse_block
from tellapart.formats.tables.pixel_table import read_pixels
from tellapart.formats.tables.table import Table
from tellapart.formats.tables.text_rows import Row, blocks, decode, find_delimiter, split_rows, utf8_text

if TYPE_CHECKING:
    from tellapart.formats.tables.typed_columns import TypedColumns

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[\[{"\]])')
# All of an image's pixels in one cell, with spaces between them, as in FER-2013.
_PACKED = re.compile(rb'(?<![^,;\t\n])"?\[? *(\d[\d.]*(?: +\d[\d.]*){15,}+) *\]?"?(?![^,;\t\r\n])')
_BLOCK_BYTES = 2**19  # small enough for the parser's arrays to stay in the processor's cache
_HEAD_BYTES = 2**17
_HEAD_ROWS = 60
_PLACES = 48  # further rows from all over the file, since one that is sorted by class starts with one label

labels_file = file_beside


def read(node: Node, options: ReadOptions) -> Dataset:
    store = utf8_text(node, options.encoding)
    if typed := _records(node, store):
        return typed.read(node, options)
    wide = _with_pixels_unpacked(store, node.source)
    rows, delimiter = _first_rows(wide, node.source)
    if pixel_columns.holds_pixels([row.cells for row in rows], options):
        return read_with_labels_beside(node, options, partial(_read_pixels, node, wide, rows, delimiter))
    return read_list(node, text_table(store, node.source, options), options)


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    """Judged by the ASCII characters at the file's start, so that its encoding does not matter."""
    text = re.sub(rb"[^\t\n -~]", b"", head_of(node, 2**16).replace(b"\r", b"\n"))
    if _JSON.match(text):
        return re.search(rb"\[\s*([\d.]+\s*,\s*){15}", text) is not None
    head = StoredBytes.holding(iter([text.replace(b'"', b"")]))
    rows, _ = _first_rows(_with_pixels_unpacked(head, node.source), node.source)
    return pixel_columns.holds_pixels([row.cells for row in rows], options)


def list_table(node: Node, options: ReadOptions) -> Table:
    store = utf8_text(node, options.encoding)
    typed = _records(node, store)
    return typed.table() if typed else text_table(store, node.source, options)


def _records(node: Node, store: StoredBytes) -> TypedColumns | None:
    """None unless the file is JSON or CVAT's XML."""
    head = store.read(0, 2**10)
    if not (node.name.lower().endswith((".json", ".jsonl")) or _JSON.match(head) or is_cvat(head)):
        return None
    from tellapart.formats.tables.json_and_xml import record_columns  # imports pyarrow

    return record_columns(store, node.source)


def _first_rows(store: StoredBytes, where: str) -> tuple[list[Row], str]:
    """The rows at the top of a text file, and its delimiter."""
    text = decode(b"".join(block.text for block in islice(blocks(store, where, _HEAD_BYTES), 2)), where)
    delimiter = find_delimiter(text, where)
    return list(islice(split_rows(text, delimiter, where), _HEAD_ROWS)), delimiter


def _read_pixels(
    node: Node, store: StoredBytes, rows: list[Row], delimiter: str, options: ReadOptions
) -> Dataset:
    """The pixel table that starts with `rows`, a block at a time."""
    where = node.source
    spread = _spread(store, len(delimiter.join(rows[-1].cells)) + 1, delimiter)
    layout, start, above = pixel_columns.layout_of_rows(rows, spread, where, options)
    # Once it has freed one large array, glibc keeps freed memory. Until then it hands the parser's arrays
    # back to the system after each block, and fetching them again takes longer than the parsing.
    np.empty(30 * 2**20, np.uint8)
    jobs = blocks(store, where, _BLOCK_BYTES, rows[start].line)
    batches = in_threads(lambda block: parse_block(block, delimiter, layout, above, where), jobs)
    return read_pixels(node, layout, batches, _most_rows(store, len(layout.pixels)), options)


def _with_pixels_unpacked(store: StoredBytes, where: str) -> StoredBytes:
    """The table with a column for each pixel, if it has them all in one cell."""
    head = b"".join(block.text for block in islice(blocks(store, where, 2**12), 2))
    match = _PACKED.search(head)
    if match is None:
        return store
    start = head.rfind(b"\n", 0, match.start()) + 1
    before, after = head[start : match.start()], head[match.end() : match.end() + 1].strip(b"\r\n")
    delimiter = before[-1:] or after
    if not delimiter:  # the spaces are the table's delimiter
        return store
    wide = StoredBytes()
    if names := head[:start].rstrip():
        names = names.rpartition(b"\n")[2]
        cells, column = names.split(delimiter), before.count(delimiter)
        cells[column : column + 1] = [b"pixel%d" % place for place in range(len(match[1].split()))]
        wide.add(b"\n" * (head.count(b"\n", 0, start) - 1) + delimiter.join(cells) + b"\n")
    for block in blocks(store, where, _BLOCK_BYTES, head.count(b"\n", 0, start) + 1):
        wide.add(_PACKED.sub(lambda cell: delimiter.join(cell[1].split()), block.text))
    return wide


def _spread(store: StoredBytes, line_bytes: int, delimiter: str) -> list[list[str]]:
    """Rows from below the first ones, split roughly. They only help to tell the columns apart."""
    rows: list[list[str]] = []
    step = max(line_bytes, store.size // min(_PLACES, 1 + _BLOCK_BYTES // line_bytes))
    for start in range(line_bytes * _HEAD_ROWS, store.size, step):
        lines = store.read(start, 4 * line_bytes).split(b"\n", 2)
        if len(lines) == 3 and b'"' not in lines[1]:
            rows += [row.cells for row in split_rows(lines[1].decode(errors="replace"), delimiter, "")]
    return rows


def _most_rows(store: StoredBytes, pixels: int) -> int:
    shortest = store.size // (2 * pixels - 1) + 1
    if shortest * pixels < 2**28:  # memory that is never written costs nothing
        return shortest
    return min(shortest, 1 + sum(chunk.count(b"\n") for chunk in store.chunks()))
