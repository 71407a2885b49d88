"""An index of images: where each came from, its label and its part. Pixels are prepared later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tellapart.core.wording import labels_in_words

if TYPE_CHECKING:
    from PIL.Image import Image

type Pixels = NDArray[np.uint8]  # H x W x C for one image, N x H x W x C for many; C is 1 or 3
type Rows = NDArray[np.intp]  # row numbers
type Labels = NDArray[np.intp]  # positions in a tuple of class names
type MultiHot = NDArray[np.bool_]  # N x classes: which of the labels each image has, if any
type Floats = NDArray[np.float32]
type Original = bytes | Pixels | Image  # an encoded file, or a decoded image; an array may be uint16

UNLABELLED = -1


class Part(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True)
class Skipped:
    """An input that was left out, and why."""

    source: str
    reason: str


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str  # the default model is `<name>.onnx`
    format: str
    sources: Sequence[str]  # a file's path, or a path and a row or member
    originals: Pixels | Sequence[Original]  # one array where the format has one shape, else read on demand
    labels: Labels  # UNLABELLED where an image has none
    classes: tuple[str, ...]  # of all parts together
    parts: NDArray[np.uint8]  # a Part for each row; TRAIN where the data names no parts
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()  # what the reader inferred, for the user to check
    groups: Rows | None = None  # a number for each row, shared by the images of one object, patient or batch
    # The table columns that `groups` was made from: a name for each row, or "" for none.
    group_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # A number for each row, shared by images that were labelled as one. Unlike `groups`, it is not all that
    # is known, so more groups are still looked for.
    batches: Rows | None = None
    # Set where an image may have several labels, or none. `labels` then only numbers the different sets of
    # them. A row without marks has none of the labels, unless it is UNLABELLED.
    multi_hot: MultiHot | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self, part: Part) -> Rows:
        return np.flatnonzero(self.parts == part)

    def rows_with(self, label: int, rows: Rows) -> Rows:
        """Those of the rows that have this one of the `classes`."""
        if self.multi_hot is None:
            return rows[self.labels[rows] == label]
        return rows[self.multi_hot[rows, label]]

    def class_counts(self, rows: Rows) -> Rows:
        """How many of the rows have each of the `classes`."""
        if self.multi_hot is None:
            labels = self.labels[rows]
            return np.bincount(labels[labels != UNLABELLED], minlength=len(self.classes))
        return self.multi_hot[rows].sum(axis=0)

    def label_text(self, row: int) -> str | None:
        """The row's label or labels, in words. None if it is unlabelled."""
        if self.labels[row] == UNLABELLED:
            return None
        if self.multi_hot is None:
            return self.classes[self.labels[row]]
        return labels_in_words(list(compress(self.classes, self.multi_hot[row])))
