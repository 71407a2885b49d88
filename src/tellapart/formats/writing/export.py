"""What a writer is given: a dataset's images as a stream, and its labels in the form that it can store."""

import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tellapart.core.dataset import Dataset, Original, Part, Pixels, Rows, Skipped
from tellapart.core.events import Listener, Note, Progress, ignore
from tellapart.formats.class_names import SIDE_SUFFIX, side_file_content
from tellapart.formats.labels import survive_a_table
from tellapart.formats.parts import PART_NAMES
from tellapart.formats.records.emnist import is_emnist_name
from tellapart.formats.storage.stores import StoredBytes
from tellapart.imaging.batches import each_image, prepare, prepare_image
from tellapart.imaging.decoding import as_image, check_readable, decode
from tellapart.imaging.preparation import Levels, Preparation
from tellapart.imaging.signatures import SUFFIXES, image_kind

_BATCH_BYTES = 2**21
_OWN_NUMBERS = 256  # classes that are named 0 to 255 are stored as just those numbers


class Encoded(NamedTuple):
    row: int
    data: bytes
    suffix: str


@dataclass(eq=False)
class Export:
    dataset: Dataset
    rows: Rows
    preparation: Preparation | None  # None keeps each image as it is
    listener: Listener = ignore
    one_hot: bool = False
    levels: Levels | None = None  # for 16-bit images that keep their size
    written: list[int] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def shape(self) -> tuple[int, int, int]:
        assert self.preparation is not None
        return self.preparation.height, self.preparation.width, self.preparation.channels

    @property
    def array_shape(self) -> tuple[int, ...]:
        """As `shape`, but with no axis for the one channel of grey images."""
        return self.shape if self.shape[2] > 1 else self.shape[:2]

    @cached_property
    def parts(self) -> list[Part]:
        return [Part(part) for part in np.unique(self.dataset.parts[self.rows])]

    @cached_property
    def numbers(self) -> list[int]:
        """For each class, the number that stands for it."""
        own = {str(number): number for number in range(_OWN_NUMBERS)}
        classes = self.dataset.classes
        return [own[name] for name in classes] if set(classes) <= own.keys() else list(range(len(classes)))

    @cached_property
    def group_names(self) -> Sequence[str]:
        """The group of each row of the dataset, by its own name if it has just one. Empty without groups."""
        if self.dataset.groups is None:
            return []
        given = list(self.dataset.group_names.values())
        if len(given) == 1 and all(map(str.isprintable, given[0])):
            return given[0]
        return list(map(str, self.dataset.groups.tolist()))

    def text_columns(self) -> dict[str, Sequence[str]]:
        """A table's `split` and `group`, if the data has them, with a cell for each row of the dataset."""
        columns: dict[str, Sequence[str]] = {}
        if len(self.parts) > 1:
            columns["split"] = [PART_NAMES[part] for part in self.dataset.parts.tolist()]
        if self.group_names:
            columns["group"] = self.group_names
        return columns

    def label_cells(self, is_plain: Callable[[str], object]) -> list[str]:
        """For each class, its name if all come back from a table as they went in, or else its number."""
        classes = self.dataset.classes
        survive = all(map(is_plain, classes)) and survive_a_table(classes)
        return list(classes if survive else map(str, self.numbers))

    def note_lost_groups(self) -> None:
        """For a format that has no place for groups."""
        if self.dataset.groups is not None:
            self.listener(Note("This format cannot hold the groups. Parquet, CSV, npz and TFRecord can."))

    def rows_of(self, part: Part) -> Rows:
        return self.rows[self.dataset.parts[self.rows] == part]

    def files(self) -> Iterator[Encoded]:
        """Each readable image as a file: its own bytes if it has some and keeps its size, else a PNG."""
        for row, data in self._readable(each_image(self.dataset, self.rows, self._encode)):
            yield Encoded(row, data, SUFFIXES[image_kind(data) or "PNG"][0])

    def batches(self, rows: Rows | None = None) -> Iterator[tuple[Rows, Pixels]]:
        """The readable images in one shape, a few at a time."""
        rows, preparation = self.rows if rows is None else rows, self.preparation
        assert preparation is not None
        size = max(1, _BATCH_BYTES // math.prod(self.shape))
        if isinstance(self.dataset.originals, np.ndarray):
            for start in range(0, len(rows), size):
                prepared = prepare(self.dataset, rows[start : start + size], preparation)
                self._count(prepared.rows.tolist())
                yield prepared.rows, prepared.pixels
            return
        images = self._readable(each_image(self.dataset, rows, lambda each: prepare_image(each, preparation)))
        while batch := list(islice(images, size)):
            yield np.array([row for row, _ in batch]), np.stack([pixels for _, pixels in batch])

    def gathered(self, rows: Rows) -> tuple[Rows, Iterator[bytes]]:
        """The readable rows and then their pixels, for a format whose header counts the images."""
        if isinstance(self.dataset.originals, np.ndarray):  # of which every row can be read
            return rows, (pixels.tobytes() for _, pixels in self.batches(rows))
        store, kept = StoredBytes(), [rows[:0]]
        for batch, pixels in self.batches(rows):
            kept.append(batch)
            store.add(pixels.tobytes())
        return np.concatenate(kept), store.chunks()

    def names(self, stored: Sequence[object], unlabelled: object = None) -> bytes | None:
        """What a side file must hold, unless the classes are stored under their own names."""
        labels, classes = list(map(str, stored)), list(self.dataset.classes)
        if unlabelled is not None:
            labels, classes = [*labels, str(unlabelled)], [*classes, ""]
        return None if labels == classes else side_file_content(labels, classes)

    def save_names(self, path: Path, stored: Sequence[object], unlabelled: object = None) -> None:
        content = self.names(stored, unlabelled)
        if content or is_emnist_name(path.name):
            path.with_name(path.name + SIDE_SUFFIX).write_bytes(content or b"{}")

    def _encode(self, original: Original) -> bytes:
        if self.preparation is None and isinstance(original, bytes):
            check_readable(original)
            return original
        if self.preparation:
            pixels = prepare_image(original, self.preparation)
        else:
            pixels = decode(original, levels=self.levels)
        file = io.BytesIO()
        as_image(pixels).save(file, "PNG", compress_level=3)
        return file.getvalue()

    def _readable[T](self, results: Iterable[tuple[int, T | Skipped]]) -> Iterator[tuple[int, T]]:
        for row, result in results:
            if isinstance(result, Skipped):
                self.skipped.append(result)
            else:
                self._count([row])
                yield row, result

    def _count(self, rows: list[int]) -> None:
        self.written += rows
        self.listener(Progress("writing", len(self.written) + len(self.skipped), len(self.rows)))
