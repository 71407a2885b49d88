"""Fitting DINOv2 to a small grid of patches."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tellapart.core.dataset import Floats
from tellapart.embedding.patches import resize_matrix

TRAINED_GRIDS = (7, 16)  # its crops of 98 and 224 pixels; the stored table is for a third grid, of 37
# Attention is left as it is from this grid up. Below it, the scores shrink by this power of the grid's side.
FULL_ATTENTION_GRID = 13
SOFTENING_POWER = 0.27


def place_positions(table: Floats, grid: tuple[int, int]) -> Floats:
    """A square table of position vectors, T x D, for a grid of other rows and columns.

    Training read the table only at the points of a few grids, and it is rough in between. So take the
    nearest of those grids just as training did, and stretch that.
    """
    stored = math.isqrt(len(table))
    down, across = (_stretching_matrix(stored, side) for side in grid)
    planes = down @ table.T.reshape(-1, stored, stored) @ across.T
    return planes.reshape(len(planes), -1).T.astype(np.float32)


def attention_gain(patches: int) -> float:
    """What attention's scores are multiplied by. Over few patches it is too sharp, and softening it helps."""
    return min(1.0, (patches**0.5 / FULL_ATTENTION_GRID) ** SOFTENING_POWER)


def _stretching_matrix(stored: int, new: int) -> NDArray[np.float64]:
    """new x stored: along one side, by way of the trained grid that is nearest to the new one."""
    trained = min((stored, *TRAINED_GRIDS), key=lambda side: abs(math.log(side / new)))
    resize = resize_matrix(trained, new, Image.Resampling.BICUBIC).astype(np.float64)
    return resize if trained == stored else resize @ _sampling_matrix(stored, trained)


def _sampling_matrix(old: int, new: int) -> Floats:
    """new x old: torch's bicubic filter with no antialiasing, on a grid that is larger by DINOv2's 0.1."""
    centres = (np.arange(new)[:, None] + 0.5) * old / (new + 0.1) - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)  # new x 4
    gap = np.abs(centres - taps)
    weights = np.where(gap <= 1, (1.25 * gap - 2.25) * gap**2 + 1, -0.75 * (gap - 1) * (gap - 2) ** 2)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), weights)
    return matrix
