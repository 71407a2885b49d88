"""The loop in `mlp_plain.py`, a block of images at a time, with the same result as one at a time.

Within a block, `W_t x_t = W_0 x_t + sum over s < t of (x_s . x_t) r d_s`. So W is read and written once per
block, on all cores, and only those corrections and the output layer go image by image.

An input is `x = floor + q`, where q is zero at blank pixels. W is kept as `U + c 1^T`, beside its row sums m:

    W x = U q + sum(q) c + floor m          U += r d q^T      c += floor r d      m += sum(x) r d

so blank pixels cost nothing. Everything is cut into squares that fit the fastest cache, each side LANES long:
images into blocks, pixels into bands, and hidden units into tiles. Zeros pad the last of each.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, Pixels
from tellapart.core.load import free_cores
from tellapart.core.machine import cores
from tellapart.recipes.mlp_vector import LANES, add_rows, sigmoid

_LINE_BYTES = 64
_ONE_AT_A_TIME = threading.Lock()  # numba's fallback thread pool aborts the process if two threads enter it
_ONE = np.float32(1)  # a plain 1 would turn the arithmetic into float64
# Row t holds the codes with which `add_rows` sums over the images before t.
_EARLIER = np.tril(np.tile(np.arange(1, LANES + 1, dtype=np.uint8), (LANES, 1)), -1)


class Rule(NamedTuple):
    rate: np.float32
    floor: np.float32  # the input for a pixel of 0
    scale: np.float32  # what each grey level adds to it
    target_low: np.float32
    target_high: np.float32


class Weights(NamedTuple):
    sparse: Floats  # U: tiles x bands x pixel x unit
    shared: Floats  # c and m: tiles x 2 x unit
    output: Floats  # V: classes x (tiles * unit)


class _Blocks(NamedTuple):
    by_image: Pixels  # blocks x bands x image x pixel
    by_pixel: Pixels  # blocks x bands x pixel x image
    ink: Floats  # sum(q): blocks x image
    mass: Floats  # sum(x)
    gram: Floats  # x_s . x_t: blocks x image x image
    levels: Floats  # q for the pixel values from 1 to 255


def pack(first: Floats, second: Floats) -> Weights:
    """Lay out W (`first`, hidden x pixels) and V (`second`, classes x hidden) as the kernels want them."""
    hidden, pixels = first.shape
    tiles, bands = _squares(hidden), _squares(pixels)
    padded = np.pad(first, ((0, -hidden % LANES), (0, -pixels % LANES))).reshape(tiles, LANES, bands, LANES)
    weights = Weights(
        _aligned(tiles, bands, LANES, LANES), _aligned(tiles, 2, LANES), _aligned(len(second), tiles * LANES)
    )
    weights.sparse[:] = padded.transpose(0, 2, 3, 1)
    weights.shared[:, 1] = padded.sum(axis=(2, 3))
    weights.output[:, :hidden] = second
    return weights


def unpack(weights: Weights, hidden: int, pixels: int) -> tuple[Floats, Floats]:
    """W and V as plain matrices again."""
    first = (weights.sparse + weights.shared[:, :1, None]).transpose(0, 3, 1, 2)
    return first.reshape(len(first) * LANES, -1)[:hidden, :pixels], weights.output[:, :hidden]


def learner(weights: Weights, hidden: int, rule: Rule, most: int) -> Callable[[Pixels, Labels], float]:
    """A function that takes a step for each of up to `most` flat images, and gives their mean squared error.

    It keeps its working memory between calls, because fresh pages cost a tenth of the time.
    """
    room = _squares(most)  # in blocks
    tiles, bands = weights.sparse.shape[:2]
    squares = _aligned(2, room, bands, LANES, LANES, dtype=np.uint8)
    totals = _aligned(2, room, LANES)
    gram, scratch = _aligned(2, room, LANES, LANES)
    sums, changes = _aligned(2, tiles, LANES, LANES)
    units = _aligned(3, max(tiles, _squares(len(weights.output))) * LANES)
    levels = rule.scale * np.arange(1, 256, dtype=np.float32)

    def learn(pixels: Pixels, labels: Labels) -> float:
        count = _squares(len(labels))
        by_image, by_pixel = squares[:, :count]
        ink, mass = totals[:, :count]
        by_image[-1] = 0  # the last block may be short
        totals[:] = 0
        blocks = _Blocks(by_image, by_pixel, ink, mass, gram[:count], levels)
        with _threads(tiles):
            _cut(pixels, rule, blocks, scratch[:count])
            return _learn(weights, hidden, blocks, labels, rule, sums, changes, units) / len(labels)

    return learn


@contextmanager
def _threads(most: int) -> Iterator[None]:
    """Use only free cores, since numba's threads spin while they wait. Their number changes no result."""
    with _ONE_AT_A_TIME:
        before = numba.get_num_threads()
        numba.set_num_threads(free_cores(min(most, before, cores())))
        try:
            yield
        finally:
            numba.set_num_threads(before)


