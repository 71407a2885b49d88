"""Whether training images are strokes on a plain ground, and whether other images look like them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Pixels
from tellapart.imaging.preparation import Ink, Range

Values = NDArray[np.float32]

_SAMPLE_PIXELS = 2**20
_SAMPLE_IMAGES = (32, 400)  # the least and the most
_CHUNK_PIXELS = 2**20
_FAINTEST = 24  # grey levels; below this an image is blank
_INKED_SHARE = 0.9  # of the sample must be strokes
_MOST_ROUGHNESS = 0.12  # of the ink's contrast
_MOST_BOLDNESS = 0.36  # a stroke's width as a share of the size, in one image; a filled disc has 0.5
_USUAL_BOLDNESS = 0.22  # the same for the median image
_MOST_COVER = 0.6  # the share of the frame that is ink
_COLOUR_SPREAD = 40  # grey levels by which the tint of the ink or the ground may differ between images
_SMALLEST_SIDE = 12  # pixels; a smaller image has no strokes to measure
_INK_THRESHOLD = 0.4  # of the way from the ground to the strongest ink
_MOST_BORDER_COVER = 0.45  # the share of the border that is ink
_TINT_PERCENTILES = (3, 97)  # a few odd images do not count
# A sample misses the extremes, so each range is widened by a share of its reach, the more for few images.
_WIDENING = 0.3
_WIDENING_IMAGES = 40
_LEAST_WIDENING = {"ground": 10, "contrast": 25, "size": 0.09, "stroke": 0.004, "x": 0.04, "y": 0.04}


class Measures(NamedTuple):
    """One value for each image. The names are those of `Ink`."""

    ground: Values
    contrast: Values
    size: Values
    stroke: Values
    x: Values
    y: Values


def detect_ink(pixels: Pixels) -> Ink | None:
    """How prepared training images look if they are ink, judged from an even sample."""
    count = min(len(pixels), int(np.clip(_SAMPLE_PIXELS // max(1, pixels[:1].size), *_SAMPLE_IMAGES)))
    if count == 0 or min(pixels.shape[1:3]) < _SMALLEST_SIDE:
        return None
    sample = pixels[np.linspace(0, len(pixels) - 1, count).astype(np.intp)]
    grey = _grey(sample)
    light = bool(np.median(grey.mean(axis=(1, 2)) - np.median(_border(grey), axis=1)) > 0)
    measures = measure_ink(grey, light)
    inked = _are_strokes(grey, measures)
    if inked.mean() < _INKED_SHARE or _colour_matters(sample, grey, light):
        return None
    if np.median(measures.stroke[inked] / measures.size[inked]) > _USUAL_BOLDNESS:
        return None
    seen = measures.contrast >= _FAINTEST
    ranges = {name: _range(getattr(measures, name)[seen], least) for name, least in _LEAST_WIDENING.items()}
    return Ink(light, **ranges)


def out_of_form(pixels: Pixels, ink: Ink) -> NDArray[np.bool_]:
    """Which prepared images differ from the training images in polarity, ground, size, stroke or place."""
    differs = np.zeros(len(pixels), bool)
    step = max(1, _CHUNK_PIXELS // max(1, pixels[:1].size))
    for start in range(0, len(pixels), step):
        for name, values in measure_ink(_grey(pixels[start : start + step]), ink.light)._asdict().items():
            least, _, most = getattr(ink, name)
            differs[start : start + step] |= (values < least) | (values > most)
    return differs


def measure_ink(grey: NDArray[np.uint8], light: bool) -> Measures:
    """Measure N x H x W images. `light` says that their ink is lighter than the ground."""
    _, height, width = grey.shape
    bright = grey if light else ~grey
    border = np.sort(_border(bright), axis=1, kind="stable")
    ground = border[:, border.shape[1] // 2]
    contrast = bright.max(axis=(1, 2)) - ground
    mask = (bright > (ground + (_INK_THRESHOLD * contrast).astype(np.uint8))[:, None, None]).view(np.uint8)
    rows, columns = (np.einsum(path, mask, dtype=np.float32) for path in ("nyx->ny", "nyx->nx"))
    area = np.maximum(rows.sum(axis=1), 1)
    return Measures(
        ground=(ground if light else ~ground).astype(np.float32),
        contrast=contrast.astype(np.float32),
        size=np.maximum(_extent(rows), _extent(columns)),
        stroke=_stroke(mask, area),
        x=columns @ (np.arange(width, dtype=np.float32) + 0.5) / area / width,
        y=rows @ (np.arange(height, dtype=np.float32) + 0.5) / area / height,
    )


def _stroke(masks: NDArray[np.uint8], area: Values) -> Values:
    """Twice the area over the outline, as a share of the frame."""
    _, height, width = masks.shape
    flat = masks.reshape(len(masks), -1)
    inner = sum((flat[:, step:] & flat[:, :-step]).sum(axis=1, dtype=np.float32) for step in (1, width))
    outline = np.maximum(4 * area - 2 * inner, 1) * np.pi / 4  # pixel edges overstate a curve's length
    return (2 * area / outline / (height * width) ** 0.5).astype(np.float32)


def _extent(profiles: Values) -> Values:
    inked = profiles > 0
    return (1 - (inked.argmax(axis=1) + inked[:, ::-1].argmax(axis=1)) / inked.shape[1]).astype(np.float32)


def _grey(pixels: Pixels) -> NDArray[np.uint8]:
    if pixels.shape[3] == 1:
        return pixels[..., 0]
    return (pixels @ np.array([0.299, 0.587, 0.114], np.float32) + 0.5).astype(np.uint8)


def _border(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.hstack([grey[:, 0], grey[:, -1], grey[:, 1:-1, 0], grey[:, 1:-1, -1]])


def _are_strokes(grey: NDArray[np.uint8], measures: Measures) -> NDArray[np.bool_]:
    marked = (
        np.abs(grey - measures.ground[:, None, None]) > _MOST_ROUGHNESS * measures.contrast[:, None, None]
    )
    plain = (_border(marked.view(np.uint8)).mean(axis=1) < _MOST_BORDER_COVER) & (
        marked.mean(axis=(1, 2)) < _MOST_COVER
    )
    # Faint ink counts here, so that the edges and markings of a pale object do not pass for strokes.
    thin = (
        _stroke(marked.view(np.uint8), marked.sum(axis=(1, 2), dtype=np.float32))
        < _MOST_BOLDNESS * measures.size
    )
    return (measures.contrast >= _FAINTEST) & plain & thin


def _colour_matters(sample: Pixels, grey: NDArray[np.uint8], light: bool) -> bool:
    """Redrawing is in grey, so it would hide a colour that tells the classes apart."""
    flat, colours = grey.reshape(len(grey), -1), sample.reshape(len(sample), -1, sample.shape[3])
    places = np.c_[flat.argmax(axis=1) if light else flat.argmin(axis=1), np.zeros(len(flat), np.intp)]
    picked = np.take_along_axis(colours, places[..., None], axis=1).astype(np.float32)
    tints = picked - picked.mean(axis=2, keepdims=True)
    return bool(np.ptp(np.percentile(tints, _TINT_PERCENTILES, axis=0), axis=0).max() > _COLOUR_SPREAD)


def _range(values: Values, slack: float) -> Range:
    least, usual, most = np.percentile(values, [0, 50, 100]).tolist()
    widening = _WIDENING + _WIDENING_IMAGES / len(values)
    below, above = max(slack, widening * (usual - least)), max(slack, widening * (most - usual))
    return Range(*(round(value, 4) for value in (least - below, usual, most + above)))
