"""Tables with one image in each row: its label, if it has one, and its pixels."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Dataset, Pixels
from tellapart.core.errors import DataError
from tellapart.core.scratch import allocate
from tellapart.formats.building import build
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.emnist import set_upright
from tellapart.formats.records.shapes import unflatten
from tellapart.formats.storage.nodes import Node
from tellapart.formats.tables.annotations import FEW_ROWS, annotate, describe_labels, find_roles, numbers_rows
from tellapart.formats.tables.pixel_columns import OWN_PIXEL, Layout
from tellapart.formats.tables.pixel_parsing import Batch
from tellapart.formats.tables.table import Table
from tellapart.imaging.arrays import UNIT_PEAK, odd_one_out


def read_pixels(
    node: Node, layout: Layout, batches: Iterable[Batch], most_rows: int, options: ReadOptions
) -> Dataset:
    where, count = node.source, len(layout.pixels)
    options.refuse(["images", "exclude"], where, "it holds the pixels itself")
    # A table whose shape is unknown is refused before it is read.
    unflatten(np.empty((0, count), np.uint8), layout.shape, where)
    lines, flat, others = _gather(batches, layout, most_rows, where)
    header = list(layout.header)
    if len(layout.labels) > 1:  # one-hot columns stand for the classes 0, 1, 2 and so on
        header[layout.labels[0] : layout.labels[-1] + 1] = map(str, range(len(layout.labels)))
    table = Table(where, header, others.__getitem__, lambda row: f"{where}, line {lines[row]}")
    only_counts = len(layout.labels) == 1 and len(lines) > FEW_ROWS and numbers_rows(others[layout.labels[0]])
    free = [column for column in layout.others if column not in layout.labels]
    roles = find_roles(table, free, options, layout.labels if layout.labels and not only_counts else None)
    if len(layout.labels) > 1 and roles.labels:
        roles = roles._replace(one_hot=True)
    pixels, shape = unflatten(flat, layout.shape, where)
    dataset = build(node, "pixel table", pixels, sources=[f"{where}:{line}" for line in lines])
    dataset = annotate(dataset, table, roles, node, options)
    labels = [] if options.purpose == "predict" else [describe_labels(table, roles)]
    facts = ["a header" if any(layout.header) else "no header", *labels, f"images of {shape}"]
    dataset = replace(dataset, notes=(f"{node.name}: {', '.join(facts)}.", *dataset.notes))
    return set_upright(dataset, node, options)


def _gather(
    batches: Iterable[Batch], layout: Layout, most_rows: int, where: str
) -> tuple[list[int], Pixels, dict[int, list[str]]]:
    """The line numbers, the pixels from 0 to 255, and the cells of the other columns."""
    flat = allocate((most_rows, len(layout.pixels)))
    lines: list[int] = []
    others: dict[int, list[str]] = {column: [] for column in layout.others}
    peaks = []
    for numbers, values, cells in batches:
        peak = values.max(axis=1).astype(np.float32)
        # The table's scale is known only at its end. Until then each row is taken on its own.
        if values.dtype.kind == "f" or (peak <= UNIT_PEAK).any():
            values = np.rint(values * np.where(peak <= UNIT_PEAK, np.float32(255), np.float32(1))[:, None])
        flat[len(lines) : len(lines) + len(values)] = values
        lines += numbers
        peaks.append(peak)
        for column in others:
            others[column] += cells[column]
    if not lines:
        raise DataError(f"{where} has no rows of pixels below its header.")
    _settle_scale(flat, np.concatenate(peaks), lines, layout, where)
    return lines, flat[: len(lines)], others


def _settle_scale(
    flat: Pixels, peaks: NDArray[np.float32], lines: list[int], layout: Layout, where: str
) -> None:
    """In a table that runs from 0 to 255, make dark again the rows that were taken for 0 to 1."""
    own = OWN_PIXEL.fullmatch(layout.header[layout.pixels[-1]]) is not None
    odd = None if own else odd_one_out(peaks)
    if odd is not None:
        raise DataError(
            f"{where}, line {lines[odd]}, column {layout.pixels[flat[odd].argmax()] + 1}: a pixel is "
            f"{peaks[odd]:g}, but most rows run from 0 to 1. Use one scale throughout."
        )
    if own or peaks.max() > UNIT_PEAK:
        for row in np.flatnonzero(peaks <= UNIT_PEAK):
            flat[row] = flat[row] > 127
