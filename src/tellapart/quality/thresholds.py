"""Where the verdicts change. Each promise must hold at the pessimistic end of what held-out images show."""

import math

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats
from tellapart.core.intervals import interval
from tellapart.model.trust import Thresholds

Z = 1.645  # 95% sure, on the one side that matters
FALSE_ALARMS = 0.02  # the share of familiar images that is called unfamiliar; fewer lets more strangers in
MOST_FALSE_ALARMS = 0.05  # the promise
# However well a model does on the whole, an answer that is not twice as likely right as wrong is unsure.
LEAST_CONFIDENCE = 2 / 3


def choose_thresholds(
    confidence: Floats, right: NDArray[np.bool_], unfamiliarity: Floats, accept_rate: float
) -> tuple[Thresholds, list[str]]:
    """From held-out images. The notes say why a threshold could not be set."""
    count = len(right)
    needed = max(_fewest(accept_rate), _fewest(1 - MOST_FALSE_ALARMS))
    unfamiliar = _unfamiliar_above(unfamiliarity)
    accept = None
    if unfamiliar is not None:
        familiar = unfamiliarity <= unfamiliar
        accept = _accept_from(confidence[familiar], right[familiar], accept_rate)
    thresholds = Thresholds(accept, unfamiliar, accept_rate)
    if accept is not None:
        return thresholds, []

    verdict = "`review`" if unfamiliar is None else "`review` or `unfamiliar`"
    promise = f"its surest answers are right {100 * accept_rate:g}% of the time"
    if count < needed:
        why = f"too few images were held out ({count:,}, and it takes at least {needed:,}) to show that"
        remedy = "Add images or, if only a part of them was held out, raise --validation."
    else:
        why = f"the {count:,} held-out images are too few, or too often wrong, to show that"
        remedy = "Add images, raise --effort, or lower --accept-rate."
    return thresholds, [f"This model's verdict is always {verdict}: {why} {promise}. {remedy}"]


def _fewest(rate: float) -> int:
    """How many successes in a row it takes for the interval to start at `rate`."""
    return math.ceil(Z * Z * rate / (1 - rate))


def _unfamiliar_above(unfamiliarity: Floats) -> float | None:
    count = len(unfamiliarity)
    for alarms in range(int(FALSE_ALARMS * count), -1, -1):
        if count and interval(alarms, count, Z)[1] <= MOST_FALSE_ALARMS:
            # The margin covers rounding, which differs between runtimes.
            return float(np.sort(unfamiliarity)[-1 - alarms]) + 1e-3
    return None


def _accept_from(confidence: Floats, right: NDArray[np.bool_], rate: float) -> float | None:
    order = np.argsort(-confidence)
    ranked, hits = confidence[order], np.cumsum(right[order])
    # A threshold cannot part equal confidences.
    ends = np.flatnonzero((np.diff(ranked, append=-1) < 0) & (ranked >= min(LEAST_CONFIDENCE, rate)))
    for end in ends[::-1].tolist():
        if interval(int(hits[end]), end + 1, Z)[0] >= rate:
            return float(ranked[end]) - 1e-6
    return None
