"""Running one set of settings, watched through the run's listener, and scoring it on validation images."""

import time
from contextlib import suppress
from dataclasses import asdict, fields, replace

import numpy as np

from tellapart.core.errors import TrainingError
from tellapart.core.events import Listener, Note, Progress
from tellapart.recipes.contract import Run
from tellapart.recipes.search_space import SearchSpace, Values
from tellapart.recipes.settings import parse_settings
from tellapart.training.data import TrainingData
from tellapart.training.fitting import Choice, respond

PROBE_SECONDS = 0.4  # of a run, to measure its speed
LEAST_SECONDS = 1e-3  # that a run is taken to last, however coarse the clock


class Stop(Exception):
    """Raised by a listener to end a trial early."""


class TrialRunner:
    """Runs trials of one recipe. Each is the very run that `train` makes of the same settings.

    `fixed` holds the settings that the user gave, which are left out of the search.
    """

    def __init__(
        self, choice: Choice, space: SearchSpace, data: TrainingData, fixed: Values, run: Run
    ) -> None:
        recipe = choice.recipe
        if recipe.short_run:  # what it finds is the same for every trial
            run = replace(run, warm_start=recipe.short_run(data.first, choice.settings, run).warm_start)
        self.choice, self._data, self._fixed, self._run = choice, data, fixed, run
        self._length, self._images = space.length, len(data.split.train)
        self._job = replace(data.selection.job(run), images=self._images, classes=len(data.classes))
        self.validation_images = len(data.split.validation)
        self.most_passes = space.length.most_passes

        self.ranges = {name: span for name, span in space.ranges.items() if name not in fixed}
        self.try_early = {name: value for name, value in space.try_early.items() if name in self.ranges}
        usual = asdict(recipe.usual_settings(self._job, recipe.Settings()))
        self.usual = {name: usual[name] for name in self.ranges}  # what `train` would use
        self.usual_passes = self.passes(usual)

    def settings(self, drawn: Values, passes: float) -> Values:
        """All that `train` must be told to repeat a trial of this length with the `drawn` values."""
        bounds = {entry.name: entry.metadata for entry in fields(self.choice.recipe.Settings)}
        values = {}
        for name, span in self.ranges.items():  # rounding may take a value past a bound
            values[name] = min(max(span.tidy(drawn[name]), bounds[name]["low"]), bounds[name]["high"])
        values |= self._fixed
        return values | self._length.settings_for(values, passes, self._images) | self._fixed

    def passes(self, settings: Values) -> float:
        """How often a run with these settings sees each training image."""
        return self._length.passes_in(settings, self._images)

    def seconds_per_pass(self) -> float:
        """The recipe's speed with its usual settings, measured on the first moments of a run."""
        marks: list[tuple[float, float]] = []  # the clock, and the share of the run that is done

        def watch(event: Progress | Note) -> None:
            if isinstance(event, Note):
                return
            marks.append((time.monotonic(), event.done / event.total))
            if marks[-1][0] - marks[0][0] > PROBE_SECONDS:
                raise Stop

        settings = self.settings(self.usual, self.most_passes)
        began = time.monotonic()
        with suppress(Stop, TrainingError):
            self.score(settings, watch)
        if not marks:  # the recipe reports no progress
            marks.append((time.monotonic(), 1))
        if len(marks) == 1:  # the first steps are slow, so they count only if there are no others
            marks.insert(0, (began, 0))
        (start, done_before), (end, done_after) = marks[0], marks[-1]
        return max(end - start, LEAST_SECONDS) / (done_after - done_before) / self.passes(settings)

    def score(self, settings: Values, watch: Listener) -> tuple[float, float]:
        """The accuracy, and the mean probability of the right class. Raises TrainingError if it diverges."""
        parsed = parse_settings(self.choice.recipe.Settings, settings, self.choice.name)
        form = replace(self.choice, settings=parsed).form(self._job)
        run = replace(self._run, listener=watch)
        if form != self._data.form:  # a searched setting changes the images' size
            run = replace(run, warm_start=None)
        examples = self._data.examples(form)
        fitted = self.choice.recipe.fit(examples, parsed, run)
        logits = respond(fitted, examples, examples.validation).logits
        labels = examples.labels[examples.validation]
        if not np.isfinite(logits).all():
            raise TrainingError("Training diverged: the network's answers are not numbers.")
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        confidence = odds[np.arange(len(labels)), labels] / odds.sum(axis=1)
        return float(np.mean(logits.argmax(axis=1) == labels)), float(confidence.mean())
