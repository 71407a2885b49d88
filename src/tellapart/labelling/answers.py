"""What a person's steps add up to."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Labels, Rows
from tellapart.core.errors import UsageError
from tellapart.formats.building import index_labels
from tellapart.formats.labels import as_text, visible
from tellapart.labelling.filing import Filing
from tellapart.labelling.history import History, standing
from tellapart.labelling.store import Step

LONGEST_NAME = 200


@dataclass(frozen=True, eq=False)
class Answers:
    """The arrays have a row for each image."""

    classes: tuple[str, ...]
    labels: Labels  # UNLABELLED where no person has given one
    fair: NDArray[np.bool_]  # drawn at random, or labelled beforehand: these alone can prove an accuracy
    drawn: NDArray[np.bool_]  # drawn at random, as spot checks
    groups: Rows  # images of one scene, or that got one answer together, share a number
    skipped: NDArray[np.bool_]
    settled: NDArray[np.bool_]  # answered a second time, so it needs no review
    ruled_out: tuple[Rows, Labels]  # pairs of an image and a class that it is not in
    disputed: dict[int, list[str]]  # the classes of each unlabelled row whose copies lie in several
    steps: tuple[int, ...]  # the ids of the steps that can be undone
    history: History

    @property
    def open(self) -> NDArray[np.bool_]:
        """The images that may still be asked about."""
        return (self.labels == UNLABELLED) & ~self.skipped


def add_up(
    steps: Mapping[int, Step], rows: Mapping[str, int], filing: Filing, ignored: Iterable[str] = ()
) -> Answers:
    """The answers that stand after all the steps. `rows` numbers the images by their keys."""
    history = History(steps, filing, ignored)
    class_for = {label: history.class_for(label) for label in filing.classes}
    from_folder, disputed = {}, {}
    for key, filed in filing.labels.items():
        names = [class_for[filed[0]]] if len(filed) == 1 else history.folder_labels(key)
        if len(names) > 1 and key not in history.answers and key in rows:
            disputed[rows[key]] = names
        elif any(names):
            from_folder[key] = names[0]
    given = from_folder | history.answers
    labels, classes = index_labels([given.get(key, "") for key in rows], "The folder")

    def mask(keys: Iterable[str]) -> NDArray[np.bool_]:
        marked = np.zeros(len(rows), bool)
        marked[[rows[key] for key in keys if key in rows]] = True
        return marked

    places = {name: place for place, name in enumerate(classes)}
    odd = [(key, name) for key, names in history.odd.items() for name in names]
    pairs = [(rows[key], places[name]) for key, name in odd if key in rows and name in places]
    odd_rows, odd_labels = np.array(pairs, np.intp).reshape(-1, 2).T
    return Answers(
        classes=classes,
        labels=labels,
        fair=mask(history.fair | (from_folder.keys() - history.answers.keys())),
        drawn=mask(history.fair - history.added - from_folder.keys()),
        groups=history.groups(list(rows)),
        skipped=mask(history.skipped) & (labels == UNLABELLED),
        settled=mask(history.confirmed),
        ruled_out=(odd_rows, odd_labels),
        disputed=disputed,
        steps=tuple(number for number, step in standing(steps).items() if step.can_be_undone),
        history=history,
    )


def class_name(label: object) -> str:
    """A label as it is kept: text, without the differences that nobody can see."""
    text = as_text(label).strip()
    name = unicodedata.normalize("NFC", visible(text))
    has_control_codes = any(unicodedata.category(character) in ("Cc", "Cs") for character in text)
    if not name or len(name) > LONGEST_NAME or has_control_codes:
        raise UsageError(f"A label must be one line of 1 to {LONGEST_NAME} characters, not {text[:40]!r}.")
    return name
