"""The images that a run learns from: which are usable, which are held out, and their pixels."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Pixels, Rows
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Note
from tellapart.core.splitting import hold_out
from tellapart.imaging.batches import Prepared, prepare, survey
from tellapart.imaging.preparation import Preparation
from tellapart.imaging.similarity import group_alike
from tellapart.recipes.contract import Examples
from tellapart.workflows.evaluate import listed, match_classes

# Held-out images are lost to learning, so the part is no larger than a useful score needs.
VALIDATION_SHARE = 0.1
VALIDATION_RANGE = (200, 2000)
VALIDATION_MOST_SHARE = 0.2
VALIDATION_PER_CLASS = 5
TIMED_IMAGES = 16
AMPLE = 3  # shrinking by this much gives nearly the same pixels from a shrunk copy as from the original


@dataclass(frozen=True, eq=False)
class Lesson:
    """The material in the form that one recipe wants."""

    preparation: Preparation
    examples: Examples
    rows: Rows  # each example's row in the dataset


class Material:
    """The split is made when the first form is asked for, and then holds for every other."""

    def __init__(self, dataset: Dataset, validation: float | None, seed: int, listener: Listener) -> None:
        self.dataset = dataset
        self.skipped = list(dataset.skipped)
        self.reading_seconds = 0.0
        self._share, self._seed, self._listener = validation, seed, listener
        self._first: Lesson | None = None
        rows = np.flatnonzero(dataset.parts != Part.TEST)
        self.classes = self._classes_in(rows)
        _, _, unusable = match_classes(self.classes, dataset, rows)
        self.skipped += unusable
        self._rows = rows[np.isin(dataset.labels[rows], dataset.labels[self._training(rows)])]
        self.images = len(self._rows)
        self.survey = survey(dataset, self._training(self._rows))
        self.seconds_per_image = 0.0  # to read one; known once a lesson has been made

    def lesson(self, preparation: Preparation, *, rough: bool = False) -> Lesson:
        """A `rough` lesson, which will do for a trial, may be shrunk from the first and not read again."""
        if self._first is None:
            with self._reading():
                prepared = prepare(self.dataset, self._rows, preparation, self._listener)
                self.skipped += prepared.skipped
                self._first = Lesson(preparation, self._split(prepared), prepared.rows)
            self.seconds_per_image = self.reading_seconds / self.images
        first = self._first
        if first.preparation == preparation:
            return first
        pixels = self.pixels(first.rows, preparation, rough=rough)
        return Lesson(preparation, replace(first.examples, pixels=pixels), first.rows)

    def pixels(self, rows: Rows, preparation: Preparation, *, rough: bool = False) -> Pixels:
        """Dataset rows from the first lesson, in any form."""
        assert self._first and np.isin(rows, self._first.rows).all()
        dataset, held = self.dataset, self._first.preparation
        shrinking = min(held.height / preparation.height, held.width / preparation.width)
        if held == preparation or (rough and shrinking >= AMPLE):
            dataset = replace(dataset, originals=self._first.examples.pixels)
            rows = np.searchsorted(self._first.rows, rows)
        with self._reading():
            prepared = prepare(dataset, rows, preparation, self._listener)
        for problem in prepared.skipped:
            raise DataError(f"{problem.source} changed during the run: {problem.reason}. Run again.")
        return prepared.pixels

    def time_reading(self, preparation: Preparation) -> float:
        """The seconds that one image takes to read, from a few."""
        rows = self._rows[:: max(1, self.images // TIMED_IMAGES)]
        began = time.perf_counter()
        prepare(self.dataset, rows, preparation)
        return (time.perf_counter() - began) / len(rows)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.reading_seconds += time.perf_counter() - began

    def _training(self, rows: Rows) -> Rows:
        return rows[(self.dataset.parts[rows] == Part.TRAIN) & (self.dataset.labels[rows] != UNLABELLED)]

    def _classes_in(self, rows: Rows) -> tuple[str, ...]:
        dataset = self.dataset
        classes = tuple(dataset.classes[label] for label in np.unique(dataset.labels[self._training(rows)]))
        if len(classes) > 1:
            return classes
        problem = "has no training images"
        if classes:
            problem = f"has one class ({classes[0]}), and telling apart takes two or more"
        elif (dataset.parts[rows] == Part.TRAIN).any():
            problem = "has no labelled images"
        raise DataError(
            f"{dataset.name} {problem}. Give each class a folder of its own, or name a table's labels with "
            "--label-column. `tellapart label` helps to sort a folder."
        )

    def _split(self, prepared: Prepared) -> Examples:
        if (classes := self._classes_in(prepared.rows)) != self.classes:
            lost = tuple(name for name in self.classes if name not in classes)
            self._listener(Note(f"Left out, since none of their images can be read: {listed(lost)}."))
            self.classes = classes
        labels = match_classes(classes, self.dataset, prepared.rows)[0][prepared.rows]
        usable = labels != UNLABELLED
        labels = labels.clip(0)
        groups = group_alike(prepared.pixels, labels)
        self._report_conflicts(prepared.rows[usable], groups[usable])

        given = self.dataset.parts[prepared.rows] == Part.VALIDATION
        train, validation = np.flatnonzero(~given), np.flatnonzero(given & usable)
        if self._share == 0:
            train, validation = np.flatnonzero(usable), validation[:0]
        elif not len(validation):
            train, validation = hold_out(
                train, labels, groups, self._validation_count(len(train)), self._seed
            )
        elif (copies := np.isin(groups[validation], groups[train])).any():
            self._listener(
                Note(f"{copies.sum():,} validation images repeat training images, and are not scored.")
            )
            validation = validation[~copies]
        return Examples(prepared.pixels, labels, len(classes), train, validation, groups)

    def _validation_count(self, images: int) -> int:
        if self._share is not None:
            return round(self._share * images)
        wanted = max(
            np.clip(VALIDATION_SHARE * images, *VALIDATION_RANGE), VALIDATION_PER_CLASS * len(self.classes)
        )
        return round(min(wanted, VALIDATION_MOST_SHARE * images))

    def _report_conflicts(self, rows: Rows, groups: Rows) -> None:
        _, first, member = np.unique(groups, return_index=True, return_inverse=True)
        originals = rows[first[member]]
        conflicts = np.flatnonzero(self.dataset.labels[rows] != self.dataset.labels[originals])
        if len(conflicts):
            one, other = (self.dataset.sources[side[conflicts[0]]] for side in (originals, rows))
            self._listener(
                Note(
                    f"Warning: duplicates are filed under two classes ({len(conflicts):,} found), such as "
                    f"{other} and {one}. `tellapart inspect` lists them."
                )
            )
