"""Running one set of settings, watched through the run's listener, and scoring it on validation images."""

import time
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tellapart.core.errors import TrainingError
from tellapart.core.events import Listener, Note, Progress
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.settings import parse_settings
from tellapart.recipes.table import recipe_named
from tellapart.training.fitting import respond
from tellapart.training.tuning.spaces import SPACES, Values

PROBE_SECONDS = 0.4


class Stop(Exception):
    """Raised by a listener to end a trial early."""


class Trials:
    """Trials of one recipe. Each is the very run that `train` makes of the same settings."""

    def __init__(self, recipe: str, examples: Examples, fixed: Values, run: Run) -> None:
        self.recipe, self._examples, self._fixed, self._run = recipe, examples, fixed, run
        self.space = SPACES[recipe]
        self.start = self.space.start(examples, run)
        self.ranges = {name: span for name, span in self.space.ranges.items() if name not in fixed}
        self.validation_images = len(examples.validation)
        self.usual = {name: self.start.usual[name] for name in self.ranges}
        hunch = {name: value for name, value in self.space.hunch.items() if name in self.ranges}
        self.hunches = [self.usual | hunch] if hunch else []

    def settings(self, drawn: Values, passes: float) -> Values:
        """All that `train` must be told to repeat a trial."""
        values = {name: span.tidy(drawn[name]) for name, span in self.ranges.items()} | self._fixed
        return values | self.space.length(values, passes, len(self._examples.train)) | self._fixed

    def passes(self, settings: Values) -> float:
        """How often a run with these settings sees each training image."""
        images = len(self._examples.train)
        return settings.get("epochs") or settings["steps"] * settings["batch"] / images

    def seconds_per_pass(self) -> float:
        """With the usual settings, from the first moments of a run."""
        marks: list[tuple[float, float]] = []  # the clock, and the share of the run that is done

        def watch(event: Progress | Note) -> None:
            if isinstance(event, Note):
                return
            marks.append((time.monotonic(), event.done / event.total))
            if marks[-1][0] - marks[0][0] > PROBE_SECONDS:
                raise Stop

        settings = self.settings(self.usual, self.space.most_passes)
        began = time.monotonic()
        with suppress(Stop, TrainingError):
            self.score(settings, watch)
        # The first steps are slow, so they count only if there are no others.
        marks = marks or [(time.monotonic(), 1)]
        (first, before), (last, after) = marks[0] if len(marks) > 1 else (began, 0), marks[-1]
        return max(last - first, 1e-3) / (after - before) / self.passes(settings)

    def score(self, settings: Values, watch: Listener) -> tuple[float, float]:
        """The accuracy, and the mean probability of the right class. Raises TrainingError if it diverges."""
        parsed = parse_settings(recipe_named(self.recipe).Settings, settings, self.recipe)
        fitted = self.start.fit(parsed, replace(self._run, listener=watch))
        rows = self._examples.validation
        logits, labels = respond(fitted, self._examples, rows).logits, self._examples.labels[rows]
        if not np.isfinite(logits).all():
            raise TrainingError("Training diverged: the network's answers are not numbers.")
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        sureness = odds[np.arange(len(labels)), labels] / odds.sum(axis=1)
        return float(np.mean(logits.argmax(axis=1) == labels)), float(sureness.mean())
