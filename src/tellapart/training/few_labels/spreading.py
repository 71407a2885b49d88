"""Label spreading, for the recipe whose features describe the folder.

The answers give guesses at the other images, and the recipe learns from the answers and the clear guesses.
Every image's features are at hand, so each fit is quick, and all the answers can be cross-validated.
"""

from dataclasses import replace

import numpy as np

from tellapart.core.dataset import UNLABELLED, Labels, Pixels, Rows
from tellapart.core.events import Progress
from tellapart.labelling.likeness import Likeness
from tellapart.labelling.scoring import class_scores, evened, leads
from tellapart.labelling.spreading import Spreader
from tellapart.recipes.contract import Embedded, FewLabels, Fitted, Responses, Run
from tellapart.training.few_labels.data import Answered, holding_out, with_guesses
from tellapart.training.few_labels.describing import Description
from tellapart.training.fitting import Trained, respond

LEAST_LEAD = 1.5  # in logits, over the next class, for a guess to be learnt from


class LabelSpreading:
    """Making one fits the recipe once without each of the `folds` of answers."""

    def __init__(
        self, described: Description, likeness: Likeness, answered: Answered, folds: list[Rows], run: Run
    ) -> None:
        assert described.extractor
        self.choice, self._answered, self._run = described.choice, answered, run
        self._spreader, self._points = Spreader(likeness), likeness.smoothed
        self._job = answered.data.selection.job(run)
        features = described.features[np.concatenate([answered.folder_rows, answered.pool])]
        examples = answered.data.examples(self.choice.form(self._job))
        self._examples = replace(examples, embedded=Embedded(described.extractor, features))

        self._fits: list[tuple[Rows, Fitted]] = []  # some answers, and the fit that never saw them
        labels = examples.labels
        for done, held in enumerate(folds):
            run.listener(Progress(f"trying {self.choice.name}", done, len(folds)))
            # An answer whose class the fit has not met would only make the calibration timid, so it is left
            # with logits of zero. A spot check must count all the same.
            counted = np.isin(labels[held], np.delete(labels, held)) | answered.fair[held]
            self._fits.append((held[counted], self._fit(held)))

    def trial(self, held: Rows) -> Labels:
        """The answers for one fold, by a fit that saw none of it."""
        return self._respond_out_of_fold(held, None).logits.argmax(axis=1)

    def train(self) -> Trained:
        """Learn from every answer. The folds' fits supply the evidence of how good the result is."""
        fitted = self._fit(held=np.empty(0, np.intp))
        fitted = replace(fitted, cross_validated=True, respond=self._respond_out_of_fold)
        choice, job = self.choice, self._job
        return Trained(
            choice.name, self._answered.data, choice.form(job), self._examples, fitted, choice.input_size(job)
        )

    def _fit(self, held: Rows) -> Fitted:
        answered, examples = self._answered, holding_out(self._examples, held)
        known = np.full(len(self._points), UNLABELLED)
        known[answered.folder_rows[examples.train]] = examples.labels[examples.train]
        shares = self._spreader.shares(known, examples.classes, answered.ruled_out)
        scores = evened(class_scores(self._points, known, shares, answered.pool))
        trusted = np.flatnonzero(leads(scores) >= LEAST_LEAD)

        # The held answers must not even help the recipe to choose its settings.
        examples = replace(examples, split=replace(examples.split, validation=np.empty(0, np.intp)))
        run = replace(self._run, few_labels=FewLabels(len(examples.train), "full"))
        return self.choice.recipe.fit(
            with_guesses(examples, scores.argmax(axis=0), trusted), self.choice.settings, run
        )

    def _respond_out_of_fold(self, rows: Rows, pixels: Pixels | None) -> Responses:
        examples = self._examples
        assert examples.embedded
        extractor, features = examples.embedded
        features = features[rows] if pixels is None else extractor.embed(pixels)
        logits = np.zeros((len(rows), examples.classes), np.float32)
        for held, fitted in self._fits:
            own = np.isin(rows, held)
            if own.any():
                own_pixels = None if pixels is None else pixels[own]
                logits[own] = respond(fitted, examples, rows[own], own_pixels).logits
        return Responses(logits, features)
