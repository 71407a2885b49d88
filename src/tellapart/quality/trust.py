"""Learning from held-out answers how far a model can be trusted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, Pixels, Rows
from tellapart.imaging.similarity import fingerprints
from tellapart.model.familiarity import Familiarity
from tellapart.model.trust import Thresholds, Trust
from tellapart.quality import familiarity
from tellapart.quality.calibration import confidence_at, fit_temperature
from tellapart.quality.thresholds import choose_thresholds

TRAINING_SAMPLE = 3000  # the most training images that are run through the network for `Evidence`


@dataclass(frozen=True, eq=False)
class Observed:
    """Images, and what the network made of them."""

    pixels: Pixels  # N x H x W x C, prepared
    labels: Labels
    groups: Rows  # copies and near-duplicates share a number
    logits: Floats  # N x classes
    features: Floats  # N x D


@dataclass(frozen=True, eq=False)
class Evidence:
    """A head on a pretrained backbone is scored out of fold: both fields are one object, of all rows."""

    training: Observed  # a sample with every class in it
    held_out: Observed  # may be empty


def fit_trust(
    evidence: Evidence, accept_rate: float, fair: NDArray[np.bool_] | None = None
) -> tuple[Trust, Thresholds, list[str]]:
    """What to bake into the graph, the verdicts' thresholds, and notes for the user.

    Where some held-out rows were picked out, `fair` marks those drawn at random: only they can prove a rate.
    """
    held = evidence.held_out
    rows = _distinct(held.pixels)
    logits, labels = held.logits[rows], held.labels[rows]
    temperature = fit_temperature(logits, labels)
    confidence = confidence_at(logits, temperature)
    known, unfamiliarity = _fit_familiarity(evidence, rows) or (None, 1 - confidence)
    right = logits.argmax(axis=1) == labels
    proof = slice(None) if fair is None else fair[rows]
    thresholds, notes = choose_thresholds(confidence[proof], right[proof], unfamiliarity[proof], accept_rate)
    return Trust(temperature, known), thresholds, notes


def _fit_familiarity(evidence: Evidence, held_rows: Rows) -> tuple[Familiarity, Floats] | None:
    """With the unfamiliarity of the held-out rows."""
    training, held = evidence.training, evidence.held_out
    rows = held_rows if training is held else _distinct(training.pixels)
    if len(rows) < familiarity.FEWEST_IMAGES:
        return None
    seen, crowd = _see(training, rows), familiarity.crowds(training.labels[rows])
    summaries, shape = familiarity.summarise(seen, crowd), training.pixels.shape[1:]
    if training is not held and len(held_rows) >= familiarity.FEWEST_IMAGES:
        measures = familiarity.measure(summaries, _see(held, held_rows))
        return familiarity.weigh(summaries, measures, shape, pretrained=False)
    measures = familiarity.measure_out_of_fold(seen, crowd, training.groups[rows])
    known, unfamiliarity = familiarity.weigh(summaries, measures, shape, pretrained=training is held)
    # Otherwise the rows are too few to set a threshold, and only their number matters.
    return known, unfamiliarity if training is held else np.zeros(len(held_rows), np.float32)


def _distinct(pixels: Pixels) -> Rows:
    """One row for each image: copies add no evidence, and make no crowd for an image to hide in."""
    return np.sort(np.unique(fingerprints(pixels), return_index=True)[1])


def _see(observed: Observed, rows: Rows) -> familiarity.Seen:
    seen = familiarity.see(observed.pixels, observed.logits, observed.features)
    return seen if len(rows) == len(observed.labels) else seen[rows]
