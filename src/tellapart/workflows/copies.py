"""A dataset's copies of one picture, and those among them that cross parts or classes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Pixels, Rows, Skipped
from tellapart.core.events import Listener
from tellapart.formats.parts import PART_NAMES
from tellapart.imaging.batches import Shape, each_image, prepare, prepare_image, survey
from tellapart.imaging.decoding import decode, measure
from tellapart.imaging.scratch import allocate
from tellapart.imaging.similarity import fingerprints
from tellapart.quality.duplicates import SIDE


@dataclass(frozen=True)
class Copies:
    """One picture's copies. The lists run side by side."""

    sources: list[str]
    labels: list[str | None]
    parts: list[str]
    exact: bool  # whether all have the very same pixels

    @property
    def leaks(self) -> bool:
        return len(set(self.parts)) > 1

    @property
    def conflicts(self) -> bool:
        return len(set(self.labels) - {None}) > 1


def thumbnails(dataset: Dataset, listener: Listener) -> tuple[Pixels, dict[int, Shape], list[Skipped]]:
    """From one decoding of each image: a small form of those that can be read, their own shapes by row, and
    why the others cannot.
    """
    rows = np.arange(len(dataset))
    form = survey(dataset, rows).within(SIDE)
    if isinstance(dataset.originals, np.ndarray):
        shapes = dict.fromkeys(rows.tolist(), measure(dataset.originals[0]))
        return prepare(dataset, rows, form, listener).pixels, shapes, []
    pixels, shapes, skipped = allocate((len(rows), form.height, form.width, form.channels)), {}, []
    for row, result in each_image(
        dataset, rows, lambda one: (prepare_image(one, form), measure(one)), listener
    ):
        if isinstance(result, Skipped):
            skipped.append(result)
        else:
            pixels[len(shapes)] = result[0]
            shapes[row] = result[1]
    return pixels[: len(shapes)], shapes, skipped


def list_copies(dataset: Dataset, rows: Rows, pixels: Pixels, groups: Rows) -> list[Copies]:
    """Each group of two or more, in file order. `pixels` and `groups` run beside `rows`."""
    members: dict[int, list[int]] = {}
    for place in np.flatnonzero(np.bincount(groups)[groups] > 1).tolist():
        members.setdefault(int(groups[place]), []).append(place)
    found = []
    for places in members.values():
        own = rows[places].tolist()
        labels = [None if label == UNLABELLED else dataset.classes[label] for label in dataset.labels[own]]
        parts = [PART_NAMES[Part(part)] for part in dataset.parts[own]]
        exact = _all_same(pixels[place] for place in places)  # if not, there is no need to decode again
        exact = exact and _all_same(decode(dataset.originals[row]) for row in own)
        found.append(Copies([dataset.sources[row] for row in own], labels, parts, exact))
    return found


def _all_same(images: Iterable[Pixels]) -> bool:
    return len({(image.shape, fingerprints(image[None])[0]) for image in images}) == 1
