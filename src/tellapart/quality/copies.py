"""A dataset's copies of one picture, and those among them that cross parts or classes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tellapart.core.dataset import Dataset, Original, Part, Pixels, Rows, Skipped
from tellapart.core.events import Listener
from tellapart.core.scratch import allocate
from tellapart.formats.parts import PART_NAMES
from tellapart.imaging.batches import Shape, each_image, prepare, survey, training_levels
from tellapart.imaging.decoding import decode, measure
from tellapart.imaging.fitting import fit_image
from tellapart.imaging.hashes import fingerprints
from tellapart.imaging.preparation import Levels
from tellapart.quality.duplicates import SIDE, Candidates, find_candidates, group_pairs

# A JPEG is decoded this many times larger than its thumbnail, which then hardly differs from a PNG's.
_DECODED_SCALE = 4


@dataclass(frozen=True)
class Copies:
    """One picture that occurs more than once. Each list has an entry for each copy."""

    sources: list[str]
    labels: list[str | None]
    parts: list[str]
    exact: bool  # whether all have the very same pixels

    @property
    def leaks(self) -> bool:
        """Whether the copies are in more than one part, such as training and test."""
        return len(set(self.parts)) > 1

    @property
    def conflicts(self) -> bool:
        """Whether the copies have different labels."""
        return len(set(self.labels) - {None}) > 1


@dataclass(frozen=True, eq=False)
class Thumbnails:
    """What one decoding of each image gives."""

    pixels: Pixels  # a small form of those that can be read
    rows: Rows  # beside `pixels`, in rising order
    shapes: dict[int, Shape]  # each one's own, by row
    levels: Levels | None  # that 16-bit images were scaled by
    skipped: list[Skipped]


def thumbnails(dataset: Dataset, listener: Listener) -> Thumbnails:
    """Decode every image once, keeping a small form of it and its true size."""
    rows = np.arange(len(dataset))
    form = survey(dataset, rows).within(SIDE)
    if form.levels:
        form = replace(form, levels=training_levels(dataset) or form.levels)
    if isinstance(dataset.originals, np.ndarray):
        shapes = dict.fromkeys(rows.tolist(), measure(dataset.originals[0]))
        return Thumbnails(prepare(dataset, rows, form, listener).pixels, rows, shapes, form.levels, [])

    def look(original: Original) -> tuple[Pixels, Shape]:
        at_least = (_DECODED_SCALE * form.height, _DECODED_SCALE * form.width)
        return fit_image(decode(original, at_least, form.levels, aligned=True), form), measure(original)

    pixels = allocate((len(rows), form.height, form.width, form.channels))
    shapes, skipped = {}, []
    for row, result in each_image(dataset, rows, look, listener):
        if isinstance(result, Skipped):
            skipped.append(result)
        else:
            thumbnail, shape = result
            pixels[len(shapes)] = thumbnail
            shapes[row] = shape
    return Thumbnails(pixels[: len(shapes)], np.fromiter(shapes, np.intp), shapes, form.levels, skipped)


def group_copies(dataset: Dataset, small: Thumbnails, listener: Listener) -> Rows:
    """A number for each thumbnail, shared by its copies. Likely pairs are confirmed at a larger size."""
    count = len(small.rows)
    likely, possible = find_candidates(small.pixels)
    has_detail = np.array([height * width > SIDE**2 for height, width, _ in small.shapes.values()])
    can_confirm = has_detail[likely].all(axis=1)
    accepted, likely = likely[~can_confirm], likely[can_confirm]
    possible = possible[has_detail[possible].all(axis=1)]
    if not len(likely) and not len(possible):
        return group_pairs(count, accepted)
    from tellapart.quality.confirming import Confirmer  # imports OpenCV

    # Pairs that share images go side by side, so that few images are decoded twice.
    clusters = group_pairs(count, likely)[likely[:, 0]]
    likely = likely[np.argsort(clusters, kind="stable")]

    sizes = {row: shape[:2] for row, shape in small.shapes.items()}
    candidates = Candidates(small.rows[likely], small.rows[possible])
    confirmed = Confirmer(dataset, sizes, small.levels).true_pairs(candidates, listener)
    places = np.searchsorted(small.rows, confirmed).reshape(-1, 2)
    return group_pairs(count, np.vstack([accepted, places]))


def list_copies(dataset: Dataset, small: Thumbnails, groups: Rows) -> list[Copies]:
    """Each group of two or more, in file order. `groups` has a number for each thumbnail."""
    members: dict[int, list[int]] = {}
    for place in np.flatnonzero(np.bincount(groups)[groups] > 1).tolist():
        members.setdefault(int(groups[place]), []).append(place)
    found = []
    for places in members.values():
        own = small.rows[places].tolist()
        labels = list(map(dataset.label_text, own))
        parts = [PART_NAMES[Part(part)] for part in dataset.parts[own]]
        exact = _all_same(small.pixels[place] for place in places)  # if not, there is no need to decode again
        exact = exact and _all_same(decode(dataset.originals[row], levels=small.levels) for row in own)
        found.append(Copies([dataset.sources[row] for row in own], labels, parts, exact))
    return found


def _all_same(images: Iterable[Pixels]) -> bool:
    return len({(image.shape, fingerprints(image[None])[0]) for image in images}) == 1
