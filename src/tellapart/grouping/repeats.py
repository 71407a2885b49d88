"""Finding other exposures, crops, turns and mirror images of a picture, within its class.

No fixed likeness tells a repeat, since two people's 1s can agree better than two photos of one tile. So each
image is aligned with its best matches, and with a few that rank lower: the crowd. A match is judged by its
gap, which is how much of its detail disagrees, as a share of how much of the crowd's does.

Searching costs about 2 ms an image, so a sample first shows whether the data has repeats at all.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tellapart.core.dataset import Floats, Labels, Pixels, Rows
from tellapart.core.splitting import even_sample, rows_by_class
from tellapart.core.threads import in_threads
from tellapart.grouping import alignment
from tellapart.imaging import neighbours

SURE_GAP = 0.15  # about one pair of distinct pictures in fifty images comes closer
LIKELY_GAP = 0.35  # finds more crops, and joins some look-alikes, which does a split no harm

ROUNDING = 1e-3  # a disagreement that is always allowed for, so that equal images never divide by zero

SAMPLE = 64  # images that are checked first
LEAST_REPEATED = 0.08  # of the sample; fewer repeats than this hardly move a score
MOSTLY = 0.75  # with this share of sure repeats, the whole set was shot or augmented several times
SAMPLED_CELLS = 2  # the fewest that it is drawn from; large classes are slow to outline
MATCHES = 16  # that are aligned with each image
CROWD = 5
CROWD_RANK = 40  # a picture with more repeats than this is its own crowd
SHORTLIST = 384  # images on which every pose is tried
CELL = 8192  # a larger class is searched in parts of this size
CHUNK = 32  # images matched at a time. With their matches they must fit in one picture for OpenCV.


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
    def mostly_repeats(self) -> bool:
        return len(np.unique(self.closer_than(SURE_GAP)[0])) > MOSTLY * self.images


class _Cell(NamedTuple):
    """Images that are searched together, with their `alignment.outlines` and `alignment.profiles`."""

    rows: Rows
    outlines: Floats
    profiles: Floats


def find_repeats(pixels: Pixels, labels: Labels, known: Rows, aspect: float) -> Matches:
    """Likely repeats among prepared images, whose originals' width over height is `aspect`.

    None are given unless a sample shows repeats that the `known` groups have missed, or is mostly repeats.
    """
    bank = alignment.pose_bank(aspect)
    cells = list(_cells(pixels, labels))
    sampled = _match_all(pixels, list(_samples(cells)), bank)
    one, other = sampled.closer_than(SURE_GAP)
    missed = np.unique(one[known[one] != known[other]])
    if len(missed) <= LEAST_REPEATED * sampled.images and not sampled.mostly_repeats:
        return _closest_first([])
    return _match_all(pixels, [(cell, np.arange(len(cell))) for cell in cells], bank)


def _cells(pixels: Pixels, labels: Labels) -> Iterator[Rows]:
    """The sets of images that are searched together: each class that has a crowd, or parts of a large one."""
    for rows in rows_by_class(labels):
        if len(rows) > CELL:
            profiles = alignment.profiles(_outlines(pixels, rows))
            for part in neighbours.cells(profiles, np.arange(len(rows)), CELL, neighbours.along_wide_spread):
                yield rows[np.sort(part)]
        elif len(rows) > 2:
            yield rows


def _samples(cells: list[Rows]) -> Iterator[tuple[Rows, Rows]]:
    """Some of the cells, each with places in it to check. Rare classes, often augmented, count too."""
    if not cells:
        return
    sizes = np.array([len(cell) for cell in cells])
    by_size = np.argsort(sizes, kind="stable")
    count = max(SAMPLED_CELLS, int(CELL // sizes.mean()))
    chosen = by_size[np.unique(np.linspace(0, len(cells) - 1, min(count, SAMPLE)).astype(np.intp))]
    owners = np.repeat(chosen, sizes[chosen])
    places = np.concatenate([np.arange(size) for size in sizes[chosen]])
    sample = even_sample(np.arange(len(owners)), owners, SAMPLE)
    for number in np.unique(owners[sample]):
        yield cells[number], places[sample[owners[sample] == number]]


def _match_all(pixels: Pixels, wanted: list[tuple[Rows, Rows]], bank: Floats) -> Matches:
    """For each cell's rows and some places in it, the best matches of the images at those places."""

    def chunks() -> Iterator[tuple[_Cell, Rows]]:
        for rows, places in wanted:
            outlines = _outlines(pixels, rows)
            cell = _Cell(rows, outlines, alignment.profiles(outlines))
            for own in np.split(places, range(CHUNK, len(places), CHUNK)):
                yield cell, own

    return _closest_first(list(in_threads(lambda chunk: _match(pixels, *chunk, bank), chunks())))


def _match(pixels: Pixels, cell: _Cell, own: Rows, bank: Floats) -> Matches:
    """The images at the places `own` in a cell, each with its best matches there and its crowd."""
    others = len(cell.rows) - 1
    crowd_start = min(CROWD_RANK, 2 * others // 3)
    best_ranks = np.arange(min(MATCHES, crowd_start))
    crowd_ranks = np.arange(crowd_start, min(crowd_start + CROWD, others))
    ranks = np.concatenate([best_ranks, crowd_ranks])

    size = min(SHORTLIST, others)
    shortlists = np.argpartition(neighbours.distances(cell.profiles, own), size - 1, axis=1)[:, :size]
    own_thumbnails = _thumbnails(pixels, cell.rows[own])
    found, poses = alignment.rough_matches(own_thumbnails, cell.outlines, shortlists, bank, ranks)

    pairs = np.array([own.repeat(len(ranks)), found.ravel()])
    needed, (moving, fixed) = np.unique(pairs, return_inverse=True)
    thumbnails = _thumbnails(pixels, cell.rows[needed])
    agreement = alignment.aligned_correlations(thumbnails, fixed, moving, poses.reshape(-1, 2, 3))
    disagreement = 1 - agreement.reshape(found.shape) + ROUNDING
    crowd = np.median(disagreement[:, len(best_ranks) :], axis=1, keepdims=True)
    return Matches(cell.rows[pairs], (disagreement / crowd).ravel())


def _closest_first(parts: list[Matches]) -> Matches:
    pairs = np.hstack([np.empty((2, 0), np.intp), *(part.pairs for part in parts)])
    gaps = np.concatenate([np.empty(0, np.float32), *(part.gaps for part in parts)])
    order = np.argsort(gaps, kind="stable")
    return Matches(pairs[:, order], gaps[order])


def _outlines(pixels: Pixels, rows: Rows) -> Floats:
    chunks = np.split(rows, range(8 * CHUNK, len(rows), 8 * CHUNK))
    outlined = in_threads(lambda chunk: alignment.outlines(_thumbnails(pixels, chunk)), chunks)
    return np.concatenate(list(outlined))


def _thumbnails(pixels: Pixels, rows: Rows) -> Floats:
    """N x SIDE x SIDE, in grey."""
    size = (alignment.SIDE, alignment.SIDE)
    small = np.array(
        [cv2.resize(pixels[row], size, interpolation=cv2.INTER_AREA) for row in rows], np.float32
    )
    return small if small.ndim == 3 else small @ np.full(3, 1 / 3, np.float32)
