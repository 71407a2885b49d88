"""Finding likely copies of one picture among many thumbnails: exact, resized or recompressed.

Each image is described by its lowest spatial frequencies, which JPEG keeps and resizing only damps. The
gap between two images is what is left of their difference once that damping has been fitted and removed.

No fixed gap tells a copy, since two people's 1s can be closer than a photo is to its own thumbnail. So a
pair is judged beside the crowd of its nearest neighbours. Two distinct images differ in the ways that the
crowd's members differ from each other, such as slant and position. A copy's noise points nowhere special.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Pixels, Rows
from tellapart.core.threads import in_threads
from tellapart.imaging.fitting import LUMA
from tellapart.imaging.hashes import fingerprints
from tellapart.imaging.neighbours import join, nearest, squares

SIDE = 32  # images are best given at about this size; finer detail is not used
BAND = 16  # half-waves across the image; more tell strokes apart better, and forgive less resizing
TINT_BAND = 2
TINT = 0.3  # the weight of colour against brightness, since JPEG keeps little of it
MEAN = 0.25  # the weight of the mean, which JPEG moves by a grey level or so; much for faint strokes
SEARCH_BLUR = 4.0  # neighbours are sought in a blurred view, where a blurred copy lies near its original
CELL = 192  # images compared all against all
TREES = 8  # each is another chance for two copies to share a cell
CROWD = 12  # neighbours of each image
CHUNK = 256  # images worked on at once; they should stay in the processor's cache
RIDGE = 1e-3  # keeps the fit of a blur solvable for flat and one-wave images

# Limits on a copy's gap. Higher ones find harsher recompression, and flag more look-alikes.
OF_CONTRAST = 0.27  # of the image's contrast
OF_CROWD = 0.7  # of the gap to the farthest neighbour
ALONG_CROWD = 0.115  # on the part that the crowd could explain, of the geometric mean of those two
WITHOUT_CROWD = 0.15  # of the contrast, where there are too few images for a crowd
PLAINLY = 0.03  # of the contrast, or of the set's spread if less; then the crowd may be all copies
NOISE = 0.1  # grey levels by which even flat images may differ
OF_GRAIN = 1.05  # unrelated noise of equal strength gives the square root of 2

Mask = NDArray[np.bool_]


class Candidates(NamedTuple):
    likely: Rows  # M x 2: pairs that look like copies
    # K x 3: an image, its closest neighbour and its farthest. The images are so alike that a copy would not
    # stand out at this size.
    possible: Rows


def group_pairs(count: int, pairs: Rows) -> Rows:
    """A number for each of `count` images, shared by those that M x 2 pairs connect."""
    return join(count, [(pairs.T, count)])


def find_candidates(pixels: Pixels) -> Candidates:
    """The pairs of thumbnails that may be copies. Time and memory grow about as their number does."""
    _, distinct, same = np.unique(fingerprints(pixels), return_index=True, return_inverse=True)
    firsts = distinct[same]
    repeats = np.flatnonzero(firsts != np.arange(len(pixels)))
    pairs = np.column_stack([firsts[repeats], repeats])
    if len(distinct) < 2:
        return Candidates(pairs, np.empty((0, 3), np.intp))
    near = _near_candidates(pixels, distinct)
    likely = np.sort(np.vstack([pairs, near.likely]), axis=1)
    return Candidates(np.unique(likely, axis=0), near.possible)


def _near_candidates(pixels: Pixels, distinct: Rows) -> Candidates:
    """The candidates among the `distinct` rows, no two of which have the very same pixels."""
    points, frequencies = _describe(pixels, distinct)
    low = frequencies < 1 / SEARCH_BLUR
    blurred = np.ascontiguousarray(points[:, low] * np.exp(-SEARCH_BLUR * frequencies[low]))
    crowds = nearest(blurred, min(CROWD, len(points) - 1), CELL, TREES)
    spread = float(np.sqrt(blurred.var(axis=0).sum()))
    parts = (slice(start, start + CHUNK) for start in range(0, len(points), CHUNK))
    judged = in_threads(lambda part: _judge(points[part], points[crowds[part]], frequencies, spread), parts)
    gaps, plain, likely = map(np.concatenate, zip(*judged, strict=True))
    stands_out_for_neighbour = gaps < OF_CROWD * gaps.max(axis=1)[crowds]
    image, place = np.nonzero(plain | (likely & stands_out_for_neighbour))
    pairs = distinct[np.array([image, crowds[image, place]])]
    pairs = pairs[:, ~_differ_in_grain(pixels, pairs)]

    contrast = np.sqrt(np.einsum("nd,nd,d->n", points, points, frequencies > 0))
    alike = np.flatnonzero(gaps.min(axis=1) < PLAINLY * contrast)
    closest = crowds[alike, gaps[alike].argmin(axis=1)]
    farthest = crowds[alike, gaps[alike].argmax(axis=1)]
    return Candidates(pairs.T, distinct[np.column_stack([alike, closest, farthest])])


def _judge(own: Floats, crowds: Floats, frequencies: Floats, spread: float) -> tuple[Floats, Mask, Mask]:
    """For N x D images and their N x K x D neighbours: the gaps, the plain copies and the likely ones."""
    residuals = _unexplained(own[:, None], crowds, frequencies)
    gaps = np.sqrt(squares(residuals))
    contrast = np.sqrt(squares(own[:, frequencies > 0]))[:, None]
    reach = gaps.max(axis=1, keepdims=True)  # the gap to the farthest neighbour
    likely = np.zeros(gaps.shape, bool)
    if crowds.shape[1] < CROWD:
        return gaps, gaps < WITHOUT_CROWD * contrast + NOISE, likely
    plain = gaps < PLAINLY * np.minimum(contrast, spread) + NOISE
    image, place = np.nonzero(~plain & (gaps < np.minimum(OF_CONTRAST * contrast, OF_CROWD * reach)))
    # For each close pair: how much of its difference lies along the ways in which the other neighbours vary.
    rest = np.arange(CROWD - 1)
    other_places = np.where(rest < place[:, None], rest, rest + 1)
    others = crowds[image[:, None], other_places]
    ways = np.linalg.qr((others[:, 1:] - others[:, :1]).mT)[0]  # M x D x (K - 2), orthonormal
    along = np.sqrt(squares((residuals[image, place, None] @ ways)[:, 0]))
    likely[image, place] = along < ALONG_CROWD * np.sqrt(contrast * reach)[image, 0]
    return gaps, plain, likely


def _differ_in_grain(pixels: Pixels, pairs: Rows) -> Mask:
    """Whether each of 2 x M pairs has noise of its own, as two takes of one scene have.

    A copy keeps its original's grain or loses it, so their difference is no grainier than the original.
    """
    differ = np.zeros(pairs.shape[1], bool)
    for start in range(0, len(differ), CHUNK):
        grey = pixels[pairs[:, start : start + CHUNK]].mean(axis=-1, dtype=np.float32)
        one, other = np.diff(grey.reshape(*grey.shape[:2], -1), prepend=0)
        first, second, between = np.median(np.abs([one, other, one - other]), axis=-1)
        differ[start : start + CHUNK] = between > OF_GRAIN * np.maximum(first, second) + 1
    return differ


def _describe(pixels: Pixels, rows: Rows) -> tuple[Floats, Floats]:
    """N x D cosine coefficients in grey levels, and each one's squared frequency as a share of the band's."""
    _, height, width, channels = pixels.shape
    frequencies = (np.square(np.mgrid[:BAND, :BAND]).sum(axis=0) / BAND**2).ravel().astype(np.float32)
    basis = np.kron(_waves(height, BAND), _waves(width, BAND))[:, frequencies < 1]
    basis[:, 0] *= MEAN
    frequencies = frequencies[frequencies < 1]
    if channels == 3:
        tint = np.kron(_waves(height, TINT_BAND), _waves(width, TINT_BAND))
        blue_and_red = TINT * (np.eye(3, dtype=np.float32)[:, ::2] - LUMA[:, None])
        basis = np.hstack([np.kron(basis, LUMA[:, None]), np.kron(tint, blue_and_red)])
        frequencies = np.pad(frequencies, (0, 2 * TINT_BAND**2))
    points = np.empty((len(rows), len(frequencies)), np.float32)
    for start in range(0, len(rows), CHUNK):
        images = pixels[rows[start : start + CHUNK]]
        points[start : start + CHUNK] = images.reshape(len(images), -1).astype(np.float32) @ basis
    return points, frequencies


def _waves(length: int, count: int) -> Floats:
    """length x count: the cosine transform, scaled so that squared coefficients add up to a mean square."""
    waves = np.cos(np.pi * np.outer(np.arange(length) + 0.5, np.arange(count)) / length) / length
    waves[:, 1:] *= 2**0.5
    waves[:, length:] = 0
    return waves.astype(np.float32)


def _unexplained(one: Floats, other: Floats, frequencies: Floats) -> Floats:
    """The difference that no blur explains.

    A blur scales each coefficient by a smooth function of its frequency f, so the difference that it makes
    is about (a f^2 + b f^4) times the pair's sum. This is the residual of the least-squares a and b.
    """
    difference, total = one - other, one + other
    powers = frequencies[:, None] ** np.arange(1, 5, dtype=np.float32)
    # The normal equations are [[aa, ab], [ab, bb]] @ (a, b) = (ay, by). Cramer's rule solves them.
    ay, by = np.moveaxis((difference * total) @ powers[:, :2], -1, 0)
    aa, ab, bb = np.moveaxis((total * total) @ powers[:, 1:], -1, 0)
    aa = aa * (1 + RIDGE) + RIDGE
    bb = bb * (1 + RIDGE) + RIDGE
    determinant = aa * bb - ab**2
    a_and_b = np.stack([bb * ay - ab * by, aa * by - ab * ay], axis=-1) / determinant[..., None]
    return difference - total * (a_and_b @ powers[:, :2].T)
