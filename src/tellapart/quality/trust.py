"""Learning from held-out answers how far a model can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, MultiHot, Pixels, Rows
from tellapart.core.scratch import take
from tellapart.core.sigmoid import Scaling, fit_scaling
from tellapart.imaging.hashes import fingerprints
from tellapart.model.decision import Decision, right_answers
from tellapart.model.familiarity import Familiarity
from tellapart.model.trust import Thresholds, Trust
from tellapart.quality import familiarity
from tellapart.quality.calibration import calibrated, fit_temperature
from tellapart.quality.operating_point import OperatingPoint, choose_decision
from tellapart.quality.scores import ClassSize
from tellapart.quality.thresholds import HeldOutAnswers, choose_thresholds

TRAINING_SAMPLE = 3000  # the most training images that are run through the network for `Evidence`


@dataclass(frozen=True, eq=False)
class Observed:
    """Images, and what the network made of them."""

    pixels: Pixels  # N x H x W x C, prepared
    labels: Labels  # places in `Evidence.class_sizes`
    groups: Rows  # the images of one object share a number
    logits: Floats  # N x classes
    features: Floats  # N x D
    multi_hot: MultiHot | None = None  # as in `Examples`

    @property
    def truth(self) -> Labels | MultiHot:
        return self.labels if self.multi_hot is None else self.multi_hot

    def __getitem__(self, rows: Rows) -> Observed:
        return Observed(
            **{name: take(column, rows) for name, column in vars(self).items() if column is not None}
        )


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a model's calibration and thresholds are learnt from."""

    held_out: Observed  # answered by fits that never saw them; may be empty
    training: Observed | None  # a sample with every class in it; None after cross-validation
    class_sizes: dict[str, ClassSize]  # of all the training data
    pretrained: bool = False  # whether the features come from a pretrained backbone
    ink: bool = False  # whether the images are pen strokes, which the model redraws
    # Where some held-out rows were picked out, this marks those drawn at random. Only they can prove a rate.
    fair: NDArray[np.bool_] | None = None
    whole: Observed | None = (
        None  # all the held-out images, if `held_out` is a sample. A rare label needs them.
    )


@dataclass(frozen=True)
class Demands:
    """What the user asks a model to promise."""

    accept_rate: float  # how often an accepted answer is right
    classes: tuple[str, ...] = ()  # in the order of the logits
    recall: Mapping[str, float] = field(default_factory=dict)  # the share to find of some of them


class Trusted(NamedTuple):
    trust: Trust  # to bake into the graph
    thresholds: Thresholds  # of the verdicts
    points: list[OperatingPoint]
    notes: list[str]


def fit_trust(evidence: Evidence, demands: Demands) -> Trusted:
    """Calibrate the logits, choose the rule to answer by, and find which of its answers can be accepted."""
    held, whole = evidence.held_out, evidence.whole or evidence.held_out
    rows = _distinct(held.pixels)
    logits, labels = held.logits[rows], held.labels[rows]
    calibration: float | Scaling
    if whole.multi_hot is None:
        calibration = fit_temperature(logits, labels)
    else:
        calibration = fit_scaling(whole.logits, whole.multi_hot)
    decision, points, warnings = _decide(whole, calibration, demands)

    probabilities = calibrated(logits, calibration)
    given = decision.answers(probabilities)
    confidence = decision.confidence(probabilities, given)
    known, unfamiliarity = None, 1 - confidence  # for too few images to summarise
    if fitted := _fit_familiarity(evidence, rows):
        known, unfamiliarity = fitted
    answers = HeldOutAnswers(
        labels=labels,
        right=right_answers(given, held.truth[rows]),
        confidence=confidence,
        unfamiliarity=unfamiliarity,
        groups=held.groups[rows],
        fair=np.ones(len(rows), bool) if evidence.fair is None else evidence.fair[rows],
    )
    thresholds, notes = choose_thresholds(
        answers, evidence.class_sizes, demands.accept_rate, ink=evidence.ink
    )
    return Trusted(Trust(calibration, known, decision), thresholds, points, warnings + notes)


def _decide(
    held: Observed, calibration: float | Scaling, demands: Demands
) -> tuple[Decision, list[OperatingPoint], list[str]]:
    if held.multi_hot is None and not demands.recall:
        return Decision(), [], []
    probabilities = calibrated(held.logits, calibration)
    return choose_decision(probabilities, held.truth, held.groups, demands.classes, demands.recall)


def _fit_familiarity(evidence: Evidence, held_rows: Rows) -> tuple[Familiarity, Floats] | None:
    """The summaries of the training images, and how unfamiliar each of `held_rows` is by them."""
    cross_validated = evidence.training is None
    training = evidence.training or evidence.held_out
    rows = held_rows if cross_validated else _distinct(training.pixels)
    if len(rows) < familiarity.FEWEST_IMAGES:
        return None
    described = _describe(training, rows, evidence.ink)
    pools = familiarity.pools_of(training.labels[rows])
    summaries = familiarity.summarise(described, pools)
    has_own_part = not cross_validated and len(held_rows) >= familiarity.FEWEST_IMAGES
    if has_own_part:
        measures = familiarity.measure(summaries, _describe(evidence.held_out, held_rows, evidence.ink))
    else:
        measures = familiarity.measure_out_of_fold(described, pools, training.groups[rows])
    meaning = familiarity.PRETRAINED_MEANING if evidence.pretrained else familiarity.MEANING
    if training.multi_hot is not None:
        meaning = familiarity.MULTI_LABEL_MEANING
    known, unfamiliarity = familiarity.weigh(
        summaries, measures, training.pixels.shape[1:], meaning=meaning, ink=evidence.ink
    )
    if has_own_part or cross_validated:
        return known, unfamiliarity
    return known, np.zeros(len(held_rows), np.float32)  # too few to set a threshold, whatever their values


def _distinct(pixels: Pixels) -> Rows:
    """One row for each image: copies add no evidence, and a mean of copies is that one image."""
    return np.sort(np.unique(fingerprints(pixels), return_index=True)[1])


def _describe(observed: Observed, rows: Rows, ink: bool) -> familiarity.Description:
    described = familiarity.describe(observed.pixels, observed.logits, observed.features, ink=ink)
    return described if len(rows) == len(observed.labels) else described[rows]
