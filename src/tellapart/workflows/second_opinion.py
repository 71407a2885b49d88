"""An answer for each labelled image, from a model that never saw it, by the recipe that suits the data."""

from dataclasses import dataclass, replace

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Floats, Labels, Rows
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Note, Progress
from tellapart.core.splitting import folds
from tellapart.imaging.batches import prepare
from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import bare_graph
from tellapart.model.runner import Runner
from tellapart.quality.suspects import steadied
from tellapart.recipes import transfer
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.convnet import recipe as convnet
from tellapart.recipes.convnet.plan import choose_plan
from tellapart.recipes.convnet.scout import Scout
from tellapart.workflows.evaluate import match_classes
from tellapart.workflows.material import Lesson, Material
from tellapart.workflows.trials import short_trials

FOLDS = 4  # of the convnet; more learn from more of the images, and each costs a run
MOST_STEPS = 800  # in one fold; a longer run hardly changes which labels stand out
CLOSE_ENOUGH = 0.8  # the share of its first look's errors that the convnet keeps in such a run


@dataclass(frozen=True, eq=False)
class Opinion:
    recipe: str
    classes: tuple[str, ...]
    rows: Rows  # of the dataset
    labels: Labels
    logits: Floats


def second_opinion(dataset: Dataset, readable: Rows, listener: Listener) -> Opinion:
    """Test images are answered for, and never learnt from."""

    def progress_only(event: Progress | Note) -> None:  # its notes are on matters that `inspect` lists
        if isinstance(event, Progress):
            listener(event)

    material = Material(dataset, None, 0, progress_only)
    run = Run(listener=listener, resumable=False)
    settings, verdict = short_trials(transfer.Settings(), material, run, None)
    labels = match_classes(material.classes, dataset, readable)[0]
    rows = readable[labels[readable] != UNLABELLED]
    first, trial = verdict.first, verdict.trial

    if verdict.transfer_wins or (trial and trial.error < CLOSE_ENOUGH * (1 - first.accuracy)):
        each = transfer.seconds_per_image(material.survey, settings, run)
        listener(
            Note(f"Checking labels with pretrained features takes {_about(each * len(rows))} the first time.")
        )
        form = transfer.preparation(material.survey, settings, run.effort)
        examples = _examples(dataset, verdict.lesson, rows, labels, form, listener)
        fitted = transfer.fit(examples, settings, run)
        assert fitted.held_out_logits is not None and fitted.features is not None
        recipe = "transfer"
        logits = steadied(
            fitted.held_out_logits, fitted.features, examples.labels, examples.groups, examples.train
        )
    else:
        form = verdict.lesson.preparation
        examples = _examples(dataset, verdict.lesson, rows, labels, form, listener)
        recipe, logits = "convnet", _by_folds(first, examples, form, run)
    return Opinion(recipe, material.classes, rows, labels[rows], logits)


def _examples(
    dataset: Dataset, lesson: Lesson, rows: Rows, labels: Labels, form: Preparation, listener: Listener
) -> Examples:
    """All `rows`, of which only those that `train` would use are marked for learning."""
    known = lesson.examples
    groups = np.full(len(dataset), -1)
    used = np.union1d(known.train, known.validation)
    groups[lesson.rows[used]] = known.groups[used]
    learnt = np.flatnonzero(groups[rows] >= 0)
    pixels = known.pixels
    if form != lesson.preparation or not np.array_equal(rows, lesson.rows):
        prepared = prepare(dataset, rows, form, listener)  # the material holds no test images
        for problem in prepared.skipped:
            raise DataError(f"{problem.source} could not be read again: {problem.reason}.")
        pixels = prepared.pixels
    return Examples(pixels, labels[rows], known.classes, learnt, learnt[:0], groups[rows])


def _by_folds(first: Scout, examples: Examples, form: Preparation, run: Run) -> Floats:
    """Each fold is answered by a run on the others. Rows in no fold get the mean of all runs."""
    images = len(examples.train) * (FOLDS - 1) // FOLDS
    data = (first.easy, images, examples.classes)
    steps = min(MOST_STEPS, choose_plan("normal", *data).steps)
    seconds = FOLDS * first.seconds_for(replace(choose_plan("fast", *data), steps=steps))
    run.listener(Note(f"Checking labels with a convnet takes {_about(seconds)}."))

    logits = np.zeros((len(examples.labels), examples.classes), np.float32)
    outside = np.setdiff1d(np.arange(len(logits)), examples.train)
    parts = [part for part in folds(examples.train, examples.labels, examples.groups, FOLDS, 0) if len(part)]
    for number, held in enumerate(parts):

        def report(event: Progress | Note, before: int = number * steps) -> None:
            if isinstance(event, Progress):
                run.listener(Progress("checking labels", before + event.done, len(parts) * steps))

        fold = replace(examples, train=np.setdiff1d(examples.train, held), validation=held)
        quick = replace(run, effort="fast", listener=report)
        fitted = convnet.fit_after(first, fold, convnet.Settings(steps=steps), quick)
        answer = Runner(bare_graph(fitted.network, form))
        logits[held] = answer(examples.pixels[held])[0]
        if len(outside):
            logits[outside] += answer(examples.pixels[outside])[0] / len(parts)
    return logits


def _about(seconds: float) -> str:
    if seconds < 90:
        return f"about {5 * max(1, round(seconds / 5))} seconds"
    return f"about {seconds / 60:.0f} minutes" if seconds < 5400 else f"about {seconds / 3600:.1f} hours"
