"""Decoded images in a model's channels and size. The model's graph mirrors these steps, in this order."""

import numpy as np
from PIL import Image

from tellapart.core.dataset import Pixels
from tellapart.imaging.decoding import as_image, as_pixels
from tellapart.imaging.preparation import Preparation

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # how red, green and blue are weighed into grey


def fit_image(pixels: Pixels | Image.Image, preparation: Preparation) -> Pixels:
    image = pixels if isinstance(pixels, Image.Image) else as_image(pixels)
    if preparation.channels == 1 and image.mode != "L":
        image = image.convert("L")
    if image.size != (preparation.width, preparation.height):
        image = image.resize((preparation.width, preparation.height), Image.Resampling.BILINEAR)
    return as_pixels(image.convert("RGB") if preparation.channels == 3 and image.mode == "L" else image)


def fit_stack(images: Pixels, preparation: Preparation) -> Pixels:
    """What `fit_image` gives for each of N images, in two calls for them all.

    Pillow resizes across and then down, and rounds in between. So the images can go across as one tall
    picture, and down as one wide one.
    """
    count, height, width, channels = images.shape
    across = Preparation(count * height, preparation.width, min(channels, preparation.channels))
    tall = fit_image(images.reshape(-1, width, channels), across)
    wide = tall.reshape(count, height, -1).swapaxes(0, 1).reshape(height, -1, 1)
    wide = fit_image(wide, Preparation(preparation.height, wide.shape[1], 1))
    fitted = wide.reshape(preparation.height, count, preparation.width, -1).swapaxes(0, 1)
    return np.broadcast_to(fitted, (*fitted.shape[:3], preparation.channels))
