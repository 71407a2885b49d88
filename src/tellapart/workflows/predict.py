"""Asking a model about images."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from tellapart import formats
from tellapart.core.dataset import Dataset, Floats, Skipped
from tellapart.core.events import Listener, Progress, ignore
from tellapart.imaging.signatures import IMAGE_SUFFIXES
from tellapart.model.answering import answer_rows
from tellapart.model.file import ModelFile
from tellapart.workflows.inputs import is_path, open_data


@dataclass(frozen=True)
class Prediction:
    """A model's answer for one image.

    Attributes:
        source: The image's path, or its place in the input.
        label: The likeliest class.
        confidence: The calibrated probability that the label is right, from 0 to 1.
        verdict: "accept" if the label can be used unchecked, "review" if a person should look, or
            "unfamiliar" if the image is unlike the training images.
        unfamiliarity: How unlike the training images it is. Higher is stranger.
        probabilities: One for each class, in the order of `Model.classes`.
    """

    source: str
    label: str
    confidence: float
    verdict: str
    unfamiliarity: float
    probabilities: Floats = field(repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        """Every field but `probabilities`, as plain values."""
        return {name: value for name, value in vars(self).items() if name != "probabilities"}


@dataclass(frozen=True)
class Explained(Prediction):
    heat_map: str  # the file that was written


def predict(
    file: ModelFile, datasets: Iterable[Dataset], listener: Listener
) -> Iterator[Prediction | Skipped]:
    """An answer for each image, in order, or the reason that there is none."""
    for dataset in datasets:
        yield from dataset.skipped
        for prepared, answers in answer_rows(file, dataset, np.arange(len(dataset)), listener):
            yield from prepared.skipped
            yield from map(
                Prediction,
                (dataset.sources[row] for row in prepared.rows.tolist()),
                (file.card.classes[label] for label in answers.labels.tolist()),
                answers.confidence.tolist(),
                answers.verdicts.tolist(),
                answers.unfamiliarity.tolist(),
                answers.probabilities,
                strict=True,
            )


def explain(
    file: ModelFile, datasets: Iterable[Dataset], folder: Path, listener: Listener
) -> Iterator[Explained | Skipped]:
    """As `predict`, writing a heat map for each answer. No file that is already in `folder` is replaced."""
    from tellapart.core.folders import OutputFolder
    from tellapart.quality.explanation import explain_image

    maps = OutputFolder(folder, "heat", ".png")
    for dataset in datasets:
        rows = {source: row for row, source in enumerate(dataset.sources)}
        for done, result in enumerate(predict(file, [dataset], ignore), 1):
            if isinstance(result, Skipped):
                yield result
                continue
            original = dataset.originals[rows[result.source]]
            png = io.BytesIO()
            explain_image(file, original).save(png, "PNG")
            path = maps.write(result.source, png.getvalue())
            listener(Progress("explaining", done, len(dataset) + len(dataset.skipped)))
            yield Explained(**vars(result), heat_map=str(path))


def open_inputs(inputs: Sequence[Any], options: formats.ReadOptions, listener: Listener) -> list[Dataset]:
    """Each input is an image or the path of any data. Images that follow each other are answered together."""

    def holds_many(item: Any) -> bool:
        if not is_path(item):
            return False
        # As in a folder, one of several files is taken at its suffix, since opening each twice would be slow.
        if len(inputs) > 1 and os.fspath(item).lower().endswith(IMAGE_SUFFIXES) and os.path.isfile(item):  # noqa: PTH113
            return False
        return not formats.is_image_file(Path(item))

    options = replace(options, purpose="predict", shared=len(inputs) > 1)
    datasets = []
    for is_data, run in groupby(inputs, holds_many):
        if is_data:
            datasets += [open_data(path, None, options, listener) for path in run]
        else:
            datasets.append(formats.from_memory(list(run), None, options))
    return datasets
