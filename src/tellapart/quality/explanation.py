"""A picture of where in an image a model finds its answer."""

import numpy as np
from PIL.Image import Image

from tellapart import formats
from tellapart.core.dataset import Floats, Original, Pixels
from tellapart.imaging.decoding import as_pixels, decode, decode_image
from tellapart.imaging.preparation import Levels
from tellapart.ink.preparing import prepare_and_redraw
from tellapart.model.explain import OVERLAY_SIDE, heat_map, overlay
from tellapart.model.file import ModelFile


def explain_image(file: ModelFile, original: Original) -> Image:
    """The image, red where the model's answer comes from. Raises DataError if it cannot be read."""
    form = file.card.preparation
    picture = _picture(original, form.levels)
    (pixels,) = prepare_and_redraw(formats.from_memory([original]), np.arange(1), form).pixels
    # The heat of an image that was padded, or whose ink was moved, fits only the model's own view of it.
    return overlay(pixels if form.ink or form.padded else picture, _heat(file, pixels))


def _heat(file: ModelFile, pixels: Pixels) -> Floats:
    """From the backbone's patches where it has them, and otherwise by hiding one part at a time."""
    if file.card.backbone:
        from tellapart.embedding.heat import patch_heat_map  # imports onnx

        if (heat := patch_heat_map(file, pixels)) is not None:
            return heat
    return heat_map(file, pixels)


def _picture(original: Original, levels: Levels | None) -> Pixels:
    """What the heat is drawn on. A large image is shrunk before it is copied, which saves memory."""
    if isinstance(original, np.ndarray):
        return decode(original, levels=levels)
    image = decode_image(original, (OVERLAY_SIDE, OVERLAY_SIDE), levels)
    return as_pixels(image.reduce(max(1, max(image.size) // (2 * OVERLAY_SIDE))))
