"""Finding other exposures, crops, turns and mirror images of a picture, within its class.

No fixed likeness tells a repeat, since two people's 1s can agree better than two photos of one tile. So each
image is aligned with its best matches, and with a few that rank lower: the crowd. A match is judged by its
gap, which is how much of its detail disagrees, as a share of how much of the crowd's does.

Searching costs a few milliseconds an image, so a sample first shows whether the data has repeats at all.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.blas import one_blas_thread
from tellapart.core.dataset import Floats, Labels, Pixels, Rows
from tellapart.core.splitting import rows_by_class
from tellapart.core.threads import in_threads
from tellapart.grouping import alignment
from tellapart.grouping.thumbnails import Thumbnails
from tellapart.imaging import neighbours
from tellapart.imaging.preparation import Survey

SURE_GAP = 0.15  # about one pair of distinct pictures in fifty images comes closer
LIKELY_GAP = 0.35  # finds more crops, and joins some look-alikes, which does a split no harm

ROUNDING = 1e-3  # a disagreement that is always allowed for, so that equal images never divide by zero


class _Sample(NamedTuple):
    size: int  # images
    least_repeated: float  # the share of them with a sure repeat, past which every class is searched


USUAL_SAMPLE = _Sample(64, 0.08)  # fewer repeats than this hardly move a score
# In a large class, some distinct pictures are always near enough to pass for repeats.
GLANCE = _Sample(32, 0.1)
LARGE_SAMPLE = _Sample(256, 0.15)
MOSTLY = 0.6  # with this share of sure repeats, the whole set was shot or augmented several times
CONCENTRATED = 0.5  # with more than this share of its own sample repeated, a class is searched by itself
OUTLINED_EACH = 160  # images for each one sampled; all of a cell must be outlined to sample from it
LEAST_PER_CELL = 2

LARGE_CLASS = 2000  # images

LARGE_SIDE = 100  # pixels
MOST_FOR_WIDE = 5000  # images
MATCHES = 16  # that are aligned with each image
CROWD = 5
CROWD_RANK = 100  # a picture with more repeats than this is its own crowd
SHORTLIST = 384  # images on which every pose is tried
CELL = 8192  # a larger class is searched in parts of this size
CHUNK = 16  # images matched at a time. With their matches they must fit in one picture for OpenCV.
OUTLINE_CHUNK = 256

type Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Matches:
    """Pairs of images, the closest first."""

    pairs: Rows  # 2 x M
    gaps: Floats

    def closer_than(self, gap: float) -> Rows:
        return self.pairs[:, self.gaps < gap]

    @property
    def images(self) -> int:
        """How many were searched for."""
        return len(np.unique(self.pairs[0]))

    @property
    def sure_share(self) -> float:
        """Of the images that were searched for, the share with a sure repeat."""
        return len(np.unique(self.closer_than(SURE_GAP)[0])) / max(1, self.images)


class _Cell(NamedTuple):
    """Images that are searched together, with their `alignment.outlines` and `alignment.profiles`."""

    rows: Rows
    outlines: Floats
    profiles: Floats


class _Query(NamedTuple):
    """Images to find matches for."""

    rows: Rows  # of their cell
    places: Rows  # in that cell


@one_blas_thread()  # the search has threads of its own
def find_repeats(pixels: Pixels, labels: Labels, set_aside: Mask, known: Rows, survey: Survey) -> Matches:
    """Likely repeats among prepared images, of which the user has `set_aside` some for validation.

    Only classes are searched in which a sample shows repeats that the `known` groups have missed.
    """
    # Large pictures are slow to learn from anyway, so a longer search is not felt.
    wide = max(survey.height, survey.width) >= LARGE_SIDE and len(pixels) <= MOST_FOR_WIDE
    bank, thumbnails = alignment.pose_bank(survey.width / survey.height, wide=wide), Thumbnails(pixels)

    def worth_searching(cells: list[Rows], sample: _Sample) -> list[Rows]:
        sampled = _match_all(thumbnails, list(_samples(cells, set_aside, sample.size)), bank)
        return _cells_with_repeats(cells, sampled, set_aside, known, sample.least_repeated)

    classes, sample = sorted(rows_by_class(labels), key=len), USUAL_SAMPLE
    if len(classes[0]) >= LARGE_CLASS:
        # Such a set may be learnt in seconds, and is slow to search. So a glance at one class comes first,
        # and a larger sample then keeps chance from starting the search.
        if not worth_searching(list(_cells(thumbnails, classes[:1])), GLANCE):
            return _closest_first([])
        sample = LARGE_SAMPLE
    cells = worth_searching(list(_cells(thumbnails, classes)), sample)
    return _match_all(thumbnails, [_Query(cell, np.arange(len(cell))) for cell in cells], bank)


def _cells_with_repeats(
    cells: list[Rows], sampled: Matches, set_aside: Mask, known: Rows, least_repeated: float
) -> list[Rows]:
    """All the cells if the sample shows widespread repeats, or else those in which it is full of them."""
    one, other = sampled.closer_than(SURE_GAP)
    checked, missed = np.zeros(len(known), bool), np.zeros(len(known), bool)
    checked[sampled.pairs[0]] = True
    missed[one[known[one] != known[other]]] = True
    parts = set_aside, ~set_aside
    widespread = any(missed[part].sum() > least_repeated * checked[part].sum() for part in parts)
    if widespread or sampled.sure_share > MOSTLY:
        return cells
    return [cell for cell in cells if missed[cell].sum() > CONCENTRATED * checked[cell].sum()]


def _cells(thumbnails: Thumbnails, classes: list[Rows]) -> Iterator[Rows]:
    """The sets of images that are searched together: each class that has a crowd, or parts of a large one."""
    for rows in classes:
        if len(rows) > CELL:
            profiles = alignment.profiles(_outlines(thumbnails, rows))
            for part in neighbours.cells(profiles, np.arange(len(rows)), CELL, neighbours.along_wide_spread):
                yield rows[np.sort(part)]
        elif len(rows) > 2:
            yield rows


def _samples(cells: list[Rows], set_aside: Mask, size: int) -> Iterator[_Query]:
    """About `size` images from some of the cells, and as many again of those set aside.

    The cells range from the smallest to the largest, since it is often the rare classes that are augmented.
    """
    if not cells:
        return
    by_size = sorted(cells, key=len)
    affordable = int(OUTLINED_EACH * size // np.mean([len(cell) for cell in cells]))
    count = min(len(cells), max(1, affordable), size)
    each, random = max(LEAST_PER_CELL, size // count), np.random.default_rng(0)
    for number in np.linspace(0, len(cells) - 1, count).round().astype(np.intp):
        cell = by_size[number]
        parts = np.flatnonzero(set_aside[cell]), np.flatnonzero(~set_aside[cell])
        yield _Query(cell, np.concatenate([random.permutation(places)[:each] for places in parts]))


def _match_all(thumbnails: Thumbnails, queries: list[_Query], bank: Floats) -> Matches:
    """The best matches of each query's images, in its cell."""

    def chunks() -> Iterator[tuple[_Cell, Rows]]:
        for rows, places in queries:
            outlines = _outlines(thumbnails, rows)
            cell = _Cell(rows, outlines, alignment.profiles(outlines))
            for own in np.split(places, range(CHUNK, len(places), CHUNK)):
                yield cell, own

    return _closest_first(list(in_threads(lambda chunk: _match(thumbnails, *chunk, bank), chunks())))


