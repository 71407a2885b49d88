"""Scoring a model on labelled images."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Dataset, Floats, Labels, MultiHot, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Note
from tellapart.core.matching import match_truth
from tellapart.core.ranking import Curve
from tellapart.core.wording import listed
from tellapart.imaging.hashes import fingerprints
from tellapart.model.answering import answer_rows
from tellapart.model.decision import right_answers
from tellapart.model.file import ModelFile
from tellapart.model.runner import Stream
from tellapart.quality.overlap import Hashes, trained_share
from tellapart.quality.scores import Score, calibration_error, curves_of, score, traded_classes


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a model did on labelled images.

    Attributes:
        score: The accuracy with its 95% interval, and each class's recall and precision. For two
            classes or several labels, also the AUC and the average precision.
        calibration_error: The mean gap between confidence and accuracy. 0 is perfect.
        accepted: How many answers got the verdict "accept".
        accepted_right: How many of those were right.
        unfamiliar: How many answers got the verdict "unfamiliar".
        trained_on: About what share of the images the model learnt from. 0 unless that is clear.
        unknown_classes: Those in the data but not in the model. With one label, their images are skipped.
        skipped: Each input that was left out, and why.
        curves: For two classes, and each class with a threshold: what every threshold would find.
        rows: Each scored image's place in the data. The arrays below are in the same order.
        labels: The true classes, as positions in the model's classes. For several labels, a row of flags.
        answers: The model's classes, likewise.
        confidence: Each answer's calibrated probability of being right.
        verdicts: "accept", "review" or "unfamiliar".
        hashes: A fingerprint of each image's prepared pixels.
    """

    score: Score
    calibration_error: float
    accepted: int
    accepted_right: int
    unfamiliar: int
    trained_on: float
    unknown_classes: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    curves: dict[str, Curve]
    rows: Rows
    labels: Labels | MultiHot
    answers: Labels | MultiHot
    confidence: Floats
    verdicts: NDArray[np.str_]
    hashes: Hashes

    @property
    def accuracy(self) -> float:
        """The share of the images that were answered rightly."""
        return self.score.accuracy

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' recalls, in which a rare class counts as much as a common one."""
        return self.score.balanced_accuracy

    @property
    def mean_average_precision(self) -> float | None:
        """The mean of the labels' average precisions. None unless an image may have several labels."""
        return self.score.mean_average_precision

    @property
    def f1(self) -> float | None:
        """The mean of the classes' F1 scores."""
        return self.score.f1

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve of two classes, or its mean over several labels. Otherwise None."""
        return self.score.auc

    def to_json(self) -> dict[str, Any]:
        """The totals, without the arrays that have a row for each image."""
        totals = {
            name: value
            for name, value in vars(self).items()
            if name not in ("score", "curves") and not isinstance(value, np.ndarray)
        }
        return vars(self.score) | totals


def score_rows(file: ModelFile, dataset: Dataset, rows: Rows, listener: Listener) -> Evaluation:
    """Score these rows. Those that cannot be read, or whose class the model lacks, are skipped."""
    classes, decision = file.card.classes, file.card.decision
    truth, rows, unknown, skipped = match_truth(classes, dataset, rows, multi_label=decision.multi_label)
    traded = traded_classes(decision, len(classes))
    if unknown:
        listener(Note(f"Left out of the score, since the model has no such class: {listed(unknown)}."))
    chunks = []
    for prepared, answer in answer_rows(file, dataset, rows, listener, _by_cached_features(file, listener)):
        skipped += prepared.skipped
        hashes = fingerprints(prepared.pixels)
        probabilities = answer.probabilities[:, traded]
        chunks.append(
            (prepared.rows, answer.labels, probabilities, answer.confidence, answer.verdicts, hashes)
        )
    rows, answers, probabilities, confidence, verdicts, hashes = map(
        np.concatenate, zip(*chunks, strict=True)
    )
    if not len(rows):
        raise DataError(
            f"No image in {dataset.name} can be read ({skipped[-1].source}: {skipped[-1].reason})."
        )
    right = right_answers(answers, truth[rows])
    curves = curves_of(probabilities, truth[rows], traded, classes)
    accepted = verdicts == "accept"
    groups = None if dataset.groups is None else dataset.groups[rows]
    return Evaluation(
        score=score(truth[rows], answers, classes, groups, curves),
        calibration_error=calibration_error(confidence, right),
        accepted=int(accepted.sum()),
        accepted_right=int(right[accepted].sum()),
        unfamiliar=int(np.sum(verdicts == "unfamiliar")),
        trained_on=trained_share(file.card.sketch, hashes),
        unknown_classes=unknown,
        skipped=(*dataset.skipped, *skipped),
        curves=curves,
        rows=rows,
        labels=truth[rows],
        answers=answers,
        confidence=confidence,
        verdicts=verdicts,
        hashes=hashes,
    )


def _by_cached_features(file: ModelFile, listener: Listener) -> Stream | None:
    """For a model on a frozen backbone, a way to answer that shares training's cache of features."""
    if file.card.backbone is None:
        return None
    from tellapart.embedding.cut_model import CutModel  # imports onnx

    cut = CutModel.of(file.content)
    return partial(cut.stream_from_cache, listener=listener) if cut else None
