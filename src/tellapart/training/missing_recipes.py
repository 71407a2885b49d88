"""What `auto` says on the plain install, where it cannot try the recipes that learn from scratch."""

from collections.abc import Mapping
from dataclasses import fields, replace

import numpy as np

from tellapart.core.errors import MissingExtraError
from tellapart.core.events import Note
from tellapart.core.extras import ADD_TRAINING
from tellapart.core.intervals import balanced_error
from tellapart.core.splitting import Split, even_sample
from tellapart.core.wording import listed, percent
from tellapart.imaging.batches import prepare
from tellapart.imaging.preparation import Preparation
from tellapart.ink.measuring import detect_ink
from tellapart.recipes import linear
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.table import RECIPES, automatic_recipes
from tellapart.training.budget import Budget
from tellapart.training.fitting import Trained, respond
from tellapart.training.split import with_validation

LEAST_IMAGES = 200  # fewer are too few to learn from scratch, or to compare two models on
NOTHING_TO_GAIN = 0.005  # an error that is too small to be worth a large install
# With many images, a network that learns from scratch is far better than a linear model. So raw pixels need
# only come near the pretrained features: to this share of their gain over guessing. Else they must win.
MANY_IMAGES = 4000
NEAR = 0.8
LEAST_GAIN = 1.5  # times the recall of guessing; below this, the linear model has learnt next to nothing
MOST_LEARNT = 4000  # images for the linear model; keeps the comparison to a second or two
MOST_JUDGED = 1000
COMPARING_SECONDS = 3.0  # that a time budget must have left for it


def missing_recipes() -> list[str]:
    """The recipes that `auto` would try too if the `train` extra were installed."""
    return [name for name, row in RECIPES.items() if row.automatic and not row.installed]


def refuse_their_settings(given: Mapping[str, object]) -> None:
    """Name the extra if a setting that is `given` to `auto` may belong to a recipe that is missing."""
    missing = missing_recipes()
    if not missing:
        return
    known = [entry.name for recipe in automatic_recipes().values() for entry in fields(recipe.Settings)]
    unknown = [name for name in given if name not in known]
    if unknown:
        raise MissingExtraError(
            f"This installation has no setting {unknown[0]!r}, only {', '.join(known)}. "
            f"A setting of {listed(missing)}",
            "train",
        )


def with_reason(trained: Trained) -> Trained:
    """Record why `auto` chose a recipe that had no rival."""
    missing = missing_recipes()
    if trained.reason or not missing:
        return trained
    return replace(trained, reason=f'{listed(missing)} was not tried, since it needs the "train" extra')


def advise(trained: Trained, run: Run, budget: Budget | None) -> None:
    """Add a note if there is evidence that a missing recipe would beat the pretrained one that was used."""
    missing = missing_recipes()
    if not missing or trained.fitted.backbone is None or trained.examples.multi_hot is not None:
        return
    if budget and budget.left < COMPARING_SECONDS:
        return
    if evidence := _evidence_for_learning_from_scratch(trained, run.seed):
        run.listener(
            Note(
                f"The {listed(missing)} recipe would likely do better: {evidence}. "
                f'It needs the "train" extra: {ADD_TRAINING}'
            )
        )


def _evidence_for_learning_from_scratch(trained: Trained, seed: int) -> str | None:
    """A reason, in words, to expect that a network trained on these images alone would win; or None."""
    examples, labels = trained.examples, trained.examples.labels
    split = with_validation(examples.split, labels, seed)
    if len(split.rows) < LEAST_IMAGES or not len(split.validation):
        return None
    sample = replace(
        split,
        train=even_sample(split.train, labels, MOST_LEARNT),
        validation=even_sample(split.validation, labels, MOST_JUDGED),
    )
    truth = labels[sample.validation]
    answers = respond(trained.fitted, examples, sample.validation).logits.argmax(axis=1)
    by_features = 1 - balanced_error(answers, truth)
    if by_features >= 1 - NOTHING_TO_GAIN:
        return None
    if detect_ink(examples.pixels):
        return "these images are pen strokes, and the backbone was trained on photos"

    by_pixels = _recall_from_pixels(trained, sample, seed)
    by_guessing = 1 / len(np.unique(truth))
    share = NEAR if len(split.rows) >= MANY_IMAGES else 1.0
    to_beat = by_guessing + share * (by_features - by_guessing)
    if by_pixels <= max(to_beat, LEAST_GAIN * by_guessing):
        return None
    return (
        f"on {len(truth):,} held-out images, a mere linear model on raw pixels has a mean recall of "
        f"{percent(by_pixels)}, against {percent(by_features)} for the pretrained features"
    )


def _recall_from_pixels(trained: Trained, sample: Split, seed: int) -> float:
    """The mean recall on `sample.validation` of a linear model that learns from `sample.train`."""
    rows = np.concatenate([sample.train, sample.validation])
    learnt, judged = np.split(np.arange(len(rows)), [len(sample.train)])
    side = min(linear.SIDE, trained.form.height, trained.form.width)
    in_memory = replace(trained.data.selection.dataset, originals=trained.examples.pixels)
    pixels = prepare(in_memory, rows, Preparation(side, side, trained.form.channels)).pixels
    labels = trained.examples.labels[rows]
    thumbnails = Examples(
        pixels, labels, trained.examples.classes, Split(learnt, judged, sample.groups[rows])
    )

    fitted = linear.fit(thumbnails, linear.Settings(), Run(seed))
    answers = respond(fitted, thumbnails, judged).logits.argmax(axis=1)
    return 1 - balanced_error(answers, labels[judged])
