"""Laying one thumbnail over another, however it was turned, mirrored, cropped or exposed.

A thumbnail is NaN where it shows nothing, as in the corners that turning a picture leaves blank.
A pose is a 2 x 3 affine matrix from one image's coordinates to another's. Both axes run from -1 to 1.
Matching has two steps. `rough_matches` tries a fixed bank of poses on a blurred view, and
`aligned_correlations` improves each pose by Gauss-Newton steps and then compares the fine detail.
"""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from tellapart.core.dataset import Floats, Rows
from tellapart.imaging.neighbours import squares

SIDE = 32  # of a thumbnail, in pixels


class Scale(NamedTuple):
    """One size of detail, and the disc of points at which it is compared."""

    finest: float  # the blur that is kept, in pixels
    coarsest: float  # the blur that is taken away, with the lighting
    across: int  # points across the disc
    radius: float  # of the disc. It leaves out the corners, which turning and cropping lose.


OUTLINE = Scale(1.3, 4.5, across=9, radius=0.62)
ALIGNING = (Scale(1.0, 3.8, across=13, radius=0.72), Scale(0.5, 2.2, across=20, radius=0.72))
DETAIL = Scale(0.3, 1.3, across=26, radius=0.8)

# The bank of poses. Its steps are about what the blur of an outline forgives.
TURNS = 24
ZOOMS = (0.8, 1.0, 1.25)
SHIFTS = (-0.15, 0.0, 0.15)
# Crops are commonest without a turn, so upright poses reach further.
FAR_ZOOMS = (0.72, 0.85, 1.0, 1.18, 1.38)
FAR_SHIFTS = (-0.24, -0.12, 0.0, 0.12, 0.24)
SLANTS = np.radians(np.arange(-32, 33, 8))
FARTHEST_SHIFTS = tuple(np.linspace(-0.6, 0.6, 11))

RINGS = 4
WAVES = 5

LEAST_OVERLAP = 0.45  # the share of the disc that two images must both show; less can agree by chance

STEPS = 4  # of Gauss-Newton, at each scale
LONGEST_STEP = 0.1
DAMPING = 0.01  # keeps a step short along a direction that the image does not show, such as along stripes
FAINT = 0.1  # detail under this share of an image's mean energy is not made as strong as the rest
GRAIN = 0.05  # the same, in squared grey levels, for images with no detail at all

_SAME_PLACE = np.eye(2, 3, dtype=np.float32)


def pose_bank(aspect: float, *, wide: bool) -> Floats:
    """P x 2 x 3: every turn, mirror, zoom and shift, for originals whose width over height is `aspect`.

    A `wide` bank also lets turned pictures reach far, and takes about twice as long to try.
    """
    any_angle = [_turn(2 * np.pi * step / TURNS, aspect) for step in range(TURNS)]
    # A picture that is turned on its side swaps its width and height, so its thumbnail turns as a square.
    on_its_side = [_turn(angle, 1) for angle in (np.pi / 2, -np.pi / 2)]
    poses = _poses(any_angle + on_its_side, ZOOMS, SHIFTS)
    poses += _poses([_turn(0, 1), _turn(np.pi, 1)], FAR_ZOOMS, FAR_SHIFTS)
    if wide:
        poses += _poses([_turn(angle, aspect) for angle in SLANTS], ZOOMS[1:2], FARTHEST_SHIFTS)
        poses += _poses([_turn(0, 1)], FAR_ZOOMS[::4], FARTHEST_SHIFTS)
    return np.array(poses, np.float32)


