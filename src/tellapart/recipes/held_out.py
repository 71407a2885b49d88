"""Learning from the held-out images too, while the score still comes from a network that never saw them.

The network is trained to the end without them. A copy then carries on with all the images, and becomes the
model. The first network answers the held-out images, for the score, the calibration and the thresholds.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tellapart.core.dataset import Floats, Pixels, Rows
from tellapart.core.scratch import take
from tellapart.core.splitting import Split, even_sample, rows_by_class
from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import bare_graph
from tellapart.model.graph import Network
from tellapart.model.runner import Runner
from tellapart.recipes.contract import Examples, Responses

STAGE = "learning held-out images"
LEAST_SHARE = 0.05  # of all the images; fewer held-out ones would not repay the time
MOST_IMAGES = 5000  # a set that holds out more has images to spare
STEPS_PER_SHARE = 1.5  # so with a fifth held out, the run takes 30% more steps
RATE_KEPT = 0.3  # of the first run's peak
HELD_OUT_WEIGHT = 3.0  # how much more often they are drawn than the images that are already learnt
DRIFT_SAMPLE = 1000  # training images that show how the features have moved
DRIFT_SAMPLE_PER_CLASS = 6  # if that makes more


def further_steps(steps: int, split: Split) -> int:
    """How many to take with the held-out images, after `steps`. 0 if they may not or need not be learnt."""
    share = len(split.validation) / len(split.rows)
    if split.reserved or share < LEAST_SHARE or len(split.validation) > MOST_IMAGES:
        return 0
    return max(1, round(STEPS_PER_SHARE * share * steps))


def with_held_out(examples: Examples) -> tuple[Examples, Floats]:
    """The examples with every row for training, and how often to draw each of those rows."""
    split = examples.split
    everything = replace(examples, split=Split(split.rows, split.rows[:0], split.groups))
    return everything, np.where(np.isin(split.rows, split.validation), HELD_OUT_WEIGHT, 1).astype(np.float32)


class Responder:
    """Answers as the `final` network would if it had not seen the held-out images. It is `Fitted.respond`."""

    def __init__(self, examples: Examples, earlier: Network, final: Network) -> None:
        self._examples = examples
        form = Preparation(*examples.pixels.shape[1:])
        self._earlier, self._final = (Runner(bare_graph(network, form)) for network in (earlier, final))

    def __call__(self, rows: Rows, pixels: Pixels | None) -> Responses:
        if pixels is None:
            pixels = take(self._examples.pixels, rows)
        held = np.isin(rows, self._examples.validation)
        logits, features = self._final(pixels)
        if held.any():
            logits[held], features[held] = self._earlier(pixels[held])
            features[held] += self._drift[self._examples.labels[rows[held]]]
        return Responses(logits, features)

    @cached_property
    def _drift(self) -> Floats:
        """Classes x features: how far each class's mean features moved from the earlier network to the final.

        Unfamiliarity is a distance from the final network's means. Without this, the held-out images would
        seem further from those than new images are, and the threshold would be too lax.
        """
        examples = self._examples
        count = max(DRIFT_SAMPLE, DRIFT_SAMPLE_PER_CLASS * examples.classes)
        rows = even_sample(examples.train, examples.labels, count)
        pixels, labels = take(examples.pixels, rows), examples.labels[rows]
        moves = self._final(pixels)[1] - self._earlier(pixels)[1]
        # With several labels, the images that have none take a row after the last label's.
        drift = np.zeros((examples.classes + 1, moves.shape[1]), np.float32)
        for places in rows_by_class(labels):
            drift[labels[places[0]]] = moves[places].mean(axis=0)
        return drift
