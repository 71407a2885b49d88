"""An answer for each labelled image, from a model that never saw it, by the recipe that suits the data."""

from dataclasses import dataclass, replace

import numpy as np

from tellapart.core.dataset import Dataset, Floats, Labels, MultiHot, Rows
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Note, Progress
from tellapart.core.matching import match_truth
from tellapart.core.splitting import Split, folds
from tellapart.imaging.batches import prepare
from tellapart.imaging.preparation import Preparation
from tellapart.quality.suspects import steadied
from tellapart.recipes.contract import Examples, Job, Run
from tellapart.training.auto import Contest, read_for
from tellapart.training.candidates import candidates_for
from tellapart.training.data import TrainingData, labels_and_multi_hot, select
from tellapart.training.fitting import Choice, respond

FOLDS = 4  # more learn from more of the images, and each costs a run


@dataclass(frozen=True, eq=False)
class OutOfFold:
    recipe: str
    classes: tuple[str, ...]
    rows: Rows  # of the dataset
    truth: Labels | MultiHot
    logits: Floats


def answer_out_of_fold(dataset: Dataset, readable: Rows, listener: Listener) -> OutOfFold:
    """For the labelled ones of the `readable` rows. Test images are answered for, and never learnt from."""

    def progress_only(event: Progress | Note) -> None:  # its notes are on matters that `inspect` lists
        if isinstance(event, Progress):
            listener(event)

    run, candidates = Run(listener=listener, resumable=False), candidates_for("auto", {})
    data = read_for(candidates, select(dataset), replace(run, listener=progress_only), None)
    choice = candidates[0]
    if len(candidates) > 1:
        trial = Contest(candidates, data, run, None).leader()
        choice, run = trial.choice, replace(run, warm_start=trial.short_run and trial.short_run.warm_start)

    truth, rows, _, _ = match_truth(data.classes, dataset, readable, multi_label=data.selection.multi_label)
    job = data.selection.job(run)
    examples = _examples(data, rows, truth[rows], choice.form(job), listener)
    if choice.recipe.pretrained:
        logits = _by_one_fit(choice, examples, replace(job, images=len(rows)))
    else:
        logits = _by_folds(choice, examples, job)
    return OutOfFold(choice.name, data.classes, rows, truth[rows], logits)


def _examples(
    data: TrainingData, rows: Rows, truth: Labels | MultiHot, form: Preparation, listener: Listener
) -> Examples:
    """All `rows`, of which only those that `train` would use are marked for learning."""
    groups = np.full(len(data.selection.dataset), -1)
    groups[data.rows[data.split.rows]] = data.split.groups[data.split.rows]
    learnt = np.flatnonzero(groups[rows] >= 0)
    pixels = data.first.pixels
    if form != data.form or not np.array_equal(rows, data.rows):
        prepared = prepare(data.selection.dataset, rows, form, listener)  # the data holds no test images
        if prepared.skipped:
            problem = prepared.skipped[0]
            raise DataError(f"{problem.source} could not be read again: {problem.reason}.")
        pixels = prepared.pixels
    labels, multi_hot = labels_and_multi_hot(truth)
    return Examples(
        pixels, labels, len(data.classes), Split(learnt, learnt[:0], groups[rows]), multi_hot=multi_hot
    )


def _by_one_fit(choice: Choice, examples: Examples, job: Job) -> Floats:
    """For a pretrained recipe. It cross-validates by itself, and its features owe nothing to labels."""
    if seconds := choice.recipe.seconds(job, choice.settings):
        job.run.listener(
            Note(f"Checking labels with pretrained features takes {_about(seconds)} the first time.")
        )
    fitted = choice.recipe.fit(examples, choice.settings, job.run)
    if not fitted.cross_validated:
        return _by_folds(choice, examples, job)
    logits, features = respond(fitted, examples, np.arange(len(examples.labels)))
    if examples.multi_hot is not None:
        return logits
    return steadied(logits, features, examples.labels, examples.split.groups, examples.train)


def _by_folds(choice: Choice, examples: Examples, job: Job) -> Floats:
    """Each fold is answered by a run on the others. Rows in no fold get the mean of all runs."""
    job = replace(job, images=len(examples.train) * (FOLDS - 1) // FOLDS, run=replace(job.run, effort="fast"))
    settings, listener = choice.recipe.trial_settings(job, choice.settings), job.run.listener
    if seconds := choice.recipe.seconds(job, settings):
        listener(Note(f"Checking labels with the {choice.name} recipe takes {_about(FOLDS * seconds)}."))

    groups = examples.split.groups
    logits = np.zeros((len(examples.labels), examples.classes), np.float32)
    outside = np.setdiff1d(np.arange(len(logits)), examples.train)
    parts = [part for part in folds(examples.train, examples.labels, groups, FOLDS, 0) if len(part)]
    for number, held in enumerate(parts):

        def report(event: Progress | Note, earlier_folds: int = number) -> None:
            if isinstance(event, Progress):
                listener(
                    Progress(
                        "checking labels", earlier_folds * event.total + event.done, len(parts) * event.total
                    )
                )

        fold = replace(examples, split=Split(np.setdiff1d(examples.train, held), held, groups, reserved=True))
        fitted = choice.recipe.fit(fold, settings, replace(job.run, listener=report))
        answers = respond(fitted, fold, np.concatenate([held, outside])).logits
        logits[held] = answers[: len(held)]
        logits[outside] += answers[len(held) :] / len(parts)
    return logits


def _about(seconds: float) -> str:
    if seconds < 90:
        return f"about {5 * max(1, round(seconds / 5))} seconds"
    return f"about {seconds / 60:.0f} minutes" if seconds < 5400 else f"about {seconds / 3600:.1f} hours"
