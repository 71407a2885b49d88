"""A text file: is it a table of pixels or a list of labels?"""

import codecs
import re
from dataclasses import replace

from tellapart.core.dataset import Dataset
from tellapart.formats.options import ReadOptions
from tellapart.formats.registry import head_of
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import Store
from tellapart.formats.text import encoding_of, not_text
from tellapart.imaging.signatures import IMAGE_SUFFIXES

_HEAD_BYTES = 2**16
_CELL = rb'"?[A-Za-z_]{0,8}[-+.]?\d[\d.xeE+-]{0,30}"?[,;\t |]{1,9}'  # a number, or a name such as pixel7
_IMAGE_NAME = re.compile("|".join(map(re.escape, IMAGE_SUFFIXES)).encode(), re.IGNORECASE)


def read(node: Node, options: ReadOptions) -> Dataset:
    return read_store(node, *plain_store(node, options))


def read_store(node: Node, store: Store, options: ReadOptions) -> Dataset:
    head = store.read(0, _HEAD_BYTES)
    if is_pixel_table(head) or _is_tiny_table(head):
        from tellapart.formats.tables.pixel_table import read_table

        return read_table(node, store, options)
    from tellapart.formats.tables.label_list import read_list

    return read_list(node, store, options)


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    return is_pixel_table(head_of(node, _HEAD_BYTES).replace(b"\0", b""))


def is_pixel_table(head: bytes) -> bool:
    """A list may mark its classes in columns of 0 and 1, so beside file names it takes more numbers."""
    run = 250 if _IMAGE_NAME.search(head) else 15
    return re.search(rb"(?<![\w.])(r1c1(_r)?\b|(?>%s){%d})" % (_CELL, run), head) is not None


def _is_tiny_table(head: bytes) -> bool:
    one_hot = not re.search(rb"[,;\t ]\"?([2-9]|1\d|0[.,]0*[1-9])", head)
    return (
        not one_hot and not _IMAGE_NAME.search(head) and re.search(rb"(?>%s){3}\d" % _CELL, head) is not None
    )


def plain_store(node: Node, options: ReadOptions) -> tuple[Store, ReadOptions]:
    """The text with one byte for each ASCII character and a line feed in each line's end."""
    store = Store.of(node)
    head = store.read(0, _HEAD_BYTES)
    if b"\0" in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = encoding_of(head, options.encoding, node.source)
        try:
            store = Store.holding(text.encode() for text in codecs.iterdecode(store.chunks(), encoding))
        except UnicodeError as error:
            raise not_text(node.source, encoding) from error
        options = replace(options, encoding="utf-8")
    if re.search(rb"\r[^\r\n]", head.replace(b"\0", b"")):  # as Excel for Mac once saved them
        store = Store.holding(chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for chunk in store.chunks())
    return store, options