def _turn(angle: float, aspect: float) -> Floats:
    """The 2 x 2 matrix that turns a picture within its frame, as a square thumbnail shows it."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin / aspect], [sin * aspect, cos]], np.float32)


def _poses(turns: list[Floats], zooms: tuple[float, ...], shifts: tuple[float, ...]) -> list[Floats]:
    mirrors = ([1, 1], [-1, 1])
    choices = product(turns, mirrors, zooms, shifts, shifts)
    return [np.column_stack([turn * mirror * zoom, (x, y)]) for turn, mirror, zoom, x, y in choices]


def outlines(thumbnails: Floats) -> Floats:
    """N x D: a blurred view of N x SIDE x SIDE thumbnails. The product of two is their correlation."""
    return _normalised(_sample(_band(thumbnails, OUTLINE), np.arange(len(thumbnails)), _SAME_PLACE, OUTLINE))


def profiles(outlines: Floats) -> Floats:
    """N x P: a summary of each outline that hardly changes when the picture is turned or mirrored.

    It holds the strength of the first few waves around each of a few rings.
    """
    x, y, _ = _disc(OUTLINE)
    ring_of = np.hypot(x, y) / OUTLINE.radius * (RINGS - 1)
    rings = (1 - np.abs(ring_of - np.arange(RINGS)[:, None])).clip(0)  # RINGS x D
    waves = np.exp(1j * np.arange(WAVES)[:, None] * np.arctan2(y, x))  # WAVES x D
    basis = (rings[:, None] * waves / np.sqrt(squares(rings))[:, None, None]).reshape(-1, len(x))
    strengths = outlines @ basis.T.astype(np.complex64)
    is_mean = np.arange(len(basis)) % WAVES == 0  # a ring's mean keeps its sign in every pose
    return np.where(is_mean, strengths.real, np.abs(strengths))


def rough_matches(
    thumbnails: Floats, others: Floats, shortlists: Rows, bank: Floats, ranks: Rows
) -> tuple[Rows, Floats]:
    """Rank each of N thumbnails' shortlists. Gives the rows at `ranks`, and the pose from each of them.

    `others` holds outlines, and N x S `shortlists` holds rows of it. Rank 0 is the best match.
    """
    places = _in_pixels(bank @ _disc(OUTLINE))
    x, y = np.ascontiguousarray(places[:, 0]), np.ascontiguousarray(places[:, 1])
    matches, poses = [], []
    for image, shortlist in zip(_band(thumbnails, OUTLINE), shortlists, strict=True):
        views = _normalised(_interpolate(image, x, y))  # P x D
        correlations = others[shortlist] @ views.T
        best_pose = correlations.argmax(axis=1)
        best = np.argsort(-correlations[np.arange(len(shortlist)), best_pose])[ranks]
        matches.append(shortlist[best])
        poses.append(bank[best_pose[best]])
    return np.array(matches), np.array(poses)


def aligned_correlations(thumbnails: Floats, fixed: Rows, moving: Rows, poses: Floats) -> Floats:
    """How well the detail of each pair agrees, from -1 to 1, once its rough pose has been improved.

    `fixed` and `moving` are rows of `thumbnails`. Each pose leads from the fixed image to the moving one.
    """
    poses = poses.copy()
    for scale in ALIGNING:
        images = _band(thumbnails, scale)
        targets, solvers = (values[fixed] for values in _step_solvers(images, scale))
        for _ in range(STEPS):
            views = _normalised(_sample(images, moving, poses, scale))
            agreement = np.einsum("nd,nd->n", views, targets)[:, None]
            errors = views / np.maximum(agreement, 0.5) - targets
            steps = (solvers @ errors[:, :, None]).reshape(-1, 2, 3)
            poses -= poses[:, :, :2] @ steps.clip(-LONGEST_STEP, LONGEST_STEP)
    images = _band(thumbnails, DETAIL)
    shown = np.isfinite(thumbnails).astype(np.float32)
    shown[:, [0, -1]] = shown[:, :, [0, -1]] = 0  # points outside a picture land on its border
    in_both = _sample(shown, fixed, _SAME_PLACE, DETAIL) * _sample(shown, moving, poses, DETAIL)
    targets = _normalised(in_both * _sample(images, fixed, _SAME_PLACE, DETAIL))
    views = _normalised(in_both * _sample(images, moving, poses, DETAIL))
    overlap = np.minimum(1, in_both.mean(axis=1) / LEAST_OVERLAP)
    return overlap * np.einsum("nd,nd->n", views, targets)


def _step_solvers(images: Floats, scale: Scale) -> tuple[Floats, Floats]:
    """Each image's own view, N x D, and the N x 6 x D matrix that turns a difference from it into a step."""
    rows, points, half_pixel = np.arange(len(images)), _disc(scale), 1 / SIDE
    views = _sample(images, rows, _SAME_PLACE, scale)
    slopes = []
    for axis in range(2):
        nudge = np.zeros_like(_SAME_PLACE)
        nudge[axis, 2] = half_pixel
        ahead, behind = (_sample(images, rows, _SAME_PLACE + way * nudge, scale) for way in (1, -1))
        slopes.append((ahead - behind)[:, None] / (2 * half_pixel) * points)
    lengths = np.sqrt(squares(views - views.mean(axis=1, keepdims=True))) + 1e-6
    jacobians = np.concatenate(slopes, axis=1) / lengths[:, None, None]
    curvatures = jacobians @ jacobians.mT
    damping = DAMPING * np.trace(curvatures, axis1=1, axis2=2) / 6 + 1e-6
    curvatures += damping[:, None, None] * np.eye(6, dtype=np.float32)
    solvers = np.linalg.inv(curvatures) @ jacobians
    return _normalised(views), solvers.astype(np.float32, copy=False)


