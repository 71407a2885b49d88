"""Writing data in another format."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from tellapart.core.dataset import Dataset, Rows, Skipped
from tellapart.core.errors import DataError, UsageError
from tellapart.core.events import Listener, Note, ignore
from tellapart.core.files import protect_inputs
from tellapart.core.limits import MAX_PIXELS
from tellapart.formats import ReadOptions
from tellapart.formats.parts import PART_NAMES, part_named
from tellapart.formats.registry import FOLDER, LABEL_LIST, PARQUET, PIXEL_TABLE, TFRECORD, Format
from tellapart.formats.writing import output as writing
from tellapart.formats.writing.export import Export
from tellapart.imaging.batches import shapes_of, training_levels
from tellapart.imaging.preparation import Preparation
from tellapart.workflows.guards import Inputs
from tellapart.workflows.inputs import is_path, open_data

_TF1_SIDE = 32


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote.

    Attributes:
        output: The path of the file or folder.
        format: The name of its format.
        files: The output, and then anything that was written beside it.
        images: How many were written.
        classes: The classes that they have.
        skipped: Each input that was left out, and why.
    """

    output: str
    format: str
    files: list[str]
    images: int
    classes: list[str]
    skipped: list[Skipped]


def convert(
    data: Any,
    output: str | Path,
    *,
    labels: Any = None,
    size: int | tuple[int, int] | None = None,
    part: str | None = None,
    tf1: bool = False,
    overwrite: bool = False,
    listener: Listener = ignore,
    **options: Any,
) -> Conversion:
    """Write data in another format.

    Args:
        data: The path of data in any supported format, or images in memory.
        output: A folder, or a file whose suffix picks the format: .zip, .tar, .txt, .csv, .idx, .tfrecord,
            .npz or .parquet.
        labels: A class for each image, if `data` is in memory.
        size: Stretch every image to this square, or to (height, width).
        part: Write only "train", "val" or "test".
        tf1: Write the TFRecord of TensorFlow 1 tutorials: 32x32 RGB, and one-hot labels.
        overwrite: Replace `output` if it exists. The data that is being read is never replaced.
        listener: Called with each `Progress` and `Note`. By default nothing is reported.
        **options: How to read the data where its files do not say, such as `label_column`, `pattern`,
            `classes`, `shape` or `encoding`. They are the command line's options, with underscores.

    Raises:
        DataError: If the data cannot be read, or its sizes differ and the format holds only one.
        UsageError: If an argument is wrong, or `output` would replace an input.
    """
    reading = ReadOptions(**options)
    format = writing.format_for(os.fspath(output))
    path = Path(output)
    if tf1 and format is not TFRECORD:
        raise UsageError(f"--tf1 is a layout of TFRecord, but {output} does not end in .tfrecord.")
    sides = _sides(_TF1_SIDE if tf1 and size is None else size)
    if path.name in ("", "..") or (format is FOLDER and os.path.islink(path)):  # noqa: PTH114 (never raises)
        path = path.resolve()
    targets = writing.targets(path, format)
    if is_path(data):
        _keep_apart(Path(data), targets, format)
    replaceable = writing.check_targets(targets, overwrite)
    dataset = open_data(data, labels, reading, listener)
    inputs = Inputs(data, options=reading)
    inputs.add(dataset)
    for target in targets:
        inputs.protect(target)
    rows = _rows(dataset, part)
    _check_labels_fit(dataset, rows, format, listener)
    levels = training_levels(dataset)
    preparation = None  # each image then keeps its own size
    if sides or format.one_shape:
        preparation = _preparation(dataset, rows, sides, format)
        preparation = replace(preparation, channels=3 if tf1 else preparation.channels, levels=levels)
    export = Export(dataset, rows, preparation, listener, tf1, levels)
    files = writing.write(export, path, format, replaceable)
    if len(export.parts) > 1 and format in (PIXEL_TABLE, TFRECORD, PARQUET):
        listener(Note(f'{path} holds every part, marked by "split". To write one alone, give --part.'))
    classes = list(compress(dataset.classes, dataset.class_counts(np.array(export.written))))
    skipped = [*dataset.skipped, *export.skipped]
    return Conversion(str(path), format.name, list(map(str, files)), len(export.written), classes, skipped)


def _sides(size: int | tuple[int, int] | None) -> tuple[int, int] | None:
    if size is None:
        return None
    height, width = size if isinstance(size, tuple | list) else (size, size)
    if min(height, width) < 1 or height * width > MAX_PIXELS:
        raise UsageError(
            f"--size must be at least 1, and within the limit of {MAX_PIXELS // 10**6} megapixels."
        )
    return int(height), int(width)


def _keep_apart(data: Path, targets: list[Path], format: Format) -> None:
    """Refuse outputs that would replace the data, or be read as a part of it later."""
    for target in targets:
        protect_inputs(target, [data])
    if format in (FOLDER, LABEL_LIST) and targets[-1].resolve().is_relative_to(data.resolve()):
        raise UsageError(
            f"{targets[-1]} is inside {data}, where it would be read as a class. Put it outside."
        )


def _rows(dataset: Dataset, part: str | None) -> Rows:
    if part is None:
        return np.arange(len(dataset))
    asked = part_named(part)
    if asked is None:
        raise UsageError(f"--part {part} is not known. Give train, val or test.")
    rows = dataset.rows(asked)
    if not len(rows):
        raise DataError(f"{dataset.name} has no {PART_NAMES[asked]} part. Leave out --part.")
    return rows


def _check_labels_fit(dataset: Dataset, rows: Rows, format: Format, listener: Listener) -> None:
    if dataset.multi_hot is None:
        return
    if not format.multi_label:
        raise DataError(
            f"In this data an image may have several labels, and the output's format ({format.name}) "
            "is written with one. End its name in .parquet or .npz."
        )
    if dataset.multi_hot[rows].sum(axis=1).max() < 2:
        listener(Note("No image that is written has more than one label, so read it with --multi-label."))


def _preparation(dataset: Dataset, rows: Rows, sides: tuple[int, int] | None, format: Format) -> Preparation:
    """One size and number of channels for all the images. Only `sides`, if given, may lose detail."""
    shapes = shapes_of(dataset, rows)
    sizes = Counter((height, width) for height, width, _ in shapes.values())
    if sides is None and len(sizes) > 1:
        examples = {shape[:2]: dataset.sources[row] for row, shape in reversed(shapes.items())}
        usual, other = (f"{examples[size]} is {size[1]}x{size[0]}" for size, _ in sizes.most_common(2))
        raise DataError(
            f"{format.name} holds images of one size, but {usual} and {other}. Choose one with --size N."
        )
    height, width = sides or next(iter(sizes), (1, 1))
    return Preparation(height, width, max((channels for _, _, channels in shapes.values()), default=1))
