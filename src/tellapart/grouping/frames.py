"""Finding copies of a picture and frames of one video, quickly enough for every run.

All but exact copies are judged on 8 x 8 thumbnails, one class at a time:

- Resized or recompressed copies have almost the same thumbnail.
- Frames of one video can differ more than two people's 1s do, so no fixed distance tells them. A class
  is searched for frames only if a sample of it shows their signs: nearest neighbours that are next in
  file order, or that stand out from the crowd behind them.
"""

from collections.abc import Iterator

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
SORTINGS = 8  # each is another chance for two copies to land side by side, for another sort
WINDOW = 3  # how many places apart they may land
CODE_SLACK = 8  # of 64 bits; pairs whose codes differ in more are not compared

CROWD = 24  # the rank of the neighbour that stands for "another picture of this class"
SAMPLE = 32  # images of a class that are checked for signs of frames
RUN_SIGN = 0.2  # a class is in runs if over this share of nearest neighbours are next in file order
CLUMP_SIGN = 0.65  # it is in clumps if they are typically under this share of the crowd's distance
CELL = 1024  # images compared all against all: more finds more frames in shuffled data, more slowly
RUN_RANK = 10  # in runs, the next file is another frame if it is among this many nearest
STANDS_OUT = 0.7  # in clumps, any image at under this share of the crowd's distance is
CLUMP_LIMIT = 32  # the largest group made without the support of order, where chaining is likeliest
DARK = 16  # added before the logarithm, so that noise in shadows does not count as detail
FRAME_TINT = 8.0  # the weight of colour against brightness, since frames keep it better than outline


def group_alike(pixels: Pixels, labels: Labels, exact: Rows, parts: Rows) -> Rows:
    """A number for each image, shared by near-duplicates.

    Only `exact` copies, which share a number, can join two classes. Only copies can join two `parts`: frames
    are a guess, which must not cost a validation image its place.
    """
    _, first, copy = np.unique(exact, return_index=True, return_inverse=True)
    distinct = np.sort(first)
    classes = [distinct[places] for places in rows_by_class(labels[distinct]) if len(places) > 1]

    copies, signs = [], {}
    for number, rows in enumerate(classes):
        thumbnails = _thumbnails(pixels, rows, SIDE)
        copies.append(_copies(thumbnails))
        if len(rows) > CROWD:
            signs[number] = _signs_of_frames(pixels, rows, _looks(thumbnails))
    overall = sum(signs.values()) / max(1, len(signs))

    groups = np.arange(len(pixels))
    for number, rows in enumerate(classes):
        # A class that is one long video is cut in pieces, or none of it could be held out.
        limit = max(4, len(rows) // 3)
        links = [(copies[number], limit)]
        if number in signs:
            # One sample is noisy, and a set's classes tend to be collected in the same way.
            in_order, nearness = (signs[number] + overall) / 2
            if in_order > RUN_SIGN:
                frames = _runs(_looks(_thumbnails(pixels, rows, SIDE)))
                links.append((neighbours.within_parts(frames, parts[rows]), limit))
            elif nearness < CLUMP_SIGN:
                frames = _clumps(_looks(_thumbnails(pixels, rows, SIDE)))
                links.append((neighbours.within_parts(frames, parts[rows]), min(limit, CLUMP_LIMIT)))
        groups[rows] = rows[neighbours.join(len(rows), links)]
    return groups[first[copy]]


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
    """Pairs with almost equal thumbnails.

    An image's code says which side of 64 random planes it is on. Copies have nearly the same code,
    so sorting by it, from several starting bits, brings them together without comparing all pairs.
    """
    points = _weigh_tint(thumbnails, COPY_TINT)
    count = len(points)
    if count <= CROWD:
        pairs = np.array(np.triu_indices(count, 1))
    else:
        planes = np.random.default_rng(0).standard_normal((points.shape[1], 64), np.float32)
        sides = points @ planes
        codes = np.packbits(sides > sides.mean(axis=0), axis=1).view(np.uint64).ravel()
        turns = np.arange(1, 64, 64 // SORTINGS, dtype=np.uint64)[:, None]
        orders = np.argsort(codes << turns | codes >> 64 - turns, axis=1)
        lined_up = codes[orders]
        found = []
        for gap in range(1, WINDOW + 1):
            close = np.bitwise_count(lined_up[:, gap:] ^ lined_up[:, :-gap]) <= CODE_SLACK
            one, other = orders[:, gap:][close], orders[:, :-gap][close]
            found.append(np.minimum(one, other) * count + np.maximum(one, other))
        keys = np.sort(np.concatenate(found))
        pairs = np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], count))
    allowed = COPY_TOLERANCE * points.std(axis=1) + COPY_NOISE
    return _best_first(pairs, _gaps(points, pairs) / points.shape[1] / allowed[pairs].max(axis=0) ** 2)


def _signs_of_frames(pixels: Pixels, rows: Rows, points: Floats) -> NDArray[np.float64]:
    """How often, beyond chance, the nearest image is next in order; and how near it is, beside the crowd."""
    sample = np.linspace(0, len(rows) - 1, min(SAMPLE, len(rows))).astype(np.intp)
    distances = neighbours.distances(points, sample)
    rank = _crowd_rank(len(rows))
    nearest, crowd = distances.argmin(axis=1), np.argpartition(distances, rank, axis=1)[:, rank]
    fine = _looks(_thumbnails(pixels, rows[np.concatenate([sample, nearest, crowd])], FINE_SIDE))
    own, near, far = np.split(fine, 3)
    nearness = np.sqrt((squares(own - near) + 1e-6) / (squares(own - far) + 1e-6))
    return np.array([np.mean(np.abs(nearest - sample) == 1) - 2 / len(rows), np.median(nearness)])


def _runs(points: Floats) -> Rows:
    """Pairs that are next in order, and among each other's nearest."""
    reach = np.empty(len(points), np.float32)
    for cell, distances in _cells(points):
        reach[cell] = _ranked(distances, min(RUN_RANK, len(points) // 8))
    pairs = np.array([np.arange(len(points) - 1), np.arange(1, len(points))])
    return _best_first(pairs, _gaps(points, pairs) / reach[pairs].max(axis=0))


def _clumps(points: Floats) -> Rows:
    """Pairs that are much nearer to each other than to the crowd."""
    pairs, scores = [], []
    for cell, distances in _cells(points):
        reach = STANDS_OUT**2 * _ranked(distances, _crowd_rank(len(points)))
        distances /= np.minimum(reach, reach[:, None])
        one, other = np.nonzero(np.triu(distances < 1))
        pairs.append(cell[np.array([one, other])])
        scores.append(distances[one, other])
    return _best_first(np.hstack(pairs), np.hstack(scores))


def _crowd_rank(count: int) -> int:
    return min(CROWD, count // 4)


def _looks(thumbnails: Floats) -> Floats:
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
    return np.maximum(np.partition(distances, rank, axis=1)[:, rank], 1e-6)


def _gaps(points: Floats, pairs: Rows) -> Floats:
    """The squared distance within each pair."""
    parts = np.array_split(pairs, 1 + pairs.shape[1] * points.shape[1] // CHUNK_VALUES, axis=1)
    return np.concatenate([squares(points[one] - points[other]) for one, other in parts])


def _best_first(pairs: Rows, scores: Floats) -> Rows:
    """The pairs, 2 x M, that score under 1."""
    kept = np.flatnonzero(scores < 1)
    return pairs[:, kept[np.argsort(scores[kept], kind="stable")]]
