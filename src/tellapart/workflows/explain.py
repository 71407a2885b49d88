"""Answers, each with a heat map in a folder."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from PIL.Image import Image

from tellapart.core.dataset import Dataset, Original, Skipped
from tellapart.core.errors import OutputError
from tellapart.core.events import Listener, Progress, ignore
from tellapart.core.files import atomic_write
from tellapart.imaging.batches import prepare_image
from tellapart.imaging.decoding import decode
from tellapart.model.explain import OVERLAY_SIDE, heat_map, overlay
from tellapart.model.file import ModelFile
from tellapart.workflows.predict import Prediction, predict

NAME_CHARACTERS = 50  # kept from a source; file systems allow 255 bytes


@dataclass(frozen=True)
class Explained(Prediction):
    heat_map: str  # the file that was written


def explain_image(file: ModelFile, original: Original) -> Image:
    """The image, red where the model's answer comes from."""
    form = file.card.preparation
    pixels = prepare_image(original, form)
    # Ink may have been cropped and moved, and its heat then fits only the model's own view of it.
    picture = pixels if form.ink else decode(original, at_least=(OVERLAY_SIDE, OVERLAY_SIDE))
    return overlay(picture, heat_map(file, pixels))


def explain(
    file: ModelFile, datasets: Iterable[Dataset], folder: Path, listener: Listener
) -> Iterator[Explained | Skipped]:
    """As `predict`, writing a PNG for each answer. No file that is already in `folder` is replaced."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from error
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    for dataset in datasets:
        rows = {source: row for row, source in enumerate(dataset.sources)}
        for done, result in enumerate(predict(file, [dataset], ignore), 1):
            if isinstance(result, Skipped):
                yield result
                continue
            stem = _stem(result.source)
            paths = (folder / f"{stem}-heat{f'-{n}' if n > 1 else ''}.png" for n in numbers[stem])
            path = next(path for path in paths if not os.path.lexists(path))
            picture = explain_image(file, dataset.originals[rows[result.source]])
            with atomic_write(path) as output:
                picture.save(output, "PNG", compress_level=1)
            listener(Progress("explaining", done, len(dataset) + len(dataset.skipped)))
            yield Explained(**vars(result), heat_map=str(path))


def _stem(source: str) -> str:
    """The source's last part without its suffix, in characters that every file system takes."""
    name = re.sub(r"\.[A-Za-z]+$", "", re.split(r"[\\/]", source)[-1])
    return re.sub(r"[^\w-]+", "_", name)[-NAME_CHARACTERS:].strip("_-") or "image"
