"""What a person's steps add up to."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Labels, Rows
from tellapart.core.errors import UsageError
from tellapart.formats.building import index_labels
from tellapart.formats.labels import as_text, visible
from tellapart.labelling.store import Step

LONGEST_NAME = 200


@dataclass(frozen=True, eq=False)
class Answers:
    """The arrays have a row for each image."""

    classes: tuple[str, ...]
    labels: Labels  # UNLABELLED where no person has given one
    fair: NDArray[np.bool_]  # drawn at random, or labelled beforehand: these alone can prove an accuracy
    drawn: NDArray[np.bool_]  # drawn at random, as spot checks
    groups: Rows  # images that got one answer together share a number
    skipped: NDArray[np.bool_]
    settled: NDArray[np.bool_]  # answered a second time, or skipped: it needs no review
    ruled_out: tuple[Rows, Labels]  # pairs of an image and a class that it is not in
    steps: tuple[int, ...]  # the ids of the steps that have not been undone

    @property
    def open(self) -> NDArray[np.bool_]:
        """The images that may still be asked about."""
        return (self.labels == UNLABELLED) & ~self.skipped


def add_up(steps: Mapping[int, Step], rows: Mapping[str, int], earlier: Mapping[str, str]) -> Answers:
    """The answers that stand after all the steps.

    `rows` numbers the images by their keys, and `earlier` has the labels that they came with.
    A step may name an image that has left the folder. It counts again if the image comes back.
    """
    undone = {step.undoes for step in steps.values()}
    standing = {number: step for number, step in steps.items() if not (step.undoes or number in undone)}
    given = dict(earlier)  # each image's latest label
    fair = set(earlier)
    together: dict[str, int | None] = {}  # the step in which an image was answered with its look-alikes
    odd: set[tuple[str, str]] = set()  # images, and classes that they are not in
    skipped: set[str] = set()
    confirmed: set[str] = set()  # answered a second time
    for number, step in standing.items():
        confirmed.update(key for key in step.labels if key in given and not step.together)
        given |= step.labels
        fair.difference_update(step.labels)
        fair.update(step.fair)
        together |= dict.fromkeys(step.labels, number if step.together else None)
        odd.update(step.odd.items())
        skipped.update(step.skipped)
        if names := step.renamed:
            given = {key: names.get(label, label) for key, label in given.items()}
            odd = {(key, names.get(label, label)) for key, label in odd}

    def mask(keys: set[str]) -> NDArray[np.bool_]:
        marked = np.zeros(len(rows), bool)
        marked[[rows[key] for key in keys if key in rows]] = True
        return marked

    labels, classes = index_labels([given.get(key, "") for key in rows], "The folder")
    places = {name: place for place, name in enumerate(classes)}
    pairs = [(rows[key], places[name]) for key, name in odd if key in rows and name in places]
    odd_rows, odd_labels = np.array(pairs, np.intp).reshape(-1, 2).T
    groups = np.arange(len(rows))
    for key, step_id in together.items():
        if step_id and key in rows:
            groups[rows[key]] = len(rows) + step_id
    return Answers(
        classes=classes,
        labels=labels,
        fair=mask(fair),
        drawn=mask(fair - earlier.keys()),
        groups=groups,
        skipped=mask(skipped),
        settled=mask(confirmed | skipped),
        ruled_out=(odd_rows, odd_labels),
        steps=tuple(standing),
    )


def class_name(label: object) -> str:
    """A label as it is kept: text, without the differences that nobody can see."""
    text = as_text(label).strip()
    name = unicodedata.normalize("NFC", visible(text))
    has_control_codes = any(unicodedata.category(character) in ("Cc", "Cs") for character in text)
    if not name or len(name) > LONGEST_NAME or has_control_codes:
        raise UsageError(f"A label must be one line of 1 to {LONGEST_NAME} characters, not {text[:40]!r}.")
    return name
