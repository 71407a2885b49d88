"""Whether two images that look the same when small are still one picture at a larger size.

Solar cells, tiles and printed forms share a strong layout, and differ in a crack, a mark or their grain.
Resizing and JPEG leave neither a mark of their own nor new grain, so either one shows two pictures.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from tellapart.core.dataset import Floats

SIDE = 512  # images are compared at about this size at most

# Marks are sought at half size, where JPEG's errors have mostly averaged out. Limits are in grey levels.
MARK_WINDOW = 5  # pixels across
MARK_ON_CLEAN = 1.0  # what a mark must exceed where the images otherwise agree exactly
MARK_OVER_NOISE = 2.0  # and this many times their usual difference besides
MARK_ALWAYS = 3.5  # a mark this strong counts in any noise; JPEG at quality 25 stays under it
USUAL_QUANTILE = 0.9
EDGE_SHARE = 0.25  # of the contrast of an edge that both have, by which they may differ there at most
EDGE_OVER_USUAL = 4.0  # and no more than this many times what they differ by at the other edges
EDGE_WINDOW = 7
EDGE_BLUR = 1.5  # pixels; what this blur removes counts as an edge

GRAIN_BAND = (0.15, 0.45)  # cycles per pixel; the layout fills lower ones
GRAIN_SHARE = 1.05  # of the stronger grain, for the difference; unrelated grain gives the square root of 2
GRAIN_NOISE = 0.36  # grey levels that JPEG may add to that


class Comparison(NamedTuple):
    gap: float  # the mean difference in grey levels, beyond a slight shift and blur
    mark: float  # the strongest difference in one place
    same: bool


def at_working_size(image: Image.Image) -> Image.Image:
    """In grey, and shrunk if it has more than SIDE x SIDE pixels."""
    scale = min(1.0, SIDE / (image.width * image.height) ** 0.5)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.convert("L").resize(size, Image.Resampling.BICUBIC)


def compare(one: Image.Image, other: Image.Image) -> Comparison:
    """Compare two images from `at_working_size`, at the size of the smaller."""
    size = min(one.width, other.width), min(one.height, other.height)
    first, second = (
        np.asarray(image.resize(size, Image.Resampling.BICUBIC), np.float32) for image in (one, other)
    )
    first_half, second_half = (np.asarray(cv2.pyrDown(image), np.float32) for image in (first, second))
    difference = _local_strength(_unexplained(first_half, second_half), MARK_WINDOW)
    shared_edges = np.minimum(_edges(first_half), _edges(second_half))
    mark = float((difference - _edge_allowance(difference, shared_edges)).max(initial=0))
    same = mark <= _mark_limit(difference) and not _differ_in_grain(first, second)
    return Comparison(float(difference.mean()), mark, same)


def rough_shrinkings(image: Image.Image, size: tuple[int, int]) -> Iterator[Image.Image]:
    """What common ways of shrinking without smoothing make of an image. They drop or thicken thin lines."""
    grey = image.convert("L")
    yield Image.fromarray(cv2.resize(np.asarray(grey), size, interpolation=cv2.INTER_LINEAR))
    yield Image.fromarray(cv2.resize(np.asarray(grey), size, interpolation=cv2.INTER_NEAREST))
    yield grey.resize(size, Image.Resampling.NEAREST)  # picks other pixels than OpenCV does


def _edge_allowance(difference: Floats, shared_edges: Floats) -> Floats:
    """Resizing and JPEG disturb all edges alike, so a crack beside one edge still counts."""
    usual_share = float(np.vdot(difference, shared_edges) / (np.vdot(shared_edges, shared_edges) + 1e-6))
    return min(EDGE_SHARE, EDGE_OVER_USUAL * usual_share) * shared_edges


def _mark_limit(difference: Floats) -> float:
    usual = float(np.quantile(difference, USUAL_QUANTILE))
    return min(MARK_ALWAYS, MARK_ON_CLEAN + MARK_OVER_NOISE * usual)


def _unexplained(one: Floats, other: Floats) -> Floats:
    """The difference, less the slight shift, blur and change of brightness that fit it best.

    A shift adds a multiple of the picture's first derivatives, and a blur one of its second.
    """
    mean = (one + other) / 2
    orders = [(1, 0), (0, 1), (2, 0), (0, 2)]  # across, down
    changes = [cv2.Sobel(mean, -1, across, down, ksize=1) for across, down in orders]
    basis = np.stack([*changes, np.ones_like(mean)]).reshape(len(orders) + 1, -1)  # 5 x pixels
    difference = (one - other).ravel()
    ridge = 0.01 * difference.size * np.eye(len(basis), dtype=np.float32)  # keeps flat images solvable
    amounts = np.linalg.solve(basis @ basis.T + ridge, basis @ difference)
    return (difference - amounts @ basis).reshape(one.shape)


def _edges(image: Floats) -> Floats:
    return _local_strength(image - cv2.GaussianBlur(image, (0, 0), EDGE_BLUR), EDGE_WINDOW)


def _local_strength(values: Floats, window: int) -> Floats:
    """The root mean square around each pixel."""
    return np.sqrt(cv2.blur(values * values, (window, window)).clip(0))


def _differ_in_grain(one: Floats, other: Floats) -> bool:
    """A copy keeps its original's grain or loses it, so their difference is no grainier than the original.

    Grain is the median strength of a band of frequencies, which passes over regular patterns.
    """
    height, width = one.shape
    frequencies = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    band = (frequencies >= GRAIN_BAND[0]) & (frequencies < GRAIN_BAND[1])
    if not band.any():
        return False
    taper = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1]).astype(np.float32)
    taper /= np.sqrt(np.mean(taper**2))
    first, second = (
        np.fft.rfft2((image - image.mean()) * taper, norm="ortho")[band] for image in (one, other)
    )
    grain = max(np.median(np.abs(first)), np.median(np.abs(second)))
    return bool(np.median(np.abs(first - second)) > GRAIN_SHARE * grain + GRAIN_NOISE)
