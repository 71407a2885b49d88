"""Made-up photos of distinct objects. Nothing in them tells a class, so they can only be learnt by heart."""

import numpy as np
from PIL import Image


def objects(count, side=48, seed=0):
    """N x side x side x 3, with both large patches and fine detail."""
    random = np.random.default_rng(seed)

    def blotches(across):
        coarse = random.integers(0, 256, (across, across, 3), np.uint8)
        return np.asarray(Image.fromarray(coarse).resize((side, side), Image.BICUBIC))

    return np.stack([0.6 * blotches(5) + 0.4 * blotches(14) for _ in range(count)]).astype(np.uint8)
