"""Learning from held-out answers how far a model can be trusted."""

from dataclasses import dataclass

from tellapart.core.dataset import Floats, Labels, Pixels, Rows
from tellapart.model.trust import Thresholds, Trust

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
    """Where a recipe scores out of fold, `training` and `held_out` are one object, with all rows."""

    training: Observed  # a sample with every class in it
    held_out: Observed  # may be empty


def fit_trust(evidence: Evidence, accept_rate: float) -> tuple[Trust, Thresholds, list[str]]:
    return Trust(1.0), Thresholds(None), []
