"""The images that a run learns from: which are usable, how they are split, and their pixels in any form."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Labels, MultiHot, Part, Pixels, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Note
from tellapart.core.matching import match_truth
from tellapart.core.splitting import Split, rarest_labels, rows_by_class
from tellapart.core.wording import NO_LABEL, listed
from tellapart.grouping.groups import find_groups
from tellapart.imaging.batches import Prepared, prepare, survey
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.ink.preparing import prepare_and_redraw
from tellapart.quality.scores import ClassSize
from tellapart.recipes.contract import Examples, Job, Run
from tellapart.training.recall import check_classes, share_to_hold_out
from tellapart.training.split import make_split, report_conflicts

TIMED_IMAGES = 16
AMPLE = 3  # shrinking by this much gives nearly the same pixels from a shrunk copy as from the original


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows of a dataset that a run may use, before their images are read."""

    dataset: Dataset
    rows: Rows  # labelled, and not in the test part
    classes: tuple[str, ...]
    survey: Survey
    skipped: tuple[Skipped, ...]
    validation: float | None  # the share to hold out, if the user gave one
    recall: Mapping[str, float] = field(default_factory=dict)  # the share to find of some classes

    @property
    def multi_label(self) -> bool:
        return self.dataset.multi_hot is not None

    def job(self, run: Run) -> Job:
        return Job(self.survey, len(self.rows), len(self.classes), run)

    def time_reading(self, form: Preparation) -> float:
        """The seconds that one image takes to read, from a few."""
        rows = self.rows[:: max(1, len(self.rows) // TIMED_IMAGES)]
        began = time.perf_counter()
        prepare(self.dataset, rows, form)
        return (time.perf_counter() - began) / len(rows)


def select(
    dataset: Dataset, validation: float | None = None, recall: Mapping[str, float] | None = None
) -> Selection:
    """Refuses data that has fewer than two classes to learn."""
    rows = np.flatnonzero(dataset.parts != Part.TEST)
    classes = _classes_in(dataset, rows)
    multi_label = dataset.multi_hot is not None
    check_classes(recall or {}, classes, multi_label=multi_label)
    _, rows, _, unusable = match_truth(classes, dataset, rows, multi_label=multi_label)
    looks = survey(dataset, _training_rows(dataset, rows))
    return Selection(dataset, rows, classes, looks, (*dataset.skipped, *unusable), validation, recall or {})


@dataclass(eq=False)
class TrainingData:
    """The images that could be read, and their split. Examples are numbered by their place in `rows`."""

    selection: Selection
    rows: Rows  # of the dataset
    classes: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    form: Preparation  # that the images were first read in
    first: Examples  # in that form
    listener: Listener
    seconds_per_image: float  # to read one
    reading_seconds: float  # in all so far, which does not count as fitting

    @property
    def split(self) -> Split:
        return self.first.split

    def class_sizes(self) -> dict[str, ClassSize]:
        """How many images there are of each class, and in how many groups."""
        if self.first.multi_hot is None:
            return self.stratum_sizes()
        columns = zip(self.classes, self.first.multi_hot.T, strict=True)
        return {name: self._size_of(np.flatnonzero(present)) for name, present in columns}

    def stratum_sizes(self) -> dict[str, ClassSize]:
        """The same for each value of `Examples.labels`, which differs where images have several labels."""
        names, labels = (*self.classes, NO_LABEL), self.first.labels
        return {names[labels[rows[0]]]: self._size_of(rows) for rows in rows_by_class(labels)}

    def _size_of(self, rows: Rows) -> ClassSize:
        return ClassSize(len(rows), len(np.unique(self.split.groups[rows])))

    def examples(self, form: Preparation, *, rough: bool = False) -> Examples:
        """All the images in any form. `rough` ones will do for a trial, and need not be read again."""
        if form == self.form:
            return self.first
        return replace(self.first, pixels=self.pixels(np.arange(len(self.rows)), form, rough=rough))

    def with_unlabelled(self, examples: Examples, form: Preparation) -> Examples:
        """The examples, with a way to read the training part's images that have no label, if it has any."""
        dataset = self.selection.dataset
        rows = np.flatnonzero((dataset.parts == Part.TRAIN) & (dataset.labels == UNLABELLED))
        if not len(rows):
            return examples

        def read(most: int) -> Pixels:
            spread = rows[:: math.ceil(len(rows) / most)]
            return prepare_and_redraw(dataset, spread, form, self.listener).pixels

        return replace(examples, unlabelled=read)

    def can_shrink_to(self, form: Preparation) -> bool:
        """Whether `rough` images in this form are shrunk from the first form, and so are not quite exact."""
        return min(self.form.height / form.height, self.form.width / form.width) >= AMPLE

    def pixels(self, places: Rows, form: Preparation, *, rough: bool = False) -> Pixels:
        """Some of the examples, in any form."""
        dataset, rows = self.selection.dataset, self.rows[places]
        if form == self.form or (rough and self.can_shrink_to(form)):
            dataset, rows = replace(dataset, originals=self.first.pixels), places
        began = time.perf_counter()
        prepared = prepare_and_redraw(dataset, rows, form, self.listener)
        self.reading_seconds += time.perf_counter() - began
        if prepared.skipped:
            problem = prepared.skipped[0]
            raise DataError(f"{problem.source} changed during the run: {problem.reason}. Run again.")
        return prepared.pixels


def read_and_split(selection: Selection, form: Preparation, seed: int, listener: Listener) -> TrainingData:
    """Read the images, find their groups, and make the one split that the whole run uses."""
    began, dataset = time.perf_counter(), selection.dataset
    prepared = prepare(dataset, selection.rows, form, listener)
    seconds_per_image = (time.perf_counter() - began) / len(selection.rows)
    prepared, classes = _without_lost_classes(prepared, selection, listener)
    rows, pixels = prepared.rows, prepared.pixels
    truth = match_truth(classes, dataset, rows, multi_label=selection.multi_label)[0][rows]
    labels, multi_hot = labels_and_multi_hot(truth)

    grouping = find_groups(dataset, rows, pixels, labels, selection.survey)
    if grouping.note:
        listener(Note(grouping.note))
    report_conflicts(dataset, rows, grouping.copies, listener)
    set_aside = dataset.parts[rows] == Part.VALIDATION
    needed = share_to_hold_out(selection.recall, classes, truth, grouping.groups)
    split = make_split(labels, grouping.groups, set_aside, selection.validation, seed, listener, needed)
    return TrainingData(
        selection=selection,
        rows=rows,
        classes=classes,
        skipped=(*selection.skipped, *prepared.skipped),
        form=form,
        first=Examples(pixels, labels, len(classes), split, multi_hot=multi_hot),
        listener=listener,
        seconds_per_image=seconds_per_image,
        reading_seconds=time.perf_counter() - began,
    )


def labels_and_multi_hot(truth: Labels | MultiHot) -> tuple[Labels, MultiHot | None]:
    """The two fields of `Examples` that hold the right answers."""
    if truth.ndim == 1:
        return truth.astype(np.intp, copy=False), None
    multi_hot = truth.astype(bool, copy=False)
    return rarest_labels(multi_hot), multi_hot


def _without_lost_classes(
    prepared: Prepared, selection: Selection, listener: Listener
) -> tuple[Prepared, tuple[str, ...]]:
    """Leave out any class of which no training image could be read, with its validation images."""
    classes = _classes_in(selection.dataset, prepared.rows)
    if classes == selection.classes:
        return prepared, classes
    lost = [name for name in selection.classes if name not in classes]
    listener(Note(f"Left out, since none of their images can be read: {listed(lost)}."))
    _, rows, _, unusable = match_truth(
        classes, selection.dataset, prepared.rows, multi_label=selection.multi_label
    )
    kept = np.isin(prepared.rows, rows)
    return Prepared(prepared.pixels[kept], prepared.rows[kept], (*prepared.skipped, *unusable)), classes


def _training_rows(dataset: Dataset, rows: Rows) -> Rows:
    return rows[(dataset.parts[rows] == Part.TRAIN) & (dataset.labels[rows] != UNLABELLED)]


def _classes_in(dataset: Dataset, rows: Rows) -> tuple[str, ...]:
    classes = tuple(compress(dataset.classes, dataset.class_counts(_training_rows(dataset, rows))))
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
