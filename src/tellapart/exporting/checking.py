"""Comparing an export's answers with its model's. A model holds no images, so these are drawn here."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from tellapart.core.dataset import Floats, Pixels
from tellapart.exporting.rewriting import INPUT, InputType
from tellapart.imaging.fitting import fit_image
from tellapart.imaging.preparation import Preparation
from tellapart.model.file import ModelFile
from tellapart.model.runtime import open_session

GRAINS = (2, 4, 8, 16, 32, 64)  # random cells along a side, in each pattern
SCRIBBLES = 6
SCRIBBLE_SIDE = 128  # pixels
SCRIBBLE_POINTS = 4
SCRIBBLE_PEN = 9  # pixels


@dataclass(frozen=True)
class Agreement:
    """How an export's answers differ from its model's.

    Attributes:
        images: How many images were compared.
        largest_difference: The most by which any probability differed.
        usual_difference: The median, over the images, of each one's largest difference.
        unfamiliarity_difference: The same median for unfamiliarity, as a share of it wherever it is over 1.
    """

    images: int
    largest_difference: float
    usual_difference: float
    unfamiliarity_difference: float


def compare(model: ModelFile, exported: bytes, pixels: Pixels) -> Agreement:
    """Run both on N x H x W x C images of the model's form."""
    expected = model.answer(pixels)
    probabilities, unfamiliarity = answer(exported, pixels)
    differences = np.abs(probabilities - expected.probabilities).max(axis=1)
    shares = np.abs(unfamiliarity - expected.unfamiliarity) / np.maximum(1, np.abs(expected.unfamiliarity))
    return Agreement(
        len(pixels), float(differences.max()), float(np.median(differences)), float(np.median(shares))
    )


def answer(exported: bytes, pixels: Pixels) -> list[Floats]:
    """An export's probabilities and unfamiliarity in onnxruntime, with a row for each image."""
    session = open_session(exported)
    images = as_input(pixels, "uint8" if session.get_inputs()[0].type == "tensor(uint8)" else "float32")
    outputs = [session.run(None, {INPUT: image[None]}) for image in images]
    return [np.concatenate(rows) for rows in zip(*outputs, strict=True)]


def as_input(pixels: Pixels, input_type: InputType) -> Pixels | Floats:
    """N x H x W x C images in the type and layout that an export takes."""
    if input_type == "uint8":
        return np.ascontiguousarray(pixels)
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)


def drawn_images(form: Preparation) -> Pixels:
    """Patterns from coarse to fine, and scribbles, in the model's form. They are the same each time."""
    random = np.random.default_rng(0)
    images = [Image.fromarray(random.integers(0, 256, (side, side, 3), np.uint8)) for side in GRAINS]
    ground, pen = (0, 255) if form.ink and form.ink.light else (255, 0)
    for points in SCRIBBLE_SIDE * random.uniform(0.15, 0.85, (SCRIBBLES, 2 * SCRIBBLE_POINTS)):
        images.append(Image.new("L", (SCRIBBLE_SIDE, SCRIBBLE_SIDE), ground))
        ImageDraw.Draw(images[-1]).line(points.tolist(), pen, SCRIBBLE_PEN)
    return np.stack([fit_image(image, form) for image in images])
