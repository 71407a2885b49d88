"""What was read, and what is wrong with it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, ignore, keeping_notes
from tellapart.formats import ReadOptions
from tellapart.formats.parts import PART_NAMES
from tellapart.imaging.batches import Shape
from tellapart.workflows.copies import Copies, group_copies, list_copies, thumbnails
from tellapart.workflows.inputs import is_path, open_data
from tellapart.workflows.sheet import check_sheet, write_sheet
from tellapart.workflows.suspects import LabelCheck, Suspect, find_suspects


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
    notes: list[str]  # what the reader inferred, and what could not be checked
    duplicates: list[list[str]]  # for each picture that occurs more than once, its sources
    copies: list[Copies]  # the same, with labels and parts
    leaks: list[Copies]  # those that are in several parts
    conflicts: list[Copies]  # those that are in several classes
    suspects: list[Suspect] = field(default_factory=list)  # worst first
    label_check: LabelCheck | None = None  # None if the labels were not checked


def inspect(
    data: Any,
    labels: Any = None,
    *,
    sheet: str | Path | None = None,
    suspects: bool = True,
    preview: Callable[[Inspection], None] | None = None,
    listener: Listener = ignore,
    **options: Any,
) -> Inspection:
    """Decode all of `data`, count what it holds, and find its duplicates and its probably wrong labels.

    `sheet` is where to draw a contact sheet. `preview` is given the rest before the slow search for suspects.
    """
    reading = ReadOptions(**options)
    if sheet is not None:
        check_sheet(Path(sheet), [Path(data)] if is_path(data) else [])
    dataset = open_data(data, labels, reading, listener)
    small = thumbnails(dataset, listener)
    rows = small.rows
    if not len(rows):
        first = small.skipped[0]
        raise DataError(f"None of the images can be read. {first.source}: {first.reason}.")
    if sheet is not None:
        write_sheet(Path(sheet), dataset, rows, small.levels)
    groups = group_copies(dataset, small, listener)
    found = _describe(dataset, small.shapes, small.skipped, list_copies(dataset, small, groups))
    del small
    if preview:
        preview(found)
    if not suspects:
        return found
    doubted, check = find_suspects(dataset, rows, groups, keeping_notes(listener, found.notes))
    return replace(found, suspects=doubted, label_check=check)


def _describe(
    dataset: Dataset, shapes: dict[int, Shape], unreadable: list[Skipped], copies: list[Copies]
) -> Inspection:
    rows = np.fromiter(shapes, np.intp)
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
        duplicates=[group.sources for group in copies],
        copies=copies,
        leaks=[group for group in copies if group.leaks],
        conflicts=[group for group in copies if group.conflicts],
    )


def _counts(dataset: Dataset, rows: Rows) -> dict[str, int]:
    counts = np.bincount(dataset.labels[rows] - UNLABELLED, minlength=len(dataset.classes) + 1)[1:]
    return {name: count for name, count in zip(dataset.classes, counts.tolist(), strict=True) if count}


def _sizes(shapes: dict[int, Shape]) -> list[Size]:
    counts = Counter(shapes.values()).most_common()
    return [Size(width, height, channels, count) for (height, width, channels), count in counts]
