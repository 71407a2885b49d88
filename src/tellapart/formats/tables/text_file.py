"""A text file: JSON, a table of pixels or a list of images."""

import re
from functools import partial

from tellapart.core.dataset import Dataset
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.label_files import file_beside, read_with_labels_beside
from tellapart.formats.registry import head_of
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import Store
from tellapart.formats.tables import pixel_columns
from tellapart.formats.tables.pixel_text import first_rows, read_pixel_text, with_pixels_unpacked
from tellapart.formats.tables.table import Table
from tellapart.formats.tables.text_rows import utf8_text

# The readers of lists and JSON are imported on use, since they need pyarrow.
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[\[{"\]])')


def read(node: Node, options: ReadOptions) -> Dataset:
    store = utf8_text(node, options.encoding)
    if _is_json(node, store):
        from tellapart.formats.tables.json_file import json_columns
        from tellapart.formats.tables.typed_columns import read_columns

        return read_columns(node, json_columns(store, node.source), options)
    wide = with_pixels_unpacked(store, node.source)
    rows, delimiter = first_rows(wide, node.source)
    if pixel_columns.holds_pixels([row.cells for row in rows], options):
        return read_with_labels_beside(node, options, partial(read_pixel_text, node, wide, rows, delimiter))
    from tellapart.formats.tables.label_list import read_list
    from tellapart.formats.tables.list_text import text_table

    return read_list(node, text_table(store, node.source, options), options)


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    """Judged by the ASCII characters at the file's start, so that its encoding does not matter."""
    text = re.sub(rb"[^\t\n -~]", b"", head_of(node, 2**16).replace(b"\r", b"\n"))
    if _JSON.match(text):
        return re.search(rb"\[\s*([\d.]+\s*,\s*){15}", text) is not None
    head = Store.holding(iter([text.replace(b'"', b"")]))
    rows, _ = first_rows(with_pixels_unpacked(head, node.source), node.source)
    return pixel_columns.holds_pixels([row.cells for row in rows], options)


def labels_file(node: Node, options: ReadOptions) -> Node | None:
    return file_beside(node, options)


def list_table(node: Node, options: ReadOptions) -> Table:
    from tellapart.formats.tables.json_file import json_columns
    from tellapart.formats.tables.list_text import text_table

    store = utf8_text(node, options.encoding)
    return (
        json_columns(store, node.source).table()
        if _is_json(node, store)
        else text_table(store, node.source, options)
    )


def _is_json(node: Node, store: Store) -> bool:
    return node.name.lower().endswith((".json", ".jsonl")) or _JSON.match(store.read(0, 2**10)) is not None
