"""What was read, and what is wrong with it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Rows, Skipped
from tellapart.core.errors import DataError, UsageError
from tellapart.core.events import Listener, ignore, keeping_notes
from tellapart.core.files import check_writable
from tellapart.formats import ReadOptions
from tellapart.formats.parts import PART_NAMES
from tellapart.imaging.batches import Shape
from tellapart.quality.copies import Copies, group_copies, list_copies, thumbnails
from tellapart.quality.sheet import SHEET_FORMATS, SHEET_MARK, write_sheet
from tellapart.workflows.guards import Inputs
from tellapart.workflows.inputs import open_data
from tellapart.workflows.suspects import LabelCheck, Suspect, find_suspects


@dataclass(frozen=True)
class Size:
    width: int
    height: int
    channels: int
    images: int


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found.

    Attributes:
        format: The name of the format that the data was read as.
        images: How many can be read, in all parts.
        classes: The number of images in each class.
        unlabelled: How many images have no label.
        labels_per_image: Where an image may have several labels: how many images have none, one, two and so
            on. Otherwise None.
        parts: The number of images in each part: training, validation and test.
        classes_by_part: `classes`, for each part.
        sizes: Each size of image, the commonest first.
        skipped: Each input that was left out, and why.
        notes: What the reader inferred, and what could not be checked.
        duplicates: For each picture that occurs more than once, its sources.
        copies: The same pictures, with their labels and parts.
        leaks: Those of `copies` that are in several parts.
        conflicts: Those of `copies` that are in several classes.
        suspects: The labels that are probably wrong, worst first.
        label_check: How the labels were checked, or None if they were not.
    """

    format: str
    images: int
    classes: dict[str, int]
    unlabelled: int
    labels_per_image: list[int] | None
    parts: dict[str, int]
    classes_by_part: dict[str, dict[str, int]]
    sizes: list[Size]
    skipped: list[Skipped]
    notes: list[str]
    duplicates: list[list[str]]
    copies: list[Copies]
    leaks: list[Copies]
    conflicts: list[Copies]
    suspects: list[Suspect] = field(default_factory=list)
    label_check: LabelCheck | None = None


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

    Args:
        data: The path of data in any supported format, or images in memory.
        labels: A class for each image, if `data` is in memory.
        sheet: Where to draw a contact sheet of each class, as a .png or .jpg file.
        suspects: Whether to look for wrong labels. That trains a model, and is the slow part.
        preview: Called with all the other findings before the search for wrong labels starts.
        listener: Called with each `Progress` and `Note`. By default nothing is reported.
        **options: How to read the data where its files do not say, such as `label_column`, `pattern`,
            `classes`, `shape` or `encoding`. They are the command line's options, with underscores.

    Raises:
        DataError: If none of the images can be read.
    """
    reading = ReadOptions(**options)
    if sheet is not None:
        _check_sheet(Path(sheet), data)
    dataset = open_data(data, labels, reading, listener)
    small = thumbnails(dataset, listener)
    rows = small.rows
    if not len(rows):
        first = small.skipped[0]
        raise DataError(f"None of the images can be read. {first.source}: {first.reason}.")
    if sheet is not None:
        image_files = Inputs()
        image_files.add(dataset)
        image_files.protect(Path(sheet), SHEET_MARK.encode())
        write_sheet(Path(sheet), dataset, rows, small.levels)
    groups = group_copies(dataset, small, listener)
    found = _describe(dataset, small.shapes, small.skipped, list_copies(dataset, small, groups))
    del small  # frees its memory for training
    if preview:
        preview(found)
    if not suspects:
        return found
    doubted, check = find_suspects(dataset, rows, groups, keeping_notes(listener, found.notes))
    return replace(found, suspects=doubted, label_check=check)


def _check_sheet(path: Path, data: Any) -> None:
    if path.suffix.lower() not in SHEET_FORMATS:
        raise UsageError(f"The contact sheet is a picture, so {path} should end in .png or .jpg.")
    check_writable(path)
    Inputs(data).protect(path, SHEET_MARK.encode())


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
        labels_per_image=_labels_per_image(dataset, rows),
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
    counts = dataset.class_counts(rows)
    return {name: count for name, count in zip(dataset.classes, counts.tolist(), strict=True) if count}


def _labels_per_image(dataset: Dataset, rows: Rows) -> list[int] | None:
    if dataset.multi_hot is None:
        return None
    labelled = rows[dataset.labels[rows] != UNLABELLED]
    return np.bincount(dataset.multi_hot[labelled].sum(axis=1), minlength=2).tolist()


def _sizes(shapes: dict[int, Shape]) -> list[Size]:
    counts = Counter(shapes.values()).most_common()
    return [Size(width, height, channels, count) for (height, width, channels), count in counts]
