"""Asking a model about images."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from tellapart import formats
from tellapart.core.dataset import Dataset, Floats, Pixels, Rows, Skipped
from tellapart.core.events import Listener, Progress, ignore
from tellapart.imaging.batches import Prepared, prepare, with_array_levels
from tellapart.imaging.signatures import IMAGE_SUFFIXES
from tellapart.model.file import Answers, ModelFile
from tellapart.workflows.inputs import is_path, open_data

CHUNK_BYTES = 1 << 23  # of pixels and probabilities at a time, which bounds memory
CHUNK_IMAGES = 512  # few, since other cores wait while the first are decoded
HEAVY_CHUNK_IMAGES = 64  # for a pretrained backbone, so that progress shows every few seconds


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
    form = with_array_levels(file.card.preparation, dataset)
    heavy = file.card.backbone is not None
    image_bytes = form.height * form.width * form.channels + 4 * len(file.card.classes)
    size = min(HEAVY_CHUNK_IMAGES if heavy else CHUNK_IMAGES, 1 + CHUNK_BYTES // image_bytes)
    starts, waiting = range(0, len(rows), size), deque[Prepared]()

    def report(done: int) -> None:
        listener(Progress("predicting", min(done, len(rows)), len(rows)))

    def decode(start: int) -> Pixels:
        def decoded(event: Any) -> None:
            report(start + event.done)

        # Progress follows the slower work: decoding, unless a backbone answers.
        waiting.append(prepare(dataset, rows[start : start + size], form, ignore if heavy else decoded))
        if not heavy:
            report(start + size)
        return waiting[-1].pixels

    for start, answers in zip(starts, file.answer_each(map(decode, starts)), strict=True):
        yield waiting.popleft(), answers
        if heavy:
            report(start + size)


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
