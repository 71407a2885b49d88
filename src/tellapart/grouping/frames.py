"""Finding copies of a picture and frames of one video, quickly enough for every run.

All but exact copies are judged on 8 x 8 thumbnails, one class at a time:

- Resized or recompressed copies have almost the same thumbnail.
- Frames of one video can differ more than two people's 1s do, so no fixed distance tells them. A class
  is searched for frames only if a sample of it shows their signs: nearest neighbours that are next in
  file order, or that are much nearer than the class's other pictures.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, Pixels, Rows
from tellapart.core.splitting import rows_by_class
from tellapart.imaging import neighbours
from tellapart.imaging.fitting import LUMA
from tellapart.imaging.neighbours import squares

SIDE = 8  # of a thumbnail: smaller forgives more blur and motion, and confuses more images
FINE_SIDE = 24  # of the thumbnails that confirm a sign of frames; thin strokes vanish in coarse ones
CHUNK_VALUES = 1 << 17  # turned into floats at once; they should stay in the processor's cache

COPY_TOLERANCE = 0.07  # how far a copy's thumbnail may be off, as a share of its contrast
COPY_NOISE = 0.1  # grey levels that it may be off besides; more would chain faint drawings together
COPY_TINT = 0.25  # the weight of colour against brightness, since JPEG keeps little of it
FEW_IMAGES = 24  # in a class this small, all pairs are compared, and no frames are sought
CODE_BITS = 64
SORTINGS = 8  # each is another chance for two copies to land side by side, for another sort
WINDOW = 3  # how many places apart they may land
CODE_SLACK = 8  # bits; pairs whose codes differ in more are not compared

UNRELATED_RANK = 24  # the neighbour that is taken to be another picture of the class, and no frame
SAMPLE = 32  # images of a class that are checked for signs of frames
RUN_SIGN = 0.2  # a class is in runs if over this share of nearest neighbours are next in file order
CLUMP_SIGN = 0.65  # it is in clumps if they are typically under this share of an unrelated image's distance
CELL = 1024  # images compared all against all: more finds more frames in shuffled data, more slowly
RUN_RANK = 10  # in runs, the next file is another frame if it is among this many nearest
STANDS_OUT = 0.7  # in clumps, any image at under this share of an unrelated image's distance is a frame
CLUMP_LIMIT = 32  # the largest group made without the support of order, where chaining is likeliest
DARK = 16  # added before the logarithm, so that noise in shadows does not count as detail
FRAME_TINT = 8.0  # the weight of colour against brightness, since frames keep it better than outline
TINY = 1e-6  # against dividing by zero


class _Signs(NamedTuple):
    """The evidence that a class is made of frames, from a sample of its images."""

    in_order: float  # how often, beyond chance, the nearest image is next in file order
    nearness: float  # the nearest image's typical distance, as a share of an unrelated image's


def group_alike(pixels: Pixels, labels: Labels, exact: Rows, parts: Rows) -> Rows:
    """A number for each image, shared by near-duplicates.

    Only `exact` copies, which share a number, can join two classes. Only copies can join two `parts`: frames
    are a guess, which must not cost a validation image its place.
    """
    _, first, copy_of = np.unique(exact, return_index=True, return_inverse=True)
    distinct = np.sort(first)
    classes = [distinct[places] for places in rows_by_class(labels[distinct]) if len(places) > 1]

    copies = []
    signs: dict[int, _Signs] = {}  # by class
    for number, rows in enumerate(classes):
        thumbnails = _thumbnails(pixels, rows, SIDE)
        copies.append(_copies(thumbnails))
        if len(rows) > FEW_IMAGES:
            signs[number] = _signs_of_frames(pixels, rows, _frame_points(thumbnails))
    signs = _blended(signs)

    groups = np.arange(len(pixels))
    for number, rows in enumerate(classes):
        # A class that is one long video is cut in pieces, or none of it could be held out.
        limit = max(4, len(rows) // 3)
        links = [(copies[number], limit)]
        if number in signs:
            if signs[number].in_order > RUN_SIGN:
                frames = _runs(_frame_points(_thumbnails(pixels, rows, SIDE)))
                links.append((neighbours.within_parts(frames, parts[rows]), limit))
            elif signs[number].nearness < CLUMP_SIGN:
                frames = _clumps(_frame_points(_thumbnails(pixels, rows, SIDE)))
                links.append((neighbours.within_parts(frames, parts[rows]), min(limit, CLUMP_LIMIT)))
        groups[rows] = rows[neighbours.join(len(rows), links)]
    return groups[first[copy_of]]


def _thumbnails(pixels: Pixels, rows: Rows, side: int) -> Floats:
    """Block averages, N x blocks x C."""
    _, height, width, channels = pixels.shape
    down = _averaging(height, side).T
    across = np.kron(_averaging(width, side), np.eye(channels, dtype=np.float32))
    chunk = max(1, CHUNK_VALUES // pixels[0].size)
    parts = []
    for start in range(0, len(rows), chunk):
        images = pixels[rows[start : start + chunk]].reshape(-1, height, width * channels)
        parts.append((down @ images.astype(np.float32)).reshape(-1, width * channels) @ across)
    return np.concatenate(parts).reshape(len(rows), -1, channels)


def _averaging(length: int, side: int) -> Floats:
    """The matrix, length x blocks, that averages a line of pixels in equal blocks."""
    edges = np.linspace(0, length, min(side, length) + 1, dtype=np.float32)
    return np.diff(np.clip(edges - np.arange(length, dtype=np.float32)[:, None], 0, 1)) / edges[1]


def _copies(thumbnails: Floats) -> Rows:
    """Pairs, 2 x M, with almost equal thumbnails."""
    points = _weigh_tint(thumbnails, COPY_TINT)
    if len(points) <= FEW_IMAGES:
        pairs = np.array(np.triu_indices(len(points), 1))
    else:
        pairs = _pairs_with_close_codes(points)
    allowed = COPY_TOLERANCE * points.std(axis=1) + COPY_NOISE
    mean_squared_gaps = _gaps(points, pairs) / points.shape[1]
    return _best_first(pairs, mean_squared_gaps / allowed[pairs].max(axis=0) ** 2)


def _pairs_with_close_codes(points: Floats) -> Rows:
    """The pairs, 2 x M, that are worth comparing, by locality-sensitive hashing.

    A point's code has a bit for each of some random planes, which says what side of it the point is on.
    Copies have nearly the same code, so sorting the codes brings them together. That fails if they differ
    in a leading bit, so the sorting is repeated with other bits in the lead.
    """
    count = len(points)
    planes = np.random.default_rng(0).standard_normal((points.shape[1], CODE_BITS), np.float32)
    sides = points @ planes
    codes = np.packbits(sides > sides.mean(axis=0), axis=1).view(np.uint64).ravel()

    shifts = np.arange(1, CODE_BITS, CODE_BITS // SORTINGS, dtype=np.uint64)
    orders = np.argsort(_rotate_left(codes, shifts[:, None]), axis=1)  # SORTINGS x N
    sorted_codes = codes[orders]
    found = []  # each pair as one number, so that repeats can be dropped
    for gap in range(1, WINDOW + 1):
        differing_bits = np.bitwise_count(sorted_codes[:, gap:] ^ sorted_codes[:, :-gap])
        close = differing_bits <= CODE_SLACK
        one, other = orders[:, gap:][close], orders[:, :-gap][close]
        found.append(np.minimum(one, other) * count + np.maximum(one, other))
    keys = np.sort(np.concatenate(found))
    is_new = np.diff(keys, prepend=-1) > 0
    return np.array(np.divmod(keys[is_new], count))


def _rotate_left(codes: NDArray[np.uint64], shifts: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Shift each code's bits left. Those that fall off the top come back at the bottom."""
    return (codes << shifts) | (codes >> (CODE_BITS - shifts))


