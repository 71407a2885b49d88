"""Random views of a batch of images, with the same view of what the teacher saw in them.

The teacher describes each patch, so one look of its at an image says what any crop of that image holds.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tellapart.core.dataset import Floats

GENTLE_SHARE = 0.25  # of a batch; these keep nearly all of the image, and so the evidence for its label
GENTLE_STRETCH = 0.06  # the log of the change in each side
GENTLE_TURN = 0.1  # radians
LEAST_AREA = 0.3  # the share of an image that any other view keeps
MOST_STRETCH = 0.12
MOST_TURN = 0.5  # where a class has no right way up
UPRIGHT_TURN = 0.2  # where one has
MOST_SHIFT = 0.04  # past the image's edge, in half-sides
MOST_LIGHT = 0.15  # the log of the change in brightness
PASTED_SHARE = 0.65  # of the views that are not gentle; a block of their cells is another image's (CutMix)
SAMPLES_PER_CELL = 3  # of the teacher's patches, along each side


class Symmetry(NamedTuple):
    """The flips that leave every class as it is."""

    mirror: bool = False
    upside_down: bool = False


def draw_views(
    random: np.random.Generator, count: int, aspect: float, grid: tuple[int, int], symmetry: Symmetry
) -> dict[str, Floats]:
    """All that is random in `count` views of images that are `aspect` times as wide as high.

    `crops` are N x 2 x 3 affine maps, `pasted` is N x 1 x rows x columns and 1 where a cell is another
    image's, and `light` is N x 1 x 1 x 1.
    """
    gentle = np.arange(count) < GENTLE_SHARE * count
    drawn = {
        "crops": _crops(random, gentle, aspect, symmetry),
        "pasted": _blocks(random, ~gentle & (random.random(count) < PASTED_SHARE), grid),
        "light": np.exp(random.uniform(-MOST_LIGHT, MOST_LIGHT, (count, 1, 1, 1))),
    }
    return {name: array.astype(np.float32) for name, array in drawn.items()}


def _crops(random: np.random.Generator, gentle: np.ndarray, aspect: float, symmetry: Symmetry) -> np.ndarray:
    count = len(gentle)
    side = np.where(gentle, 1, np.sqrt(random.uniform(LEAST_AREA, 1, count)))
    stretch = np.where(gentle, GENTLE_STRETCH, MOST_STRETCH)
    sides = side * np.exp(stretch * random.uniform(-1, 1, (2, count)))
    x, y = (np.abs(1 - sides) + MOST_SHIFT) * random.uniform(-1, 1, (2, count))
    flipped = np.array(symmetry)[:, None] & (random.random((2, count)) < 0.5)
    width, height = np.where(flipped, -sides, sides)

    most_turn = MOST_TURN if symmetry.upside_down else UPRIGHT_TURN
    turn = np.where(gentle, GENTLE_TURN, most_turn) * random.uniform(-1, 1, count)
    cos, sin = np.cos(turn), np.sin(turn)
    maps = [[width * cos, -height * sin / aspect, x], [width * sin * aspect, height * cos, y]]
    return np.transpose(maps, (2, 0, 1))


def _blocks(random: np.random.Generator, wanted: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """For each image that is `wanted`, a random rectangle of its cells."""
    spans = []
    for cells in grid:
        length = random.integers(1, cells + 1, (len(wanted), 1))
        past_start = np.arange(cells) - random.integers(0, cells - length + 1)
        spans.append((past_start >= 0) & (past_start < length))
    down, across = spans
    return wanted[:, None, None, None] & down[:, None, :, None] & across[:, None, None, :]


def view_of_images(images: Tensor, crops: Tensor, pasted: Tensor, light: Tensor) -> Tensor:
    """N x C x H x W pixels, 0 to 255."""
    cropped = _cropped(images, crops, images.shape[2:]).mul_(light).clamp_(max=255)
    return _mixed(cropped, functional.interpolate(pasted, images.shape[2:]))


def view_of_patches(patches: Tensor, crops: Tensor, pasted: Tensor) -> Tensor:
    """N x D x rows x columns: the mean of the teacher's patches in each cell of the view."""
    fine = _cropped(patches, crops, tuple(SAMPLES_PER_CELL * cells for cells in pasted.shape[2:]))
    return _mixed(functional.avg_pool2d(fine, SAMPLES_PER_CELL), pasted)


def view_of_wholes(values: Tensor, pasted: Tensor) -> Tensor:
    """N x D values that describe whole images, such as labels, mixed by their areas in the view."""
    return _mixed(values, pasted.mean((2, 3)))


def _cropped(planes: Tensor, crops: Tensor, sides: tuple[int, ...]) -> Tensor:
    grid = functional.affine_grid(crops, [*planes.shape[:2], *sides], align_corners=False)
    return functional.grid_sample(planes, grid, padding_mode="reflection", align_corners=False)


def _mixed(values: Tensor, share: Tensor) -> Tensor:
    """Each row, with this share of the row before it."""
    return torch.lerp(values, values.roll(1, 0), share)
