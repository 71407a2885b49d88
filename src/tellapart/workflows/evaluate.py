"""Scoring a model on labelled images, and writing the report."""

from pathlib import Path

import numpy as np

from tellapart.core.dataset import Dataset, Part, Pixels
from tellapart.core.events import Listener, Note
from tellapart.imaging.decoding import decode
from tellapart.model.card import Card
from tellapart.model.file import ModelFile
from tellapart.quality.evaluation import Evaluation, score_rows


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


def write_report(
    path: Path, model: Path | None, card: Card, dataset: Dataset, evaluation: Evaluation
) -> None:
    """Write an evaluation of `dataset` as a page, with pictures of the mistakes."""
    from tellapart.quality import report  # imports Jinja

    def picture(place: int, side: int) -> tuple[str, Pixels]:
        row = int(evaluation.rows[place])
        return dataset.sources[row], decode(dataset.originals[row], (side, side), card.preparation.levels)

    findings = report.Findings(
        data=dataset.name,
        card=card,
        labels=evaluation.labels,
        answers=evaluation.answers,
        confidence=evaluation.confidence,
        verdicts=evaluation.verdicts,
        trained_on=evaluation.trained_on,
        skipped=evaluation.skipped,
        model=model.name if model else None,
        groups=None if dataset.groups is None else dataset.groups[evaluation.rows],
        curves=evaluation.curves,
        unknown_classes=evaluation.unknown_classes,
    )
    report.write_report(path, findings, picture)