def _squares(length: int) -> int:
    """How many times LANES it takes to cover `length`."""
    return math.ceil(length / LANES)


def _aligned(*shape: int, dtype: type[np.generic] = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line; a vector that straddles two takes twice as long to load."""
    size = np.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % _LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def _compiled[F: Callable[..., Any]](*, parallel: bool = False) -> Callable[[F], F]:
    # Without `_nrt`, a function may not allocate, and its slices do not count references.
    options: dict[str, Any] = {
        "parallel": parallel,
        "_nrt": parallel,
        "fastmath": True,
        "error_model": "numpy",
    }

    def compile_later(function: F) -> F:
        try:
            return cast(F, njit(function, cache=True, **options))
        except RuntimeError:  # numba has no folder that it may write to, so each process compiles afresh
            return cast(F, njit(function, **options))

    return compile_later


@_compiled(parallel=True)
def _cut(pixels: Pixels, rule: Rule, blocks: _Blocks, scratch: Floats) -> None:
    """Fill `blocks` from flat images."""
    for block in prange(len(scratch)):
        _cut_block(pixels[block * LANES : (block + 1) * LANES], rule, blocks, block, scratch[block])


@_compiled()
def _cut_block(pixels: Pixels, rule: Rule, blocks: _Blocks, block: int, square: Floats) -> None:
    """Copy one block's pixels into both layouts, and work out its sums and its Gram matrix."""
    ink, mass, gram = blocks.ink[block], blocks.mass[block], blocks.gram[block]
    gram[:] = 0
    for band in range(blocks.by_image.shape[1]):
        by_image, by_pixel = blocks.by_image[block, band], blocks.by_pixel[block, band]
        for image in range(len(pixels)):
            part, row = pixels[image, band * LANES : (band + 1) * LANES], by_image[image]
            for pixel in range(len(part)):
                row[pixel] = part[pixel]
        source, target, values = by_image.flat, by_pixel.flat, square.flat
        for pixel in range(LANES):
            for image in range(LANES):
                target[pixel * LANES + image] = source[image * LANES + pixel]
        for place in range(LANES * LANES):
            values[place] = rule.scale * np.float32(target[place])
        for pixel in range(LANES):
            for image in range(len(ink)):
                ink[image] += square[pixel, image]
        _add_product(gram, by_image, square, blocks.levels)
    for image in range(len(pixels)):
        mass[image] = ink[image] + rule.floor * np.float32(pixels.shape[1])
        for other in range(len(ink)):
            gram[image, other] += rule.floor * (mass[image] + ink[other])


@_compiled(parallel=True)
def _learn(
    weights: Weights,
    hidden: int,
    blocks: _Blocks,
    labels: Labels,
    rule: Rule,
    sums: Floats,
    changes: Floats,
    units: Floats,
) -> float:
    """Take a step for each image in `blocks`. Returns the sum of their squared errors."""
    error = 0.0
    for block in range(len(blocks.gram) + 1):
        for tile in prange(len(sums)):
            _products(
                weights.sparse[tile], weights.shared[tile], blocks, block, rule, sums[tile], changes[tile]
            )
        if block < len(blocks.gram):
            part = labels[block * LANES : (block + 1) * LANES]
            error += _steps(weights.output, hidden, part, rule, blocks.gram[block], sums, changes, units)
    return error


@_compiled()
def _products(
    sparse: Floats, shared: Floats, blocks: _Blocks, block: int, rule: Rule, sums: Floats, changes: Floats
) -> None:
    """For one tile: add the previous block's `changes` (r d) to W, then put this block's W x in `sums`."""
    c, m = shared[0], shared[1]
    if block > 0:
        for band in range(len(sparse)):
            _add_product(sparse[band], blocks.by_pixel[block - 1, band], changes, blocks.levels)
        for image in range(LANES):
            mass = blocks.mass[block - 1, image]
            for unit in range(len(c)):
                c[unit] += rule.floor * changes[image, unit]
                m[unit] += mass * changes[image, unit]
    if block < len(blocks.gram):
        for image in range(LANES):
            ink = blocks.ink[block, image]
            for unit in range(len(c)):
                sums[image, unit] = ink * c[unit] + rule.floor * m[unit]
        for band in range(len(sparse)):
            _add_product(sums, blocks.by_image[block, band], sparse[band], blocks.levels)


@_compiled()
def _add_product(total: Floats, pixels: Pixels, matrix: Floats, levels: Floats) -> None:
    """`total += q @ matrix`, where q holds the level of each pixel. Blank pixels are skipped."""
    for row in range(LANES):
        add_rows(total[row], matrix, pixels[row], levels)


@_compiled()
def _steps(
    output: Floats,
    hidden: int,
    labels: Labels,
    rule: Rule,
    gram: Floats,
    sums: Floats,
    changes: Floats,
    units: Floats,
) -> float:
    """The serial part: from each image's W_0 x in `sums` to its r d in `changes`."""
    h, back, errors = units[0, : output.shape[1]], units[1, : output.shape[1]], units[2, : len(output)]
    total = 0.0
    for image, label in enumerate(labels):
        for tile in range(len(sums)):
            add_rows(sums[tile, image], changes[tile], _EARLIER[image], gram[image])
        for tile in range(len(sums)):
            z, tile_h = sums[tile, image], h[tile * LANES :]
            for unit in range(LANES):
                tile_h[unit] = sigmoid(z[unit])
        h[hidden:] = 0
        total += _output_step(output, h, label, rule, errors, back)
        for tile in range(len(sums)):
            change, tile_h, tile_back = changes[tile, image], h[tile * LANES :], back[tile * LANES :]
            for unit in range(LANES):
                change[unit] = rule.rate * tile_back[unit] * tile_h[unit] * (_ONE - tile_h[unit])
    changes[:, len(labels) :] = 0
    return total


@_compiled()
def _output_step(output: Floats, h: Floats, label: int, rule: Rule, answers: Floats, back: Floats) -> float:
    """Update V, and leave `V^T e` in `back`. Returns the squared error."""
    for place in range(len(output)):
        logit = np.float32(0)
        for unit in range(len(h)):
            logit += output[place, unit] * h[unit]
        answers[place] = logit
    for place in range(len(output)):
        answers[place] = sigmoid(answers[place])
    back[:] = 0
    total = 0.0
    for place, o in enumerate(answers):
        error = (rule.target_high if place == label else rule.target_low) - o
        step, row = rule.rate * error * o * (_ONE - o), output[place]
        for unit in range(len(h)):
            weight = row[unit]
            back[unit] += error * weight
            row[unit] = weight + step * h[unit]
        total += error * error
    return total
