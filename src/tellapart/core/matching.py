"""Matching a dataset's classes with a model's, by name."""

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Labels, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.wording import listed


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
        raise DataError(
            f"{dataset.name} has the classes {listed(unknown)}, and the model has {listed(classes)}. "
            "Classes are matched by name, and none match."
            if unknown
            else f"{dataset.name!r} has no labels to score against. To get answers alone, use predict."
        )
    reasons = [*(f"the model has no class {name}" for name in dataset.classes), "it has no label"]
    return (
        truth,
        unknown,
        [Skipped(dataset.sources[row], reasons[dataset.labels[row]]) for row in lost.tolist()],
    )
