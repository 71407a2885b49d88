"""Made-up pictures, and the copies that people make of them."""

import io

import numpy as np
from PIL import Image


def pictures(count, side=32, seed=0):
    """Smooth, unrelated colour pictures."""
    coarse = np.random.default_rng(seed).integers(0, 256, (count, 6, 6, 3), np.uint8)
    return [Image.fromarray(scene).resize((side, side), Image.BICUBIC) for scene in coarse]


def altered(image, scale=1.0, quality=None):
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    if quality is None:
        return image
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)