def _signs_of_frames(pixels: Pixels, rows: Rows, points: Floats) -> _Signs:
    """For one class, whose `rows` have these `points`."""
    sample = np.linspace(0, len(rows) - 1, min(SAMPLE, len(rows))).astype(np.intp)
    distances = neighbours.distances(points, sample)
    rank = _unrelated_rank(len(rows))
    nearest = distances.argmin(axis=1)
    unrelated = np.argpartition(distances, rank, axis=1)[:, rank]

    by_chance = 2 / len(rows)  # an image has two neighbours in file order
    in_order = np.mean(np.abs(nearest - sample) == 1) - by_chance

    fine = _thumbnails(pixels, rows[np.concatenate([sample, nearest, unrelated])], FINE_SIDE)
    own, near, far = np.split(_frame_points(fine), 3)
    nearness = np.sqrt((squares(own - near) + TINY) / (squares(own - far) + TINY))
    return _Signs(float(in_order), float(np.median(nearness)))


def _blended(signs: dict[int, _Signs]) -> dict[int, _Signs]:
    """Each class's signs, moved halfway to the mean of all classes'.

    One sample is noisy, and a set's classes tend to be collected in the same way.
    """
    if not signs:
        return signs
    overall = np.mean(list(signs.values()), axis=0)
    return {number: _Signs(*(overall + own) / 2) for number, own in signs.items()}


