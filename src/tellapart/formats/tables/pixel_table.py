"""Tables with one image in each row: its label, if it has one, and its pixels."""

from collections import defaultdict
from functools import cache

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Dataset, Pixels
from tellapart.core.errors import DataError
from tellapart.core.scratch import allocate
from tellapart.core.threads import in_threads
from tellapart.formats.building import build, with_columns
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.emnist import set_upright
from tellapart.formats.records.shapes import unflatten
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import Store
from tellapart.formats.tables.columns import tidy_labels
from tellapart.formats.tables.packed_pixels import with_a_column_for_each_pixel
from tellapart.formats.tables.pixel_layout import OWN_PIXEL, Layout, find_layout
from tellapart.formats.tables.pixel_lines import Line, blocks
from tellapart.formats.tables.pixel_rows import Block, parse
from tellapart.formats.tables.split_columns import Table
from tellapart.formats.tables.spreadsheet import from_cell
from tellapart.formats.text import decode_names
from tellapart.imaging.arrays import UNIT_PEAK, odd_one_out

_BLOCK_BYTES = 2**19  # small enough for the parser's arrays to stay in the processor's cache
_FEW_ROWS = 10  # up to here, rows numbered 0, 1, 2 may be one image of each digit


def read_table(node: Node, store: Store, options: ReadOptions) -> Dataset:
    where = node.source
    store = with_a_column_for_each_pixel(store, where)
    layout = find_layout(store, where, options)
    count = len(layout.pixels)
    unflatten(
        np.empty((0, count), np.uint8), layout.shape, where
    )  # refuse a shapeless table before reading it
    flat, numbers, others = _read_rows(store, layout, where)

    @cache
    def column(place: int | None) -> list[str]:
        if place is None:
            return [""] * len(flat)
        cells = others[place]
        distinct = sorted(set(cells))
        names = (from_cell(name.strip()) for name in decode_names(distinct, options.encoding, where))
        return list(map(dict(zip(distinct, names, strict=True)).__getitem__, cells))

    labels = tidy_labels(column(layout.label))
    found = "no labels" if layout.label is None else f"labels in column {layout.label + 1}"
    if layout.guessed and len(set(labels)) == len(labels) > _FEW_ROWS and all(map(str.isdecimal, labels)):
        labels, found = column(None), "no labels, since no number repeats in the column beside the pixels"
    pixels, shape = unflatten(flat, layout.shape, where)
    dataset = build(
        node,
        "pixel table",
        pixels,
        labels,
        sources=[f"{where}:{number}" for number in numbers],
        notes=[f"{node.name}: {'a' if layout.header else 'no'} header, {found}, images of {shape}."],
    )
    table = Table(layout.header, column, lambda row: f"{where}, line {numbers[row]}")
    dataset = with_columns(dataset, table, layout.others, layout.grouping)
    return set_upright(dataset, node, options)


def _read_rows(store: Store, layout: Layout, where: str) -> tuple[Pixels, list[int], dict[int, list[bytes]]]:
    """The pixels, the line numbers, and the cells of other columns."""
    # Once it has freed one large array, glibc keeps freed memory. Until then it hands the parser's arrays
    # back to the system after each block, and fetching them again takes longer than the parsing.
    np.empty(30 * 2**20, np.uint8)
    flat = allocate((_most_rows(store, layout), len(layout.pixels)))
    numbers: list[int] = []
    others: dict[int, list[bytes]] = defaultdict(list)
    peaks = []
    jobs = blocks(store, where, _BLOCK_BYTES, layout.first.start, layout.first.number)
    for block, peak in filter(None, in_threads(lambda job: _read_block(job, layout, where), jobs)):
        flat[len(numbers) : len(numbers) + len(block.numbers)] = block.values
        numbers += block.numbers
        peaks.append(peak)
        for column, cells in block.others.items():
            others[column] += cells
    if not numbers:
        raise DataError(f"{where} has no rows of pixels below its header.")
    _settle_scale(flat, np.concatenate(peaks), numbers, layout, where)
    return flat[: len(numbers)], numbers, others


def _read_block(block: Line, layout: Layout, where: str) -> tuple[Block, NDArray[np.float32]] | None:
    """The rows, and each one's greatest value."""
    parsed = parse(block, layout, where)
    if parsed is None:
        return None
    values = parsed.values
    peaks = values.max(axis=1).astype(np.float32)
    # The table's scale is known only at its end. Until then each row is taken on its own.
    if values.dtype.kind == "f" or peaks.min() <= UNIT_PEAK:
        values = np.rint(values * np.where(peaks <= UNIT_PEAK, np.float32(255), np.float32(1))[:, None])
    return parsed._replace(values=values.astype(np.uint8)), peaks


def _settle_scale(
    flat: Pixels, peaks: NDArray[np.float32], numbers: list[int], layout: Layout, where: str
) -> None:
    own = bool(layout.header) and OWN_PIXEL.fullmatch(layout.header[layout.pixels[-1]]) is not None
    odd = None if own else odd_one_out(peaks)
    if odd is not None:
        raise DataError(
            f"{where}, line {numbers[odd]}, column {layout.pixels[flat[odd].argmax()] + 1}: a pixel is "
            f"{peaks[odd]:g}, but most rows run from 0 to 1. Use one scale throughout."
        )
    if own or peaks.max() > UNIT_PEAK:
        for row in np.flatnonzero(peaks <= UNIT_PEAK):
            flat[row] = flat[row] > 127


def _most_rows(store: Store, layout: Layout) -> int:
    shortest = store.size // (2 * len(layout.pixels) - 1) + 1
    if shortest * len(layout.pixels) < 2**28:  # memory that is never written costs nothing
        return shortest
    return min(shortest, 1 + sum(chunk.count(b"\n") for chunk in store.chunks()))
