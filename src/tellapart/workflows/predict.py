"""Asking a model about images."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from tellapart import formats
from tellapart.core.dataset import Dataset, Floats, Rows, Skipped
from tellapart.core.events import Listener, Progress
from tellapart.imaging.batches import Prepared, prepare
from tellapart.model.file import Answers, ModelFile
from tellapart.workflows.inputs import is_path, open_data

CHUNK_VALUES = 1 << 23  # prepared at a time, which bounds memory
CHUNK_IMAGES = 4096
HEAVY_CHUNK_IMAGES = 256  # for a pretrained backbone, so that progress shows every few seconds


@dataclass(frozen=True)
class Prediction:
    source: str
    label: str
    confidence: float  # the calibrated probability that the label is right
    verdict: str  # accept, review or unfamiliar
    unfamiliarity: float  # higher is stranger
    probabilities: Floats = field(repr=False, compare=False)  # in the order of the model's classes

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "probabilities"}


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
            )


def answer_rows(
    file: ModelFile, dataset: Dataset, rows: Rows, listener: Listener
) -> Iterator[tuple[Prepared, Answers]]:
    """The model's answers, a chunk of rows at a time."""
    form = file.card.preparation
    most = HEAVY_CHUNK_IMAGES if file.card.backbone else CHUNK_IMAGES
    size = min(most, 1 + CHUNK_VALUES // (form.height * form.width * form.channels))
    for start in range(0, len(rows), size):

        def report(event: Any, start: int = start) -> None:
            listener(Progress("predicting", start + event.done, len(rows)))

        prepared = prepare(dataset, rows[start : start + size], form, report)
        yield prepared, file.answer(prepared.pixels)
        listener(Progress("predicting", min(len(rows), start + size), len(rows)))


def open_inputs(inputs: Sequence[Any], options: formats.ReadOptions, listener: Listener) -> list[Dataset]:
    """Each input is an image or the path of any data. Images that follow each other are answered together."""
    datasets = []
    for is_data, run in groupby(inputs, lambda item: is_path(item) and not formats.is_image_file(Path(item))):
        if is_data:
            datasets += [open_data(path, None, options, listener) for path in run]
        else:
            datasets.append(formats.from_memory(list(run), None, options))
    return datasets