def _band(thumbnails: Floats, scale: Scale) -> Floats:
    """Detail of one size, with its contrast evened out, so that neither light nor one hard edge counts."""
    blank = np.isnan(thumbnails)
    if blank.any():  # average only what is shown
        shown, values = (~blank).astype(np.float32), np.nan_to_num(thumbnails)
        fine, coarse = (_blur(values, width) / (_blur(shown, width) + 1e-6) for width in scale[:2])
        detail = (fine - coarse) * shown
    else:
        detail = _blur(thumbnails, scale.finest) - _blur(thumbnails, scale.coarsest)
    energy = _blur(detail * detail, 2 * scale.coarsest)
    return detail / np.sqrt(energy + FAINT * energy.mean(axis=(1, 2), keepdims=True) + GRAIN)


def _blur(images: Floats, width: float) -> Floats:
    places = np.arange(SIDE, dtype=np.float32)
    kernel = np.exp(-0.5 * ((places[:, None] - places) / width) ** 2)
    kernel[kernel < 1e-6] = 0  # tinier numbers only slow the processor
    kernel /= kernel.sum(axis=1, keepdims=True)
    return kernel @ (images.reshape(-1, SIDE) @ kernel.T).reshape(images.shape)


def _disc(scale: Scale) -> Floats:
    """3 x D: the x, y and 1 of each point."""
    line = np.linspace(-scale.radius, scale.radius, scale.across)
    x, y = np.meshgrid(line, line)
    inside = np.hypot(x, y) <= 1.07 * scale.radius
    return np.array([x[inside], y[inside], np.ones(inside.sum())], np.float32)


def _in_pixels(places: Floats) -> Floats:
    return ((places + 1) * (SIDE / 2) - 0.5).clip(0, SIDE - 1)


def _sample(images: Floats, rows: Rows, poses: Floats, scale: Scale) -> Floats:
    """M x D: the disc's points in each of `rows`, moved by its own pose or by one for all.

    The images are stacked as one tall picture. OpenCV takes up to 32,767 lines, so about 1,000 of them.
    """
    places = _in_pixels(poses.reshape(-1, 3) @ _disc(scale))
    y = places[1::2] + (SIDE * rows[:, None]).astype(np.float32)
    x = np.ascontiguousarray(np.broadcast_to(places[::2], y.shape))
    return _interpolate(images.reshape(-1, SIDE), x, y)


def _interpolate(picture: Floats, x: Floats, y: Floats) -> Floats:
    return np.asarray(cv2.remap(picture, x, y, cv2.INTER_LINEAR), np.float32)


def _normalised(views: Floats) -> Floats:
    """Each row with a mean of 0 and a length of 1."""
    views = views - views.mean(axis=1, keepdims=True)
    views /= np.sqrt(squares(views))[:, None] + 1e-6
    return views
