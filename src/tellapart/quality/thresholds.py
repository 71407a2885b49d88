"""Where the verdicts change. Each promise must hold at the pessimistic end of what held-out images show."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, Rows
from tellapart.core.intervals import design_effect, interval
from tellapart.core.wording import counted, listed
from tellapart.model.trust import Thresholds
from tellapart.quality.scores import ClassSize

Z = 1.645  # 95% sure, on the one side that matters

# The share of familiar images that is called unfamiliar. Fewer lets more strangers in.
FALSE_ALARMS = 0.04
INK_FALSE_ALARMS = 0.02  # other pictures are far from pen strokes
MOST_FALSE_ALARMS = 0.05  # the promise

# However well a model does on the whole, an answer that is not twice as likely right as wrong is unsure.
LEAST_CONFIDENCE = 2 / 3
RARE = 0.2  # of the mean class's size. A smaller class is lost in the overall rate, so it is checked apart.
AS_RARE = 2  # classes up to this many times a rare one's size share their evidence with it
MISSED = 3  # a class with no held-out image, where its size calls for this many, was left out and not unlucky
STRICTER_TRIES = 8  # thresholds that are tried, from the lowest that keeps the overall rate

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class HeldOutAnswers:
    """A row for each distinct held-out image."""

    labels: Labels
    right: Mask
    confidence: Floats
    unfamiliarity: Floats
    groups: Rows
    fair: Mask  # drawn at random, and so able to prove an overall rate


def choose_thresholds(
    held: HeldOutAnswers, class_sizes: dict[str, ClassSize], accept_rate: float, *, ink: bool = False
) -> tuple[Thresholds, list[str]]:
    """The thresholds, and notes that say why one could not be set."""
    false_alarms = INK_FALSE_ALARMS if ink else FALSE_ALARMS
    unfamiliar = _unfamiliar_above(held.unfamiliarity[held.fair], held.groups[held.fair], false_alarms)
    never_accept = Thresholds(None, unfamiliar, accept_rate)
    if unfamiliar is None:
        return never_accept, [_too_few_note(held, never_accept)]

    familiar = held.unfamiliarity <= unfamiliar
    candidates = _keeping_the_rate(held, familiar & held.fair, accept_rate)
    if not len(candidates):
        return never_accept, [_too_few_note(held, never_accept)]

    sizes = np.array(list(class_sizes.values()))  # classes x (images, groups)
    for accept in np.quantile(candidates, np.linspace(0, 1, STRICTER_TRIES), method="nearest").tolist():
        if not _failed_classes(held, familiar & (held.confidence >= accept), sizes).any():
            return Thresholds(accept - 1e-6, unfamiliar, accept_rate), []
    failed = _failed_classes(held, familiar & (held.confidence >= candidates.min()), sizes)
    return never_accept, [_class_note(class_sizes, failed)]


def _unfamiliar_above(unfamiliarity: Floats, groups: Rows, false_alarms: float) -> float | None:
    """The threshold that as many held-out images pass as the promise allows."""
    alarms = _most_alarms(len(unfamiliarity), false_alarms, effect=1)
    if alarms is None:
        return None
    ranked = np.sort(unfamiliarity)
    # Images of one object are strange together, so groups allow fewer alarms. At least half remain, since
    # a threshold at the very strangest image would let other domains in.
    effect = design_effect(unfamiliarity <= ranked[-1 - alarms], groups)
    alarms = max(alarms // 2, _most_alarms(len(unfamiliarity), false_alarms, effect) or 0)
    return float(ranked[-1 - alarms]) + 1e-3  # the margin covers rounding, which differs between runtimes


def _most_alarms(count: int, false_alarms: float, effect: float) -> int | None:
    """How many of `count` images may be called unfamiliar, if `effect` of them are worth one."""
    for alarms in range(int(false_alarms * count), -1, -1):
        if count and interval(alarms / effect, count / effect, Z)[1] <= MOST_FALSE_ALARMS:
            return alarms
    return None


def _keeping_the_rate(held: HeldOutAnswers, counted: Mask, rate: float) -> Floats:
    """The confidences from which the `counted` answers, taken together, are surely right at this rate."""
    confidence, right = held.confidence[counted], held.right[counted]
    effect = design_effect(right, held.groups[counted])
    order = np.argsort(-confidence)
    ranked, hits = confidence[order], np.cumsum(right[order]).tolist()
    # A threshold cannot part equal confidences.
    ends = np.flatnonzero((np.diff(ranked, append=-1) < 0) & (ranked >= min(LEAST_CONFIDENCE, rate)))
    kept = [end for end in ends.tolist() if interval(hits[end] / effect, (end + 1) / effect, Z)[0] >= rate]
    return ranked[kept]


def _failed_classes(held: HeldOutAnswers, accepted: Mask, sizes: Rows) -> Mask:
    """The classes on whose images accepted answers cannot be trusted.

    A rare class must show that they are mostly right. Any other fails if they are surely mostly wrong, or if
    it is missing from the held-out images.
    """
    answers = np.bincount(held.labels[accepted], minlength=len(sizes)).tolist()
    hits = np.bincount(held.labels[accepted & held.right], minlength=len(sizes)).tolist()
    at_best = np.array([interval(right, total, Z)[1] for right, total in zip(hits, answers, strict=True)])
    expected = len(held.labels) * sizes[:, 0] / sizes[:, 0].sum()
    missing = (np.bincount(held.labels, minlength=len(sizes)) == 0) & (expected >= MISSED)
    failed = (at_best < 0.5) | missing

    relative_sizes = (sizes / sizes.mean(axis=0)).min(axis=1)  # by images or by groups, whichever is less
    for size in np.unique(relative_sizes[relative_sizes < RARE]):
        as_rare = accepted & (relative_sizes[held.labels] <= AS_RARE * size)
        right = held.right[as_rare]
        effect = design_effect(right, held.groups[as_rare])
        if interval(right.sum() / effect, len(right) / effect, Z)[0] < LEAST_CONFIDENCE:
            failed |= relative_sizes == size
    return failed


def _too_few_note(held: HeldOutAnswers, thresholds: Thresholds) -> str:
    assert thresholds.accept_rate
    count = int(held.fair.sum())
    needed = max(_fewest(thresholds.accept_rate), _fewest(1 - MOST_FALSE_ALARMS))
    verdict = "`review`" if thresholds.unfamiliar is None else "`review` or `unfamiliar`"
    promise = f"its surest answers are right {100 * thresholds.accept_rate:g}% of the time"
    if count < needed:
        why = f"too few images were held out ({count:,}, and it takes at least {needed:,}) to show that"
        remedy = "Add images, to val/ if there is one. Or, if `train` held out a share, raise --validation."
    else:
        objects = len(np.unique(held.groups[held.fair]))
        in_groups = f", in {counted(objects, 'group')}," if 2 * objects <= count else ""
        why = f"the {count:,} held-out images{in_groups} are too few, or too often wrong, to show that"
        remedy = "Add images of other objects, raise --effort, or lower --accept-rate."
    return f"This model's verdict is always {verdict}: {why} {promise}. {remedy}"


def _class_note(class_sizes: dict[str, ClassSize], failed: Mask) -> str:
    names = [
        f"{name} ({counted(size.images, 'image')})"
        for (name, size), bad in zip(class_sizes.items(), failed, strict=True)
        if bad
    ]
    return (
        "This model's verdict is always `review` or `unfamiliar`: the held-out images cannot show that "
        f"accepted answers are right for {listed(names)}. Such an image could be accepted as another class. "
        "Add images of each class that is named here, to val/ too if there is one, or leave the class out."
    )


def _fewest(rate: float) -> int:
    """How many successes in a row it takes for the interval to start at `rate`."""
    return math.ceil(Z * Z * rate / (1 - rate))
