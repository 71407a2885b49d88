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

SAMPLE = 64  # images that are checked first
LEAST_REPEATED = 0.08  # of the sample; fewer repeats than this hardly move a score
MOSTLY = 0.6  # with this share of sure repeats, the whole set was shot or augmented several times
CONCENTRATED = 0.5  # with more than this share of its own sample repeated, a class is searched by itself
SAMPLED_IMAGES = 10_000  # in the cells that the sample is drawn from, since all of them must be outlined
LEAST_CELLS = 2
LEAST_PER_CELL = 2

LARGE_SIDE = 100  # pixels
MOST_FOR_WIDE = 5000  # images
MATCHES = 16  # that are aligned with each image
CROWD = 5
CROWD_RANK = 100  # a picture with more repeats than this is its own crowd
SHORTLIST = 384  # images on which every pose is tried
CELL = 8192  # a larger class is searched in parts of this size
CHUNK = 32  # images matched at a time. With their matches they must fit in one picture for OpenCV.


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


def find_repeats(pixels: Pixels, labels: Labels, set_aside: Mask, known: Rows, survey: Survey) -> Matches:
    """Likely repeats among prepared images, of which the user has `set_aside` some for validation.

    Only classes are searched in which a sample shows repeats that the `known` groups have missed.
    """
    # Large pictures are slow to learn from anyway, so a longer search is not felt.
    wide = max(survey.height, survey.width) >= LARGE_SIDE and len(pixels) <= MOST_FOR_WIDE
    bank, thumbnails = alignment.pose_bank(survey.width / survey.height, wide=wide), Thumbnails(pixels)
    cells = list(_cells(thumbnails, labels))
    sampled = _match_all(thumbnails, list(_samples(cells, set_aside)), bank)

    one, other = sampled.closer_than(SURE_GAP)
    checked, missed = np.zeros(len(pixels), bool), np.zeros(len(pixels), bool)
    checked[sampled.pairs[0]] = True
    missed[one[known[one] != known[other]]] = True
    widespread = any(
        missed[part].sum() > LEAST_REPEATED * checked[part].sum() for part in (set_aside, ~set_aside)
    )
    if not (widespread or sampled.sure_share > MOSTLY):
        cells = [cell for cell in cells if missed[cell].sum() > CONCENTRATED * checked[cell].sum()]
    return _match_all(thumbnails, [_Query(cell, np.arange(len(cell))) for cell in cells], bank)


def _cells(thumbnails: Thumbnails, labels: Labels) -> Iterator[Rows]:
    """The sets of images that are searched together: each class that has a crowd, or parts of a large one."""
    for rows in rows_by_class(labels):
        if len(rows) > CELL:
            profiles = alignment.profiles(_outlines(thumbnails, rows))
            for part in neighbours.cells(profiles, np.arange(len(rows)), CELL, neighbours.along_wide_spread):
                yield rows[np.sort(part)]
        elif len(rows) > 2:
            yield rows


def _samples(cells: list[Rows], set_aside: Mask) -> Iterator[_Query]:
    """A few images from each of some cells, and as many again of those set aside.

    The cells range from the smallest to the largest, since it is often the rare classes that are augmented.
    """
    if not cells:
        return
    by_size = sorted(cells, key=len)
    affordable = int(SAMPLED_IMAGES // np.mean([len(cell) for cell in cells]))
    count = min(len(cells), max(LEAST_CELLS, affordable), SAMPLE)
    each, random = max(LEAST_PER_CELL, SAMPLE // count), np.random.default_rng(0)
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
    chunks = np.split(rows, range(8 * CHUNK, len(rows), 8 * CHUNK))
    outlined = in_threads(lambda chunk: alignment.outlines(thumbnails[chunk]), chunks)
    return np.concatenate(list(outlined))
