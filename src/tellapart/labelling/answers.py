"""What a person's steps add up to."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Labels, Rows
from tellapart.core.errors import UsageError
from tellapart.formats.building import as_text, index_labels
from tellapart.labelling.store import Step

LONGEST_NAME = 200


@dataclass(frozen=True, eq=False)
class Answers:
    """The arrays have a row for each image."""

    classes: tuple[str, ...]
    labels: Labels  # UNLABELLED where no person has given one
    fair: NDArray[np.bool_]  # drawn at random, or labelled beforehand: these alone can prove an accuracy
    drawn: NDArray[np.bool_]  # the first of those two kinds
    groups: Rows  # images that got one answer together share a number
    skipped: NDArray[np.bool_]
    settled: NDArray[np.bool_]  # answered by itself, or skipped: asking again would teach nothing
    ruled_out: tuple[Rows, Labels]  # pairs of an image and a class that it is not in
    steps: tuple[int, ...]  # the ids of the steps that have not been undone

    @property
    def open(self) -> NDArray[np.bool_]:
        return (self.labels == UNLABELLED) & ~self.skipped


def add_up(steps: Mapping[int, Step], rows: Mapping[str, int], earlier: Mapping[str, str]) -> Answers:
    """`rows` numbers the images by their keys, and `earlier` has the labels that they came with."""
    undone = {step.undoes for step in steps.values()}
    standing = {number: step for number, step in steps.items() if not (step.undoes or number in undone)}
    given, odd, latest = dict(earlier), set[tuple[str, str]](), dict[str, int]()
    for number, step in standing.items():
        given |= step.labels
        odd |= step.odd.items()
        latest |= dict.fromkeys(step.labels, number)
        if names := step.renamed:
            given = {key: names.get(label, label) for key, label in given.items()}
            odd = {(key, names.get(label, label)) for key, label in odd}

    labels, classes = index_labels([given.get(key, "") for key in rows], "The folder")
    came_with, alone, skipped = np.zeros((3, len(rows)), bool)
    came_with[[rows[key] for key in earlier]] = True
    fair, groups = came_with.copy(), np.arange(len(rows))
    proven = {(key, number) for number, step in standing.items() for key in step.fair}
    for key, number in latest.items():
        if (row := rows.get(key)) is not None:  # else the image has left the folder, and may come back
            fair[row], alone[row] = (key, number) in proven, not standing[number].together
            groups[row] = row if alone[row] else len(rows) + number
    skipped[[rows[key] for step in standing.values() for key in step.skipped if key in rows]] = True
    places = {name: place for place, name in enumerate(classes)}
    pairs = np.array(
        [(rows[key], places[name]) for key, name in odd if key in rows and name in places], np.intp
    )
    odd_rows, odd_labels = pairs.reshape(-1, 2).T
    drawn = fair & ~came_with
    return Answers(
        classes,
        labels,
        fair,
        drawn,
        groups,
        skipped,
        alone | skipped,
        (odd_rows, odd_labels),
        tuple(standing),
    )


def class_name(label: object) -> str:
    """A label as it is kept: text, without the differences that nobody can see."""
    name = unicodedata.normalize("NFC", as_text(label)).strip()
    if not name or len(name) > LONGEST_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise UsageError(f"A label must be one line of 1 to {LONGEST_NAME} characters, not {name[:40]!r}.")
    return name
