"""Trying each of `auto`'s recipes on folds of the answers, and training the best by `auto`'s own rule."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from tellapart.core.dataset import Labels, Rows
from tellapart.core.events import Note
from tellapart.core.splitting import folds
from tellapart.embedding import BackboneUnavailableError
from tellapart.labelling.answers import Answers
from tellapart.labelling.likeness import Likeness
from tellapart.recipes.contract import Examples, Run
from tellapart.training.candidates import candidates_for
from tellapart.training.comparison import Comparison
from tellapart.training.few_labels.data import Answered, read_answered
from tellapart.training.few_labels.describing import Description
from tellapart.training.few_labels.self_training import SelfTraining
from tellapart.training.few_labels.spreading import LabelSpreading
from tellapart.training.fitting import Choice, Trained

FOLDS = 5
CLEAR_LEAD = 2.0  # standard errors; no more folds are tried once one recipe is this far ahead
LEAST_LEAD = 4  # right answers; on fewer, a standard error means little


class Method(Protocol):
    """A recipe, with a way to make use of the unlabelled images."""

    choice: Choice

    def trial(self, held: Rows) -> Labels:
        """The classes that it gives the `held` rows, without having learnt from them."""

    def train(self) -> Trained:
        """The full run, once this method has been chosen."""


@dataclass(frozen=True, eq=False)
class _Result:
    """How one method did on the answers that have been held back so far."""

    method: Method
    answers: Labels
    error: float
    right: int

    @property
    def choice(self) -> Choice:
        return self.method.choice


def train_on_answers(
    described: Description, likeness: Likeness, answers: Answers, run: Run
) -> tuple[Trained, Answered]:
    """The best recipe, trained on the answers and on guesses; and the answered images that judge it."""
    candidates = _usable_candidates(described)
    answered = read_answered(described, answers, candidates, run)
    examples = answered.data.first
    parts = folds(examples.train, examples.labels, examples.split.groups, FOLDS, run.seed)
    parts = [part for part in parts if 0 < len(part) < len(examples.train)]

    methods: list[Method] = []
    for choice in candidates:
        if choice is described.choice:
            methods.append(LabelSpreading(described, likeness, answered, parts, run))
        else:
            methods.append(SelfTraining(choice, described.images, answered, run))

    unavailable = described.extractor is None
    if len(methods) > 1:
        winner, reason = _best(methods, examples, parts)
    elif unavailable:
        winner, reason = methods[0], "the pretrained backbone is unavailable"
    else:
        winner, reason = methods[0], "it is the only recipe that this installation can try"
    run.listener(Note(f"Chose {winner.choice.name}: {reason}."))
    return replace(winner.train(), reason=reason, backbone_unavailable=unavailable), answered


def _usable_candidates(described: Description) -> list[Choice]:
    """`auto`'s recipes. The one that describes the folder has the user's settings, and needs its backbone."""
    candidates = []
    for choice in candidates_for("auto", {}):
        if choice.name != described.choice.name:
            candidates.append(choice)
        elif described.extractor:
            candidates.append(described.choice)
    if not candidates:
        raise BackboneUnavailableError(
            f"{described.backbone_problem} The answers are saved. Start again once the backbone is at hand, "
            "or install the `train` extra to learn without one."
        )
    return candidates


def _best(methods: list[Method], examples: Examples, parts: list[Rows]) -> tuple[Method, str]:
    """The winner and the reason. Folds are tried until one method is clearly ahead, or none is left."""
    judged = np.empty(0, np.intp)
    comparison = Comparison(examples, judged)
    results = [_Result(method, judged, error=1.0, right=0) for method in methods]
    for held in parts:
        # No recipe can name a class that has no answer outside the fold.
        can_be_right = np.isin(examples.labels[held], np.delete(examples.labels, held))
        if not can_be_right.any():
            continue
        judged = np.concatenate([judged, held[can_be_right]])
        comparison = Comparison(examples, judged)
        for place, result in enumerate(results):
            answers = np.concatenate([result.answers, result.method.trial(held)[can_be_right]])
            right = int(np.sum(answers == examples.labels[judged]))
            results[place] = _Result(result.method, answers, comparison.error(answers), right)
        if _has_clear_leader(results, comparison):
            break

    winner = comparison.leader(results).method
    if not len(judged):
        return winner, "there are too few answers to compare recipes on"
    scores = " and ".join(f"{result.choice.name} got {result.right:,}" for result in results)
    return winner, f"of {len(judged):,} answers that were held back, {scores}"


def _has_clear_leader(results: list[_Result], comparison: Comparison) -> bool:
    best, second = sorted(results, key=lambda result: result.error)[:2]
    if best.right - second.right < LEAST_LEAD:
        return False
    return second.error - best.error >= CLEAR_LEAD * comparison.standard_error(best, second)
