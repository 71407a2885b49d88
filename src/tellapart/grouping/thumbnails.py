"""The small grey pictures that repeats are searched in."""

import cv2
import numpy as np

from tellapart.core.dataset import Floats, Pixels, Rows
from tellapart.grouping.alignment import SIDE

BLACK = 3  # grey levels; compression lifts a black fill by about this much
SAMPLE = 100  # images that show whether black is a fill
HARDLY_ANY = 0.02  # of a picture's pixels
LEAST_UNFILLED = 0.1  # of the pictures. Some, such as the originals, have no fill; a black ground is in all.


class Thumbnails:
    """Makes them on demand. The black that fills a turned or shifted photo's corners becomes NaN."""

    def __init__(self, pixels: Pixels) -> None:
        self._pixels = pixels
        sample = np.random.default_rng(0).choice(len(pixels), SAMPLE)
        black_shares = (self._grey(sample) <= BLACK).mean(axis=(1, 2))
        self._black_is_fill = np.mean(black_shares < HARDLY_ANY) >= LEAST_UNFILLED

    def __getitem__(self, rows: Rows) -> Floats:
        """N x SIDE x SIDE."""
        grey = self._grey(rows)
        if self._black_is_fill:
            black = (grey <= BLACK).view(np.uint8)
            # Shrinking smears the fill into the pixels beside it.
            for image, fill in zip(grey, black, strict=True):
                if fill.any():
                    image[cv2.dilate(fill, np.ones((3, 3), np.uint8)) > 0] = np.nan
        return grey

    def _grey(self, rows: Rows) -> Floats:
        shrunk = [cv2.resize(self._pixels[row], (SIDE, SIDE), interpolation=cv2.INTER_AREA) for row in rows]
        small = np.array(shrunk, np.float32)
        return small if small.ndim == 3 else small @ np.full(3, 1 / 3, np.float32)
