"""Self-training, for any recipe: it learns from the answers, then afresh with its own surest guesses too."""

from dataclasses import replace

import numpy as np

from tellapart import formats
from tellapart.core.dataset import Floats, Labels, Pixels, Rows
from tellapart.core.events import Note, Progress
from tellapart.core.splitting import hold_out
from tellapart.imaging.batches import prepare
from tellapart.labelling.collection import Collection
from tellapart.recipes.contract import Examples, FewLabels, Fitted, Run
from tellapart.training.few_labels.data import Answered, holding_out, with_guesses
from tellapart.training.fitting import Choice, Trained, respond

TRUSTED_SHARES = (0.5, 0.8)  # in each round, the share of each class's guesses that is learnt from
HELD_SHARE = 0.2  # of the answers, to calibrate on


class SelfTraining:
    """Each fit is slow, so a trial learns from the answers alone, and the model holds out only one part."""

    def __init__(self, choice: Choice, images: Collection, answered: Answered, run: Run) -> None:
        self.choice, self._images, self._answered, self._run = choice, images, answered, run
        self._job = answered.data.selection.job(run)
        self._form = choice.form(self._job)

    def trial(self, held: Rows) -> Labels:
        """The answers for one fold, by a short run that saw none of it."""
        examples = holding_out(self._answered.data.examples(self._form, rough=True), held)
        fitted = self._fit(examples, FewLabels(len(examples.train), "trial"), f"trying {self.choice.name}")
        return respond(fitted, examples, held).logits.argmax(axis=1)

    def train(self) -> Trained:
        """Learn from the answers that are not held out, and from guesses at the pool."""
        data = self._answered.data
        given = holding_out(data.examples(self._form), self._rows_to_hold_out())
        pool = self._read_pool()
        fitted = self._fit_in_rounds(given, pool)
        given = replace(given, split=replace(given.split, reserved=False))  # the user set none aside
        return Trained(self.choice.name, data, self._form, given, fitted, self.choice.input_size(self._job))

    def _fit_in_rounds(self, given: Examples, pool: Pixels) -> Fitted:
        draft, full = FewLabels(len(given.train), "draft"), FewLabels(len(given.train), "full")
        if not len(pool):
            return self._fit(given, full, "training")

        given = replace(given, pixels=np.concatenate([given.pixels, pool]))
        pool_rows = len(given.labels) + np.arange(len(pool))
        no_guesses = np.zeros(len(pool), given.labels.dtype)
        examples = with_guesses(given, no_guesses, trusted=np.empty(0, np.intp))
        fitted = self._fit(examples, draft, "training")
        for share in TRUSTED_SHARES:
            logits = respond(fitted, examples, pool_rows).logits
            examples = with_guesses(given, logits.argmax(axis=1), _surest(logits, share))
            fitted = self._fit(examples, full, "training on guesses")
        return fitted

    def _fit(self, examples: Examples, few_labels: FewLabels, stage: str) -> Fitted:
        """Its progress is reported under the name `stage`."""

        def report(event: Progress | Note) -> None:
            self._run.listener(replace(event, stage=stage) if isinstance(event, Progress) else event)

        run = replace(self._run, listener=report, few_labels=few_labels)
        return self.choice.recipe.fit(examples, self.choice.settings, run)

    def _read_pool(self) -> Pixels:
        dataset = formats.from_memory(self._images.paths(self._answered.pool))
        return prepare(dataset, np.arange(len(dataset)), self._form, self._run.listener).pixels

    def _rows_to_hold_out(self) -> Rows:
        """A share of the answers, and every spot check that can be spared."""
        examples, fair = self._answered.data.first, self._answered.fair
        rows, labels, groups = examples.train, examples.labels, examples.split.groups
        _, held = hold_out(rows, labels, groups, round(HELD_SHARE * len(rows)), self._run.seed)
        if 2 * fair.sum() >= len(rows):  # without them, there would be too little to learn from
            return held
        wanted = np.isin(groups, groups[np.union1d(held, rows[fair])])
        emptied_classes = np.setdiff1d(labels, labels[~wanted])
        needed = np.isin(groups, groups[np.isin(labels, emptied_classes)])
        return rows[wanted & ~needed]


def _surest(logits: Floats, share: float) -> Rows:
    """The surest `share` of the rows given to each class, so that easy classes do not crowd out the rest."""
    guesses, ranked = logits.argmax(axis=1), np.sort(logits, axis=1)
    margins = ranked[:, -1] - ranked[:, -2]
    order = np.lexsort((-margins, guesses))  # by class, and surest first in each
    classes = guesses[order]
    rank_in_class = np.arange(len(order)) - np.searchsorted(classes, classes)
    return order[rank_in_class < share * np.bincount(guesses)[classes]]