def _runs(points: Floats) -> Rows:
    """Pairs that are next in order, and among each other's nearest."""
    reach = np.empty(len(points), np.float32)
    for cell, distances in _cells(points):
        reach[cell] = _ranked(distances, min(RUN_RANK, len(points) // 8))
    pairs = np.array([np.arange(len(points) - 1), np.arange(1, len(points))])
    return _best_first(pairs, _gaps(points, pairs) / reach[pairs].max(axis=0))


def _clumps(points: Floats) -> Rows:
    """Pairs that are much nearer to each other than to unrelated images."""
    pairs, scores = [], []
    for cell, distances in _cells(points):
        reach = STANDS_OUT**2 * _ranked(distances, _unrelated_rank(len(points)))
        distances /= np.minimum(reach, reach[:, None])
        one, other = np.nonzero(np.triu(distances < 1))
        pairs.append(cell[np.array([one, other])])
        scores.append(distances[one, other])
    return _best_first(np.hstack(pairs), np.hstack(scores))


def _unrelated_rank(count: int) -> int:
    return min(UNRELATED_RANK, count // 4)


def _frame_points(thumbnails: Floats) -> Floats:
    """Points, N x D, that move little from frame to frame."""
    points = _weigh_tint(np.log(thumbnails + DARK), FRAME_TINT)
    return points - points.mean(axis=0)  # centred, for precision in distances


def _weigh_tint(thumbnails: Floats, weight: float) -> Floats:
    """Flat points, with each block's departure from grey scaled by `weight`."""
    if thumbnails.shape[2] == 1:
        return thumbnails[:, :, 0]
    mix = weight * np.eye(3, dtype=np.float32) + (1 - weight) * LUMA[:, None]
    return (thumbnails.reshape(-1, 3) @ mix).reshape(len(thumbnails), -1)


def _cells(points: Floats) -> Iterator[tuple[Rows, Floats]]:
    """Parts of the points, with all their distances."""
    for rows in neighbours.cells(points, np.arange(len(points)), CELL, neighbours.along_wide_spread):
        yield rows, neighbours.distances(points[rows])


def _ranked(distances: Floats, rank: int) -> Floats:
    """Each row's distance to the first point beyond its `rank` nearest; never zero."""
    return np.maximum(np.partition(distances, rank, axis=1)[:, rank], TINY)


def _gaps(points: Floats, pairs: Rows) -> Floats:
    """The squared distance within each pair."""
    parts = np.array_split(pairs, 1 + pairs.shape[1] * points.shape[1] // CHUNK_VALUES, axis=1)
    return np.concatenate([squares(points[one] - points[other]) for one, other in parts])


def _best_first(pairs: Rows, scores: Floats) -> Rows:
    """The pairs, 2 x M, that score under 1."""
    kept = np.flatnonzero(scores < 1)
    return pairs[:, kept[np.argsort(scores[kept], kind="stable")]]
