"""The test images of a training run: checked before the work, and scored after it."""

from dataclasses import dataclass

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Note
from tellapart.core.matching import match_truth
from tellapart.imaging.batches import each_image
from tellapart.imaging.decoding import check_readable
from tellapart.quality.evaluation import Evaluation, score_rows
from tellapart.training.finishing import Finished


@dataclass(frozen=True, eq=False)
class FinalTest:
    """The rows of a dataset that the finished model is scored on. There may be none."""

    dataset: Dataset
    rows: Rows

    def score(self, finished: Finished, listener: Listener) -> Evaluation | None:
        """Also warns if any of the images were trained on."""
        if not len(self.rows):
            return None
        tested = score_rows(finished.file, self.dataset, self.rows, listener)
        leaked = tested.rows[np.isin(tested.hashes, finished.hashes)]
        if len(leaked):
            listener(
                Note(
                    f"Warning: the test part holds duplicates of training images ({len(leaked):,} found), "
                    f"such as {self.dataset.sources[leaked[0]]}. That leak flatters the test score."
                )
            )
        return tested


def choose_final_test(
    dataset: Dataset, separate: Dataset | None, classes: tuple[str, ...], listener: Listener
) -> FinalTest:
    """The `separate` test data if the user gave any, or else the test part of the training `dataset`.

    Test data that cannot be scored against `classes` is refused now, before the work.
    """
    multi_label = dataset.multi_hot is not None
    if separate is not None:
        rows = separate.rows(Part.TEST)
        if not len(rows):
            rows = np.arange(len(separate))
        _check_scorable(separate, rows, classes, multi_label)
        return FinalTest(separate, rows)

    rows = dataset.rows(Part.TEST)
    if (dataset.labels[rows] != UNLABELLED).any():
        _check_scorable(dataset, rows, classes, multi_label)
    elif len(rows):
        listener(Note("The test part has no labels, so it is not scored."))
        rows = rows[:0]
    _report_shared_groups(dataset, listener)
    return FinalTest(dataset, rows)


def _check_scorable(dataset: Dataset, rows: Rows, classes: tuple[str, ...], multi_label: bool) -> None:
    _, known, _, _ = match_truth(classes, dataset, rows, multi_label=multi_label)
    if all(isinstance(result, Skipped) for _, result in each_image(dataset, known, check_readable)):
        raise DataError(
            f"No test image in {dataset.name} can be read. Repair them, or leave the test part out."
        )


def _report_shared_groups(dataset: Dataset, listener: Listener) -> None:
    if dataset.groups is None:
        return
    in_test = dataset.parts == Part.TEST
    shared = np.flatnonzero(in_test & np.isin(dataset.groups, dataset.groups[~in_test]))
    if len(shared):
        listener(
            Note(
                f"Warning: {len(shared):,} test images share a group with training images, such as "
                f"{dataset.sources[shared[0]]}. That leak flatters the test score."
            )
        )
