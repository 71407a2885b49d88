"""What was read, and what is wrong with it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, ignore
from tellapart.formats import ReadOptions
from tellapart.formats.parts import PART_NAMES
from tellapart.imaging.batches import Shape, verified_shapes
from tellapart.workflows.inputs import is_path, open_data
from tellapart.workflows.sheet import check_sheet, write_sheet


@dataclass(frozen=True)
class Size:
    width: int
    height: int
    channels: int
    images: int


@dataclass(frozen=True)
class Inspection:
    format: str
    images: int  # that can be read, in all parts
    classes: dict[str, int]
    unlabelled: int
    parts: dict[str, int]
    classes_by_part: dict[str, dict[str, int]]
    sizes: list[Size]  # the commonest first
    skipped: list[Skipped]
    notes: list[str]  # what the reader inferred


def inspect(
    data: Any,
    labels: Any = None,
    *,
    sheet: str | Path | None = None,
    listener: Listener = ignore,
    **options: Any,
) -> Inspection:
    """Read and decode all of `data`, and count what it holds. `sheet` is where to draw a contact sheet."""
    reading = ReadOptions(**options)
    if sheet is not None:
        check_sheet(Path(sheet), [data] if is_path(data) else [])
    dataset = open_data(data, labels, reading, listener)
    shapes, unreadable = verified_shapes(dataset, np.arange(len(dataset)), listener)
    if not shapes:
        raise DataError(f"None of the images can be read. {unreadable[0].source}: {unreadable[0].reason}.")
    rows = np.fromiter(shapes, np.intp)
    if sheet is not None:
        write_sheet(Path(sheet), dataset, rows)
    by_part = {PART_NAMES[part]: rows[dataset.parts[rows] == part] for part in Part}
    by_part = {name: own for name, own in by_part.items() if len(own)}
    return Inspection(
        format=dataset.format,
        images=len(rows),
        classes=_counts(dataset, rows),
        unlabelled=int(np.count_nonzero(dataset.labels[rows] == UNLABELLED)),
        parts={name: len(own) for name, own in by_part.items()},
        classes_by_part={name: _counts(dataset, own) for name, own in by_part.items()},
        sizes=_sizes(shapes),
        skipped=[*dataset.skipped, *unreadable],
        notes=list(dataset.notes),
    )


def _counts(dataset: Dataset, rows: Rows) -> dict[str, int]:
    counts = np.bincount(dataset.labels[rows] - UNLABELLED, minlength=len(dataset.classes) + 1)[1:]
    return {name: count for name, count in zip(dataset.classes, counts.tolist(), strict=True) if count}


def _sizes(shapes: dict[int, Shape]) -> list[Size]:
    counts = Counter(shapes.values()).most_common()
    return [Size(width, height, channels, count) for (height, width, channels), count in counts]
