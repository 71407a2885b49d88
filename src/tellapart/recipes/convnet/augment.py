"""Small random changes to whole batches of images: turned, scaled, shifted, bent and mirrored."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tellapart.core.dataset import Floats

# The most that an image changes at strength 1.
TURN = 0.25  # radians
STRETCH = 0.15  # the log of each side's scale
SHEAR = 0.15
SHIFT = 0.15  # in half-sides
BEND = 0.06  # in half-sides, for each of a few smooth waves
WAVES = 3  # along each side


class Warp:
    """Each image is resampled on a grid that is a random mix of a few fixed fields."""

    def __init__(self, height: int, width: int, device: str) -> None:
        y, x = np.meshgrid(
            *((np.arange(side) + 0.5) * 2 / side - 1 for side in (height, width)), indexing="ij"
        )
        waves = [
            np.cos((y + 1) * down * np.pi / 2) * np.cos((x + 1) * across * np.pi / 2)
            for down in range(1, WAVES + 1)
            for across in range(1, WAVES + 1)
        ]
        fields = np.stack([x, y, np.ones_like(x), *waves]).reshape(-1, height * width)
        self._fields = torch.from_numpy(np.kron(fields, np.eye(2)).astype(np.float32)).to(device)
        self._sides = height, width
        self._narrow = min(height, width) / np.array([width, height])  # a long side moves no further

    def draw(self, random: np.random.Generator, mirror: NDArray[np.bool_], strength: float) -> Floats:
        """For each image, the weight of each field in its x and y."""
        # Images x fields x 2. The fields are x, y, a constant and the waves.
        mix = random.uniform(-strength, strength, (len(mirror), 3 + WAVES**2, 2))
        matrix, shifts, bends = mix[:, :2], mix[:, 2], mix[:, 3:]  # views, so changing them changes `mix`
        turn, shear = TURN * matrix[:, 0, 1], SHEAR * matrix[:, 1, 0]
        matrix[:, 0, 0] = np.expm1(STRETCH * matrix[:, 0, 0])
        matrix[:, 1, 1] = np.expm1(STRETCH * matrix[:, 1, 1])
        matrix[:, 0, 1] = turn
        matrix[:, 1, 0] = shear - turn
        shifts *= SHIFT
        bends *= BEND
        mix *= self._narrow
        matrix += np.eye(2)  # from each pixel's movement to its place
        mix[mirror, :, 0] *= -1
        return mix.reshape(len(mirror), -1).astype(np.float32)

    def grid(self, mix: Tensor) -> Tensor:
        """N x H x W x 2: the x and y that each new pixel comes from, in half-sides from the middle."""
        return (mix @ self._fields).view(len(mix), *self._sides, 2)
