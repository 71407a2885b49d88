"""Decoded images in a model's channels and size. The model's graph mirrors these steps, in this order."""

import numpy as np
from PIL import Image

from tellapart.core.dataset import Pixels
from tellapart.imaging.decoding import as_image, as_pixels
from tellapart.imaging.preparation import PADDING_LEVEL, Preparation

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # how red, green and blue are weighed into grey


def fit_image(pixels: Pixels | Image.Image, preparation: Preparation) -> Pixels:
    image = pixels if isinstance(pixels, Image.Image) else as_image(pixels)
    if preparation.channels == 1 and image.mode != "L":
        image = image.convert("L")
    frame = (preparation.width, preparation.height)
    if image.size != frame:
        image = (
            _padded(image, frame) if preparation.padded else image.resize(frame, Image.Resampling.BILINEAR)
        )
    return as_pixels(image.convert("RGB") if preparation.channels == 3 and image.mode == "L" else image)


def _padded(image: Image.Image, frame: tuple[int, int]) -> Image.Image:
    """The image as large as fits in the frame's width and height, with lengths and margins rounded down."""
    width, height = frame
    fitted_width = max(1, min(width, image.width * height // image.height))
    fitted_height = max(1, min(height, image.height * width // image.width))
    fitted = image.resize((fitted_width, fitted_height), Image.Resampling.BILINEAR)
    ground = Image.new(image.mode, frame, (PADDING_LEVEL,) * len(image.mode))
    ground.paste(fitted, ((width - fitted_width) // 2, (height - fitted_height) // 2))
    return ground


def fit_stack(images: Pixels, preparation: Preparation) -> Pixels:
    """What `fit_image` gives for each of N images, in two calls for them all.

    Pillow resizes across and then down, and rounds in between. So the images can go across as one tall
    picture, and down as one wide one.
    """
    if preparation.padded:
        return np.stack([fit_image(image, preparation) for image in images])
    count, height, width, channels = images.shape
    across = Preparation(count * height, preparation.width, min(channels, preparation.channels))
    tall = fit_image(images.reshape(-1, width, channels), across)
    wide = tall.reshape(count, height, -1).swapaxes(0, 1).reshape(height, -1, 1)
    wide = fit_image(wide, Preparation(preparation.height, wide.shape[1], 1))
    fitted = wide.reshape(preparation.height, count, preparation.width, -1).swapaxes(0, 1)
    return np.broadcast_to(fitted, (*fitted.shape[:3], preparation.channels))
