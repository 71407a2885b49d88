"""Matching a dataset's classes with a model's, by name."""

from itertools import compress

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Labels, MultiHot, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.wording import listed

_UNLABELLED = "it has no label"


def match_truth(
    classes: tuple[str, ...], dataset: Dataset, rows: Rows, *, multi_label: bool
) -> tuple[Labels | MultiHot, Rows, tuple[str, ...], list[Skipped]]:
    """Every row's right answer, in the order of `classes`; and of `rows`, those that have one.

    Also gives the data's classes that are not among `classes`, and the images that were left out.
    """
    if not multi_label:
        if dataset.multi_hot is not None:
            raise DataError(
                "In this data an image may have several labels, and this model gives each one. "
                "Use data with one label for each image, or a model that was trained on several."
            )
        labels, unknown, skipped = match_classes(classes, dataset, rows)
        return labels, rows[labels[rows] != UNLABELLED], unknown, skipped

    labelled = dataset.labels[rows] != UNLABELLED
    unknown = tuple(
        name for name in compress(dataset.classes, dataset.class_counts(rows)) if name not in classes
    )
    if not labelled.any() or (dataset.classes and set(classes).isdisjoint(dataset.classes)):
        raise _nothing_matches(classes, dataset, unknown)
    multi_hot, everything = np.zeros((len(dataset), len(classes)), bool), np.arange(len(dataset))
    for label, name in enumerate(dataset.classes):
        if name in classes:
            multi_hot[dataset.rows_with(label, everything), classes.index(name)] = True
    skipped = [Skipped(dataset.sources[row], _UNLABELLED) for row in rows[~labelled].tolist()]
    return multi_hot, rows[labelled], unknown, skipped


def match_classes(
    classes: tuple[str, ...], dataset: Dataset, rows: Rows
) -> tuple[Labels, tuple[str, ...], list[Skipped]]:
    """Every row's place in `classes`, by name; and among `rows`, the classes and images that have none."""
    place = {name: number for number, name in enumerate(classes)}
    truth = np.array([*(place.get(name, UNLABELLED) for name in dataset.classes), UNLABELLED])[dataset.labels]
    lost = rows[truth[rows] == UNLABELLED]
    unknown = tuple(
        dataset.classes[label] for label in np.unique(dataset.labels[lost]) if label != UNLABELLED
    )
    if len(lost) == len(rows):
        raise _nothing_matches(classes, dataset, unknown)
    reasons = [*(f"the model has no class {name}" for name in dataset.classes), _UNLABELLED]
    return (
        truth,
        unknown,
        [Skipped(dataset.sources[row], reasons[dataset.labels[row]]) for row in lost.tolist()],
    )


def _nothing_matches(classes: tuple[str, ...], dataset: Dataset, unknown: tuple[str, ...]) -> DataError:
    if not unknown:
        return DataError(
            f"{dataset.name!r} has no labels to score against. To get answers alone, use predict."
        )
    return DataError(
        f"{dataset.name} has the classes {listed(unknown)}, and the model has {listed(classes)}. "
        "Classes are matched by name, and none match."
    )