def _match(thumbnails: Thumbnails, cell: _Cell, own: Rows, bank: Floats) -> Matches:
    """The images at the places `own` in a cell, each with its best matches there and its crowd."""
    others = len(cell.rows) - 1
    crowd_start = min(CROWD_RANK, 2 * others // 3)
    best_ranks = np.arange(min(MATCHES, crowd_start))
    crowd_ranks = np.arange(crowd_start, min(crowd_start + CROWD, others))
    ranks = np.concatenate([best_ranks, crowd_ranks])

    size = min(SHORTLIST, others)
    shortlists = np.argpartition(neighbours.distances(cell.profiles, own), size - 1, axis=1)[:, :size]
    own_thumbnails = thumbnails[cell.rows[own]]
    found, poses = alignment.rough_matches(own_thumbnails, cell.outlines, shortlists, bank, ranks)

    pairs = np.array([own.repeat(len(ranks)), found.ravel()])
    needed, (moving, fixed) = np.unique(pairs, return_inverse=True)
    agreement = alignment.aligned_correlations(
        thumbnails[cell.rows[needed]], fixed, moving, poses.reshape(-1, 2, 3)
    )
    disagreement = 1 - agreement.reshape(found.shape) + ROUNDING
    crowd = np.median(disagreement[:, len(best_ranks) :], axis=1, keepdims=True)
    return Matches(cell.rows[pairs], (disagreement / crowd).ravel())


def _closest_first(parts: list[Matches]) -> Matches:
    pairs = np.hstack([np.empty((2, 0), np.intp), *(part.pairs for part in parts)])
    gaps = np.concatenate([np.empty(0, np.float32), *(part.gaps for part in parts)])
    order = np.argsort(gaps, kind="stable")
    return Matches(pairs[:, order], gaps[order])


def _outlines(thumbnails: Thumbnails, rows: Rows) -> Floats:
    chunks = np.split(rows, range(OUTLINE_CHUNK, len(rows), OUTLINE_CHUNK))
    outlined = in_threads(lambda chunk: alignment.outlines(thumbnails[chunk]), chunks)
    return np.concatenate(list(outlined))
