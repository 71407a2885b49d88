"""Telling from a new model's scores that it is no good, with the likely cause and what to run next."""

import math
from dataclasses import dataclass

from tellapart.core.wording import counted, listed, percent
from tellapart.quality.scores import ClassSize, Score

CLEARLY_FEWER_ERRORS = 0.5  # of a constant answer's; with more, the gain must also be beyond chance
LEAST_MISSED = 3  # images of a class that must all be missed; fewer may be bad luck
FEW_OBJECTS = 20  # a class with fewer distinct objects than this is hard to learn
WELL_BELOW = 0.05  # the least fall from validation to test that is worth a warning
LEAST_AUC = 0.6  # 0.5 is guessing
MANY_UNFAMILIAR = 0.15  # three times the most that images like the training ones get

_USUAL_CAUSES = (
    "There may be too few distinct objects, or wrong labels, or evidence that is too small to see."
)
_INSPECT = ("inspect", "DATA")
_REPORT = ("evaluate", "MODEL", "TEST", "--report", "report.html")


@dataclass(frozen=True)
class Problem:
    text: str  # what is wrong, and the likely cause
    command: tuple[str, ...]  # to run next. DATA, TEST and MODEL stand for the user's paths.


def diagnose(
    validation: Score | None,
    test: Score | None,
    *,
    unfamiliar: int,
    class_sizes: dict[str, ClassSize],
    transfer_untried: bool,
    traded: bool = False,
) -> list[Problem]:
    """`unfamiliar` is how many test images got that verdict. `class_sizes` counts the training data.

    `traded` says that the user gave up accuracy for one class's recall.
    """
    score, where = (test, "test") if test else (validation, "held-out")
    if score is None:
        return []
    if score.multi_label or traded:
        problems = [_no_better_than_chance(score, where)]
    else:
        problems = [_no_better_than_commonest(score, where, transfer_untried)]
    problems.append(_never_found(score, where, class_sizes))
    if test and validation:
        problems.append(_test_below_validation(validation, test, unfamiliar))
    return [problem for problem in problems if problem]


def _no_better_than_commonest(score: Score, where: str, transfer_untried: bool) -> Problem | None:
    commonest = max(score.by_class, key=lambda entry: entry.images)
    baseline = commonest.images / score.images
    beyond_chance = score.interval[0] > baseline
    if baseline == 1 or beyond_chance or 1 - score.accuracy <= CLEARLY_FEWER_ERRORS * (1 - baseline):
        return None
    verdict = "is not clearly better than" if score.accuracy > baseline else "does not beat"
    finding = (
        f"this model {verdict} always answering the commonest class, {commonest.name}, which gets "
        f"{percent(baseline)} of the {where} images right, against {percent(score.accuracy)}."
    )
    if transfer_untried:
        cause = "Learning from scratch may need more images, or more pixels, than it had."
        return Problem(f"{finding} {cause}", ("train", "DATA", "--recipe", "transfer"))
    return Problem(f"{finding} {_USUAL_CAUSES}", _INSPECT)


def _no_better_than_chance(score: Score, where: str) -> Problem | None:
    """For a model with thresholds, whose accuracy says little."""
    blind = [
        entry.name
        for entry in score.by_class
        if entry.auc is not None and entry.auc < LEAST_AUC and entry.images >= LEAST_MISSED
    ]
    if not blind:
        return None
    finding = f"among the {where} images, this model finds {listed(blind)} hardly better than guessing does."
    return Problem(f"{finding} {_USUAL_CAUSES}", _INSPECT)


def _never_found(score: Score, where: str, class_sizes: dict[str, ClassSize]) -> Problem | None:
    missed = [
        entry.name
        for entry in score.by_class
        if entry.recall == 0 and (entry.images >= LEAST_MISSED or entry.precision is None)
    ]
    if not missed:
        return None
    finding = f"this model never finds {listed(missed)} among the {where} images."
    rarest = min(missed, key=lambda name: class_sizes[name].groups)
    images, groups = class_sizes[rarest]
    if groups >= FEW_OBJECTS:
        return Problem(f"{finding} The labels may be wrong, or the class may look like another.", _INSPECT)
    size = counted(images, "image")
    if groups < images:
        size += f", in only {counted(groups, 'group')}"
    cause = f"It probably has too few examples: {rarest} has {size}. Add images of other objects."
    return Problem(f"{finding} {cause}", _INSPECT)


def _test_below_validation(validation: Score, test: Score, unfamiliar: int) -> Problem | None:
    fall = validation.accuracy - test.accuracy
    by_chance = math.hypot(validation.accuracy - validation.interval[0], test.interval[1] - test.accuracy)
    if fall <= max(WELL_BELOW, by_chance):
        return None
    finding = (
        f"the test score, {percent(test.accuracy)}, is well below validation, {percent(validation.accuracy)}."
    )
    if unfamiliar > MANY_UNFAMILIAR * test.images:
        cause = (
            f"{percent(unfamiliar / test.images, 0)} of the test images are unlike the training images, "
            "as from another camera, place or writer. Trust the lower score, and add such images to train on."
        )
    else:
        cause = (
            "The training images probably repeat objects, patients or batches that the test part lacks. "
            "Trust the lower score and, name the widest such group with --group-column."
        )
    return Problem(f"{finding} {cause}", _REPORT)
