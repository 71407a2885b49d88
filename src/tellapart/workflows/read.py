"""Reading handwritten numbers from pictures of paper."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tellapart import formats
from tellapart.core.dataset import Original, Skipped
from tellapart.core.errors import DataError, UsageError
from tellapart.core.events import Listener, ignore
from tellapart.core.folders import OutputFolder
from tellapart.handwriting.page import Line, read_page
from tellapart.imaging.batches import each_image
from tellapart.model.file import ModelFile
from tellapart.workflows.model import Model, load

__all__ = ["Line", "Page", "read", "read_pages"]


@dataclass(frozen=True)
class Page:
    source: str
    lines: list[Line]
    overlay: str | None = None  # the path of the picture with its lines drawn on, if that was asked for


def read(image: Any, model: Model | str | os.PathLike[str] | None = None) -> list[Line]:
    """The lines of handwritten numbers in one image, from the top.

    Args:
        image: A photo or scan of paper, as a path, encoded bytes, a PIL image or an array.
        model: A model of single characters, its path, or "digits". It reads characters that stand apart,
            in place of the built-in line reader.

    Returns:
        A `Line` for each line, with its `text`, a `confidence` from 0 to 1, and its `box` in pixels
        (left, top, right, bottom). The list is empty if the image shows no number.

    Raises:
        DataError: If the image cannot be decoded.
    """
    if isinstance(image, list | tuple):
        raise UsageError("read takes one image. Call it once for each.")
    file = _open(model)
    if isinstance(image, np.ndarray):
        return read_page(image, file)
    # Encoded bytes need no dataset around them, which would take 2% of a cheque's time.
    originals = [image] if isinstance(image, bytes) else formats.from_memory([image]).originals
    try:
        return read_page(originals[0], file)
    except DataError as error:
        name = os.fsdecode(image) if isinstance(image, str | os.PathLike) else "The image cannot be read"
        raise DataError(f"{name}: {error}") from error


def read_pages(
    paths: Sequence[str], model: str | None = None, overlays: Path | None = None, listener: Listener = ignore
) -> Iterator[Page | Skipped]:
    """Each image of the files or folders, in order, or the reason that it cannot be read.

    With `overlays`, that folder gets a copy of each image with its lines drawn on.
    """
    from tellapart.handwriting.overlay import draw_overlay
    from tellapart.workflows.predict import open_inputs

    file = _open(model)
    datasets = open_inputs(paths, formats.ReadOptions(), listener)
    named = set(paths)
    folder = OutputFolder(overlays, "read", ".jpg") if overlays else None

    def is_earlier_overlay(source: str) -> bool:
        return folder is not None and source not in named and folder.made(source)

    def work(original: Original) -> tuple[list[Line], bytes]:
        lines = read_page(original, file)
        return lines, draw_overlay(original, lines) if overlays else b""

    for dataset in datasets:
        yield from dataset.skipped
        fresh = [not is_earlier_overlay(source) for source in dataset.sources]
        for row, result in each_image(dataset, np.flatnonzero(fresh), work, listener):
            source = dataset.sources[row]
            if isinstance(result, Skipped):
                yield result
                continue
            lines, overlay = result
            path = str(folder.write(source, overlay)) if folder else None
            yield Page(source, lines, path)


def _open(model: Model | str | os.PathLike[str] | None) -> ModelFile | None:
    if model is None:
        return None

    return (model if isinstance(model, Model) else load(model)).file
