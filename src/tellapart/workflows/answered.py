"""Reading a folder together with the answers that `tellapart label` keeps for it."""

import os
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from tellapart import formats
from tellapart.core.dataset import UNLABELLED, Dataset
from tellapart.core.errors import DataError
from tellapart.core.events import Listener
from tellapart.core.splitting import count_groups
from tellapart.core.wording import counted, listed
from tellapart.formats.building import label_texts, relabel
from tellapart.formats.class_names import name_classes
from tellapart.formats.options import ReadOptions, names_a_column
from tellapart.formats.parts import part_named
from tellapart.imaging.batches import each_image
from tellapart.labelling.collection import key_of
from tellapart.labelling.filing import filing_of, read_sorted
from tellapart.labelling.history import History, recorded_classes, standing
from tellapart.labelling.store import AnswerLog, Step, existing_place


def read_with_answers(path: str, options: ReadOptions, listener: Listener) -> Dataset:
    """Read the folder at `path`. If it has answers, they take the place of its own labels."""
    folder = Path(os.path.expanduser(path) if not os.path.lexists(path) else path)  # noqa: PTH111
    store = _store_for(folder)
    steps = AnswerLog(store).since(0) if store else {}
    if not any(step.labels or step.can_be_undone for step in standing(steps).values()):
        return formats.read(path, options)
    unused = f"The answers in {store} are not used, since"
    if options.by_folder or options.labels_from_pattern or names_a_column(options.label_column):
        return _noting(formats.read(path, options), f"{unused} an option says where the labels are.")
    dataset = _with_one_label_each(path, options, steps)
    if dataset is None:
        return _noting(formats.read(path, options), f"{unused} images here may have several labels.")
    answered, changes = _apply(steps, folder, dataset, listener)
    answered = _noting(name_classes(answered, None, options), f"Using the answers in {store}: {changes}.")
    if unscored := _classes_of_one_batch(answered):
        return _noting(
            answered,
            f"Training cannot score a class that got all of its labels in one answer: {listed(unscored)}. "
            "Answer more of its images in `tellapart label`.",
        )
    return answered


def _classes_of_one_batch(dataset: Dataset) -> list[str]:
    """Those with several images, which were all labelled together."""
    assert dataset.batches is not None
    rows = np.flatnonzero(dataset.labels != UNLABELLED)
    batch_counts = count_groups(dataset.labels[rows], dataset.batches[rows], len(dataset.classes))
    return list(compress(dataset.classes, (batch_counts == 1) & (dataset.class_counts(rows) > 1)))


def _with_one_label_each(path: str, options: ReadOptions, steps: dict[int, Step]) -> Dataset | None:
    """The folder as the labeller reads it. None if it cannot; a plain reading then names any fault."""
    if options.multi_label:
        return None
    try:  # the answers know the classes by their stored names, so `--classes` has to wait
        return read_sorted(path, replace(options, classes=None), recorded_classes(steps))
    except DataError:
        return None


def _store_for(folder: Path) -> Path | None:
    """A part such as `test/` shares the answers of the folder that it lies in."""
    place, whole = existing_place(folder), folder.resolve()
    if place is None and part_named(whole.name) is not None:
        return existing_place(whole.parent)
    return place


def _apply(steps: dict[int, Step], folder: Path, dataset: Dataset, listener: Listener) -> tuple[Dataset, str]:
    """The dataset with the labels that stand, and what that changed, in words."""
    hashed = each_image(dataset, np.arange(len(dataset)), key_of, listener)
    keys = {dataset.sources[row]: key for row, key in hashed if isinstance(key, str)}
    history = History(steps, filing_of(folder, dataset, keys))
    before = label_texts(dataset)
    after = [
        history.answers.get(keys.get(source, ""), history.class_for(label))
        for source, label in zip(dataset.sources, before, strict=True)
    ]

    batches = history.groups([keys.get(source, "") for source in dataset.sources])
    dataset = replace(dataset, batches=batches)

    changed = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
    counts = {
        "labelled": sum(not old for old, _ in changed),
        "relabelled": sum(bool(old and new) for old, new in changed),
        "left without a label": sum(not new for _, new in changed),
        "moved since, which overrules the answer": len(history.overruled.intersection(keys.values())),
    }
    phrases = [f"{counted(count, 'image')} {what}" for what, count in counts.items() if count]
    if ignored := [label for label in dataset.classes if not history.class_for(label)]:
        phrases.append(f"not taken for classes: {listed(ignored)}")
    changes = "; ".join(phrases) or "they agree with the folder"
    if not changed:
        return dataset, changes
    keeps_its_classes = set(after) - {""} <= set(dataset.classes)
    return relabel(dataset, after, str(folder), dataset.classes if keeps_its_classes else ()), changes


def _noting(dataset: Dataset, note: str) -> Dataset:
    return replace(dataset, notes=(*dataset.notes, note))
