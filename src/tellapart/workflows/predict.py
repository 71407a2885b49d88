"""Asking a model about images."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from tellapart import formats
from tellapart.core.dataset import Dataset, Floats, Rows, Skipped
from tellapart.core.events import Listener, Progress, ignore
from tellapart.imaging.batches import Prepared, prepare
from tellapart.model.file import Answers, ModelFile
from tellapart.workflows.inputs import is_path, open_data

CHUNK_BYTES = 1 << 23  # of pixels and probabilities at a time, which bounds memory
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
    """The model's answers, a chunk of rows at a time. One chunk is decoded while the last is answered."""
    form = file.card.preparation
    values = form.height * form.width * form.channels + 4 * len(file.card.classes)
    size = min(HEAVY_CHUNK_IMAGES if file.card.backbone else CHUNK_IMAGES, 1 + CHUNK_BYTES // values)

    def chunk(start: int) -> Prepared:
        def report(event: Any) -> None:
            listener(Progress("predicting", event.done, len(rows)))

        # A later chunk is ahead of the answers, so its decoding is no measure of progress.
        return prepare(dataset, rows[start : start + size], form, ignore if start else report)

    prepared = chunk(0)
    with ThreadPoolExecutor(1) as answerer:
        for start in range(size, len(rows), size):
            answers, following = answerer.submit(file.answer, prepared.pixels), chunk(start)
            yield prepared, answers.result()
            listener(Progress("predicting", start, len(rows)))
            prepared = following
    yield prepared, file.answer(prepared.pixels)
    listener(Progress("predicting", len(rows), len(rows)))


def open_inputs(inputs: Sequence[Any], options: formats.ReadOptions, listener: Listener) -> list[Dataset]:
    """Each input is an image or the path of any data. Images that follow each other are answered together."""
    datasets = []
    for is_data, run in groupby(inputs, lambda item: is_path(item) and not formats.is_image_file(Path(item))):
        if is_data:
            datasets += [open_data(path, None, options, listener) for path in run]
        else:
            datasets.append(formats.from_memory(list(run), None, options))
    return datasets
