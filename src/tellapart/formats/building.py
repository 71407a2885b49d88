"""Putting together a `Dataset` from what a reader found, and one from several."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Dataset, Labels, Original, Part, Pixels, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_CLASSES
from tellapart.core.scratch import allocate
from tellapart.formats.groups import GroupNames, gather_groups
from tellapart.formats.labels import NO_LABELS, SEPARATOR, as_text, joined, label_names, names_in
from tellapart.formats.parts import EXCLUDED
from tellapart.formats.storage.nodes import Node, natural_order
from tellapart.formats.storage.stores import OnDemand

_SUFFIXES = r"(\.[A-Za-z][\w-]*?)?(\.(gz|bz2|xz|zlib))?$"


def build(
    node: Node | None,
    format: str,
    originals: Pixels | Sequence[Original],
    labels: Sequence[str] | None = None,
    *,
    sources: Sequence[str] | None = None,
    parts: Sequence[int] | NDArray[np.uint8] | None = None,
    skipped: Sequence[Skipped] = (),
    notes: Sequence[str] = (),
    group_names: GroupNames | None = None,
) -> Dataset:
    """A label of "" means none. Without `sources`, the images are numbered from 1."""
    where, count = node.source if node else "images", len(originals)
    positions, classes = index_labels([""] * count if labels is None else labels, where)
    return Dataset(
        name=stem(node) if node else "model",
        format=format,
        sources=[f"{where}:{row}" for row in range(1, count + 1)] if sources is None else sources,
        originals=originals,
        labels=positions,
        classes=classes,
        parts=np.zeros(count, np.uint8) if parts is None else np.asarray(parts, np.uint8),
        skipped=tuple(skipped),
        notes=tuple(notes),
        group_names=group_names or {},
    )


def stem(node: Node) -> str:
    return (node.name if node.is_folder else re.sub(_SUFFIXES, "", node.name, count=1)) or "model"


def index_labels(
    labels: Sequence[str], where: str, order: Sequence[str] = ()
) -> tuple[Labels, tuple[str, ...]]:
    """Each label's position among the classes, which follow `order` or else their natural order.

    A list of labels is a class too, for now. Those come last, after every name that is in them.
    """
    ranks = {name: rank for rank, name in enumerate(order)}
    # macOS spells an accented name with other code points than everyone else does.
    spellings = {label: unicodedata.normalize("NFC", label) for label in set(labels)}
    names = label_names(set(spellings.values()))
    classes = tuple(sorted(names, key=lambda name: (ranks.get(name, len(ranks)), natural_order(name))))
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"{where} has {len(classes):,} different labels, and the limit is {MAX_CLASSES:,} classes. "
            "If a column of names or numbers was taken for the labels, choose another with --label-column."
        )
    places = {name: place for place, name in enumerate(classes)} | {"": UNLABELLED}
    lists = {
        label: joined(sorted(set(names_in(name)), key=places.__getitem__))
        for label, name in spellings.items()
        if name not in places
    }
    for name in sorted(set(lists.values()) - set(classes)):
        places[name] = len(places) - 1
    classes = tuple(filter(None, places))
    positions = {label: places[name] for label, name in (spellings | lists).items()}
    return np.fromiter(map(positions.__getitem__, labels), np.intp, len(labels)), classes


def relabel(dataset: Dataset, labels: Sequence[str], where: str, order: Sequence[str] = ()) -> Dataset:
    positions, classes = index_labels(labels, where, order)
    return replace(dataset, labels=positions, classes=classes)


def label_texts(dataset: Dataset) -> list[str]:
    names = (*dataset.classes, "")  # UNLABELLED picks the last
    return [names[label] for label in dataset.labels.tolist()]


def array_labels(labels: NDArray[Any], where: str) -> list[str]:
    """One label for each row, or one-hot or multi-hot rows."""
    if labels.ndim == 2 and labels.shape[1] > 1 and labels.dtype.kind in "buif":
        return _marked_labels(labels, where)
    if labels.ndim == 0 or labels.size != len(labels):
        raise DataError(f"{where}: the labels have shape {labels.shape}, but each image needs one label.")
    return [as_text(label) for label in labels.ravel()]


def _marked_labels(marks: NDArray[Any], where: str) -> list[str]:
    """The places of each row's ones. A row of -1 is unlabelled."""
    unlabelled, present = (marks == UNLABELLED).all(axis=1), marks == 1
    wrong = ~(present | (marks == 0)).all(axis=1) & ~unlabelled
    if wrong.any():
        raise DataError(
            f"{where}: label {wrong.argmax() + 1} is a list of {marks.shape[1]} numbers that is not one-hot "
            "or multi-hot. Give 1 for each label that an image has, and 0 for the others."
        )
    counts = present.sum(axis=1)
    texts = np.select([unlabelled, counts == 0], ["", NO_LABELS], present.argmax(axis=1).astype(str)).tolist()
    for row in np.flatnonzero(counts > 1).tolist():
        texts[row] = SEPARATOR.join(map(str, np.flatnonzero(present[row]).tolist()))
    return texts


