"""Scoring a model on labelled images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Dataset, Floats, Labels, Part, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Note
from tellapart.core.matching import match_classes
from tellapart.core.wording import listed
from tellapart.imaging.hashes import fingerprints
from tellapart.model.file import ModelFile
from tellapart.quality.overlap import Hashes, trained_share
from tellapart.quality.scores import Score, calibration_error, score
from tellapart.workflows.predict import answer_rows


@dataclass(frozen=True, eq=False)
class Evaluation:
    score: Score
    calibration_error: float
    accepted: int
    accepted_right: int
    unfamiliar: int
    trained_on: float  # about what share of the images the model learnt from; 0 unless that is clear
    unknown_classes: tuple[str, ...]  # in the data but not in the model; their images are skipped
    skipped: tuple[Skipped, ...]
    # For each image that was scored:
    rows: Rows  # in the dataset
    labels: Labels  # in the model's classes
    answers: Labels
    confidence: Floats
    verdicts: NDArray[np.str_]
    hashes: Hashes

    @property
    def accuracy(self) -> float:
        return self.score.accuracy

    @property
    def balanced_accuracy(self) -> float:
        return self.score.balanced_accuracy

    def to_json(self) -> dict[str, Any]:
        counts = ("calibration_error", "accepted", "accepted_right", "unfamiliar", "trained_on")
        return vars(self.score) | {
            name: getattr(self, name) for name in (*counts, "unknown_classes", "skipped")
        }


def evaluate(file: ModelFile, dataset: Dataset, listener: Listener) -> Evaluation:
    """Score the data's test part or, without one, its validation part, or else all of it."""
    part = max(map(Part, np.unique(dataset.parts)), default=Part.TRAIN)
    if (dataset.parts != part).any():
        listener(Note(f"Scoring the {part.name.lower()} part of {dataset.name}."))
    evaluation = score_rows(file, dataset, dataset.rows(part), listener)
    if evaluation.trained_on:
        listener(
            Note(
                f"Warning: the model was trained on about {evaluation.trained_on:.0%} of these images, "
                "so this score flatters it. Score it on new images."
            )
        )
    return evaluation


def score_rows(file: ModelFile, dataset: Dataset, rows: Rows, listener: Listener) -> Evaluation:
    classes = file.card.classes
    truth, unknown, skipped = match_classes(classes, dataset, rows)
    if unknown:
        listener(Note(f"Left out of the score, since the model has no such class: {listed(unknown)}."))
    columns = []
    for prepared, answer in answer_rows(file, dataset, rows[truth[rows] != UNLABELLED], listener):
        skipped += prepared.skipped
        hashes = fingerprints(prepared.pixels)
        columns.append((prepared.rows, answer.labels, answer.confidence, answer.verdicts, hashes))
    rows, answers, confidence, verdicts, hashes = map(np.concatenate, zip(*columns, strict=True))
    if not len(rows):
        raise DataError(
            f"No image in {dataset.name} can be read ({skipped[-1].source}: {skipped[-1].reason})."
        )
    right, accepted = answers == truth[rows], verdicts == "accept"
    return Evaluation(
        score=score(truth[rows], answers, classes, None if dataset.groups is None else dataset.groups[rows]),
        calibration_error=calibration_error(confidence, right),
        accepted=int(accepted.sum()),
        accepted_right=int(right[accepted].sum()),
        unfamiliar=int(np.sum(verdicts == "unfamiliar")),
        trained_on=trained_share(file.card.sketch, hashes),
        unknown_classes=unknown,
        skipped=(*dataset.skipped, *skipped),
        rows=rows,
        labels=truth[rows],
        answers=answers,
        confidence=confidence,
        verdicts=verdicts,
        hashes=hashes,
    )
