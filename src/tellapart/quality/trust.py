"""Learning from held-out answers how far a model can be trusted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, Pixels, Rows
from tellapart.core.scratch import take
from tellapart.imaging.hashes import fingerprints
from tellapart.model.familiarity import Familiarity
from tellapart.model.trust import Thresholds, Trust
from tellapart.quality import familiarity
from tellapart.quality.calibration import confidence_at, fit_temperature
from tellapart.quality.scores import ClassSize
from tellapart.quality.thresholds import HeldOutAnswers, choose_thresholds

TRAINING_SAMPLE = 3000  # the most training images that are run through the network for `Evidence`


@dataclass(frozen=True, eq=False)
class Observed:
    """Images, and what the network made of them."""

    pixels: Pixels  # N x H x W x C, prepared
    labels: Labels
    groups: Rows  # the images of one object share a number
    logits: Floats  # N x classes
    features: Floats  # N x D

    def __getitem__(self, rows: Rows) -> Observed:
        columns = self.pixels, self.labels, self.groups, self.logits, self.features
        return Observed(*(take(column, rows) for column in columns))


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a model's calibration and thresholds are learnt from."""

    held_out: Observed  # answered by fits that never saw them; may be empty
    training: Observed | None  # a sample with every class in it; None after cross-validation
    class_sizes: dict[str, ClassSize]  # of all the training data, in the order of the logits
    pretrained: bool = False  # whether the features come from a pretrained backbone
    ink: bool = False  # whether the images are pen strokes, which the model redraws
    # Where some held-out rows were picked out, this marks those drawn at random. Only they can prove a rate.
    fair: NDArray[np.bool_] | None = None


def fit_trust(evidence: Evidence, accept_rate: float) -> tuple[Trust, Thresholds, list[str]]:
    """What to bake into the graph, the verdicts' thresholds, and notes for the user."""
    held = evidence.held_out
    rows = _distinct(held.pixels)
    logits, labels = held.logits[rows], held.labels[rows]
    temperature = fit_temperature(logits, labels)
    confidence = confidence_at(logits, temperature)
    known, unfamiliarity = None, 1 - confidence  # for too few images to summarise
    if fitted := _fit_familiarity(evidence, rows):
        known, unfamiliarity = fitted
    answers = HeldOutAnswers(
        labels=labels,
        right=logits.argmax(axis=1) == labels,
        confidence=confidence,
        unfamiliarity=unfamiliarity,
        groups=held.groups[rows],
        fair=np.ones(len(rows), bool) if evidence.fair is None else evidence.fair[rows],
    )
    thresholds, notes = choose_thresholds(answers, evidence.class_sizes, accept_rate, ink=evidence.ink)
    return Trust(temperature, known), thresholds, notes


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
    known, unfamiliarity = familiarity.weigh(
        summaries, measures, training.pixels.shape[1:], pretrained=evidence.pretrained, ink=evidence.ink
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
