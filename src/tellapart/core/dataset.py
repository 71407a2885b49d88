"""An index of images: where each came from, its label and its part. Pixels are prepared later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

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

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self, part: Part) -> Rows:
        return np.flatnonzero(self.parts == part)
