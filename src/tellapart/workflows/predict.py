"""Asking a model about images."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tellapart import formats
from tellapart.core.dataset import Dataset, Floats, Skipped
from tellapart.core.events import Listener, Progress, ignore
from tellapart.imaging.signatures import IMAGE_SUFFIXES
from tellapart.model.answering import answer_rows
from tellapart.model.file import Answers, ModelFile
from tellapart.workflows.inputs import is_path, open_data


class Rival(NamedTuple):
    label: str
    probability: float


@dataclass(frozen=True)
class Prediction:
    """A model's answer for one image.

    Attributes:
        source: The image's path, or its place in the input.
        label: The class that is answered. Of several `labels`, the first, or "" if there is none.
        confidence: The calibrated probability that the answer is right, from 0 to 1. `labels` are right only
            if none is wrong or missing.
        verdict: "accept" if the label can be used unchecked, "review" if a person should look, or
            "unfamiliar" if the image is unlike the training images.
        unfamiliarity: How unlike the training images it is. Higher is stranger.
        probabilities: One for each class, in the order of `Model.classes`.
        classes: The model's classes.
        labels: If an image may have several labels: all that it has, likeliest first. Otherwise None.
    """

    source: str
    label: str
    confidence: float
    verdict: str
    unfamiliarity: float
    probabilities: Floats = field(repr=False, compare=False)
    classes: tuple[str, ...] = field(default=(), repr=False, compare=False)
    labels: list[str] | None = field(default=None, hash=False)

    def top(self, count: int) -> list[Rival]:
        """So many classes with their probabilities: the answer, and then the runners-up."""
        if count <= 0:
            return []
        given = [self.label] if self.labels is None else self.labels
        places = [self.classes.index(label) for label in given]
        places += np.argsort(-self.probabilities, kind="stable")[:count].tolist()
        ranked = list(dict.fromkeys(places))[:count]
        return [Rival(self.classes[place], float(self.probabilities[place])) for place in ranked]

    def to_json(self, top: int = 0) -> dict[str, Any]:
        """As plain values, with the `top` classes if any are asked for.

        `labels` and `probabilities` are there only if an image may have several labels.
        """
        facts = dict(vars(self))
        del facts["classes"]
        if self.labels is None:
            del facts["labels"], facts["probabilities"]
        else:
            facts["probabilities"] = dict(zip(self.classes, self.probabilities.tolist(), strict=True))
        if top:
            facts["top"] = [rival._asdict() for rival in self.top(top)]
        return facts


@dataclass(frozen=True, kw_only=True)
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
            firsts, lists = _named(answers, file.card.classes)
            yield from map(
                Prediction,
                (dataset.sources[row] for row in prepared.rows.tolist()),
                firsts,
                answers.confidence.tolist(),
                answers.verdicts.tolist(),
                answers.unfamiliarity.tolist(),
                answers.probabilities,
                repeat(file.card.classes, len(firsts)),
                lists,
                strict=True,
            )


def _named(answers: Answers, classes: tuple[str, ...]) -> tuple[list[str], Sequence[list[str] | None]]:
    """Each image's `Prediction.label` and `Prediction.labels`."""
    if answers.labels.ndim == 1:
        return [classes[label] for label in answers.labels.tolist()], [None] * len(answers.labels)
    lists = []
    for chosen, probabilities in zip(answers.labels, answers.probabilities, strict=True):
        likeliest_first = sorted(np.flatnonzero(chosen).tolist(), key=probabilities.item, reverse=True)
        lists.append([classes[label] for label in likeliest_first])
    return [labels[0] if labels else "" for labels in lists], lists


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
