"""Where in an image a model finds its answer, seen by hiding one part at a time."""

import numpy as np
from PIL import Image, ImageFilter

from tellapart.core.dataset import Floats, Pixels
from tellapart.imaging.decoding import as_image
from tellapart.model.file import ModelFile

# Cells along each side, and how many of them a side of the cover hides. Each place costs one prediction.
GRID = (14, 3)
HEAVY_GRID = (8, 2)  # for a pretrained network
FAINT = 0.1  # in log odds; a map whose peak is lower is not stretched to full heat
OVERLAY_SIDE = 448
_HOT = (255, 48, 0)
_MOST_OPAQUE = 0.75
_BLUR = 1 / 50  # of the picture's shorter side
_LEAST_PROBABILITY = 1e-37  # about float32's smallest, so that odds stay finite
_ROUNDING = 1e-7  # float32's step just below 1


def heat_map(file: ModelFile, pixels: Pixels) -> Floats:
    """For one prepared image, H x W from 0 to 1: how much the answer weakens when that place is hidden."""
    cells, reach = HEAVY_GRID if file.card.backbone else GRID
    down, across = (_covers(length, cells, reach) for length in pixels.shape[:2])
    background = np.median(pixels, axis=(0, 1)).astype(np.uint8)
    hidden = (down[:, None, :, None] & across[None, :, None, :]).reshape(-1, *pixels.shape[:2], 1)
    images = np.concatenate([pixels[None], np.where(hidden, background, pixels)])

    probabilities = file.answer(images).probabilities
    odds = log_odds(file, probabilities, explained=probabilities[0])
    losses = (odds[0] - odds[1:]).reshape(len(down), len(across))
    # A pixel's heat is the mean loss over the places that hide it.
    heat = (down / down.sum(axis=0)).T @ losses @ (across / across.sum(axis=0))
    # Where a blank would get this same answer, hiding the evidence can only strengthen it.
    if -heat.min() > 2 * heat.max():
        heat = np.abs(heat)
    return scaled(heat)


def log_odds(file: ModelFile, probabilities: Floats, explained: Floats) -> Floats:
    """In each row, the log odds of the answer that the model gives for the `explained` probabilities.

    Odds still move when a probability is too near 1 to show it. Of several labels, this is the likeliest.
    """
    decision = file.card.decision
    nonzero = probabilities.astype(np.float64) + _LEAST_PROBABILITY
    if decision.multi_label:
        present = nonzero[:, explained.argmax()]
        return np.log(present / (1 - present + _ROUNDING))
    (answer,) = decision.answers(explained[None])
    return np.log(nonzero[:, answer] / np.delete(nonzero, answer, axis=1).sum(axis=1))


def scaled(heat: Floats) -> Floats:
    """Changes in log odds as heat, from 0 to 1."""
    return (heat.clip(0) / max(heat.max(), FAINT)).astype(np.float32)


def overlay(picture: Pixels, heat: Floats) -> Image.Image:
    """The picture in grey, so that its own colours cannot pass for heat, with the heat in red."""
    scale = OVERLAY_SIDE / max(picture.shape[:2])
    size = max(1, round(picture.shape[1] * scale)), max(1, round(picture.shape[0] * scale))
    grey = as_image(picture).convert("L").resize(size, Image.Resampling.BILINEAR).convert("RGB")
    opacity = Image.fromarray((heat * 255 * _MOST_OPAQUE).astype(np.uint8))
    opacity = opacity.resize(size, Image.Resampling.BILINEAR)
    opacity = opacity.filter(ImageFilter.GaussianBlur(_BLUR * min(size)))
    return Image.composite(Image.new("RGB", size, _HOT), grey, opacity)


def _covers(length: int, cells: int, reach: int) -> np.ndarray:
    """Places x length: what the cover hides along one side. It slides in and out over the edges."""
    cells = min(cells, length)
    cell_of_pixel = np.arange(length) * cells // length
    leading_cell = np.arange(cells + reach - 1)
    behind = leading_cell[:, None] - cell_of_pixel
    return (behind >= 0) & (behind < reach)
