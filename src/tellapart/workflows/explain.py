"""Answers, each with a heat map in a folder."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL.Image import Image

from tellapart import formats
from tellapart.core.dataset import Dataset, Original, Pixels, Skipped
from tellapart.core.events import Listener, Progress, ignore
from tellapart.core.folders import OutputFolder
from tellapart.imaging.batches import prepare
from tellapart.imaging.decoding import as_pixels, decode, decode_image
from tellapart.imaging.preparation import Levels
from tellapart.model.explain import OVERLAY_SIDE, heat_map, overlay
from tellapart.model.file import ModelFile
from tellapart.workflows.predict import Prediction, predict


@dataclass(frozen=True)
class Explained(Prediction):
    heat_map: str  # the file that was written


def explain_image(file: ModelFile, original: Original) -> Image:
    """The image, red where the model's answer comes from. Raises DataError if it cannot be read."""
    form = file.card.preparation
    picture = _picture(original, form.levels)
    (pixels,) = prepare(formats.from_memory([original]), np.arange(1), form).pixels
    # Ink may have been cropped and moved, and its heat then fits only the model's own view of it.
    return overlay(pixels if form.ink else picture, heat_map(file, pixels))


def _picture(original: Original, levels: Levels | None) -> Pixels:
    """What the heat is drawn on. A large image is shrunk before it is copied, which saves memory."""
    if isinstance(original, np.ndarray):
        return decode(original, levels=levels)
    image = decode_image(original, (OVERLAY_SIDE, OVERLAY_SIDE), levels)
    return as_pixels(image.reduce(max(1, max(image.size) // (2 * OVERLAY_SIDE))))


def explain(
    file: ModelFile, datasets: Iterable[Dataset], folder: Path, listener: Listener
) -> Iterator[Explained | Skipped]:
    """As `predict`, writing a PNG for each answer. No file that is already in `folder` is replaced."""
    maps = OutputFolder(folder, "heat", ".png")
    for dataset in datasets:
        rows = {source: row for row, source in enumerate(dataset.sources)}
        for done, result in enumerate(predict(file, [dataset], ignore), 1):
            if isinstance(result, Skipped):
                yield result
                continue
            output = io.BytesIO()
            explain_image(file, dataset.originals[rows[result.source]]).save(output, "PNG")
            path = maps.write(result.source, output.getvalue())
            listener(Progress("explaining", done, len(dataset) + len(dataset.skipped)))
            yield Explained(**vars(result), heat_map=str(path))