def in_part(dataset: Dataset, part: int | None) -> Dataset:
    """Put all rows in the part that their file is named for, unless they name parts of their own."""
    if part is None or np.isin(dataset.parts, [Part.VALIDATION, Part.TEST]).any():
        return dataset
    return replace(dataset, parts=np.maximum(dataset.parts, np.uint8(part)))


def without_excluded(dataset: Dataset) -> Dataset:
    kept = np.flatnonzero(dataset.parts != EXCLUDED)
    if len(kept) == len(dataset):
        return dataset
    note = f"Left out {len(dataset) - len(kept):,} of {len(dataset):,} images, which are marked as excluded."
    return replace(select(dataset, kept), notes=(*dataset.notes, note))


def select(dataset: Dataset, rows: Rows) -> Dataset:
    """These rows alone, and the classes that they have. The groups must not be numbered yet."""
    originals = dataset.originals
    if isinstance(originals, np.ndarray):
        kept = allocate((len(rows), *originals.shape[1:]), originals.dtype)
        originals = np.take(originals, rows, axis=0, out=kept, mode="clip")  # "clip" spares a second copy
    else:
        items = originals.items if isinstance(originals, OnDemand) else originals
        originals = OnDemand([items[row] for row in rows])
    labels = dataset.labels[rows]
    used = np.unique(labels[labels != UNLABELLED])
    in_lists = set(label_names(dataset.classes[label] for label in used))  # these keep their order
    used = np.union1d(used, np.flatnonzero([name in in_lists for name in dataset.classes]))
    return replace(
        dataset,
        sources=[dataset.sources[row] for row in rows],
        originals=originals,
        labels=np.where(labels == UNLABELLED, UNLABELLED, np.searchsorted(used, labels)),
        classes=tuple(dataset.classes[label] for label in used),
        parts=dataset.parts[rows],
        group_names={column: [names[row] for row in rows] for column, names in dataset.group_names.items()},
    )


def join(node: Node, datasets: Sequence[Dataset]) -> Dataset:
    """The rows of several datasets, with classes matched by name."""
    if len(datasets) == 1:
        return replace(datasets[0], name=stem(node))
    ends = np.cumsum([len(dataset) for dataset in datasets]).tolist()
    pieces = [
        (range(end - len(each), end), each.group_names) for each, end in zip(datasets, ends, strict=True)
    ]
    return build(
        node,
        datasets[0].format,
        _join_originals([dataset.originals for dataset in datasets if len(dataset)]),
        [label for dataset in datasets for label in label_texts(dataset)],
        sources=[source for dataset in datasets for source in dataset.sources],
        parts=np.concatenate([dataset.parts for dataset in datasets]),
        skipped=[entry for dataset in datasets for entry in dataset.skipped],
        notes=list(dict.fromkeys(note for dataset in datasets for note in dataset.notes)),
        group_names=gather_groups(ends[-1], pieces),
    )


def _join_originals(sets: list[Pixels | Sequence[Original]]) -> Pixels | Sequence[Original]:
    arrays = [each for each in sets if isinstance(each, np.ndarray)]
    if len(arrays) == len(sets) and len({(array.shape[1:], array.dtype) for array in arrays}) == 1:
        joined = allocate((sum(map(len, arrays)), *arrays[0].shape[1:]), arrays[0].dtype)
        return np.concatenate(arrays, out=joined)
    return OnDemand([item for each in sets for item in (each.items if isinstance(each, OnDemand) else each)])
