"""Data in which an image may have several labels, or none.

While files are read, an image's labels are one text: see `labels.SEPARATOR`. So tables merge and shards join
just as they do with one label. `with_multi_hot` takes those texts apart once everything has been read.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset
from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_LABEL_CELLS
from tellapart.core.wording import counted, listed
from tellapart.formats.labels import (
    NO_LABELS,
    SEPARATOR,
    combined_labels,
    joined,
    label_names,
    names_in,
    visible,
)
from tellapart.formats.options import ReadOptions

_MOST_QUOTED = 60  # characters of a cell, in a message
_SIGNS = re.compile(r"[,;|，；、]")
_BRACKETS = re.compile(r"\[(.*)\]|\((.*)\)|\{(.*)\}")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def has_several(labels: Collection[str]) -> bool:
    return any(SEPARATOR in label for label in labels)


def settle_empty_sets(labels: list[str], options: ReadOptions) -> list[str]:
    """Where images have one label each, an empty list or a row of zeros means that one is unlabelled."""
    distinct = set(labels)
    if NO_LABELS not in distinct or options.multi_label or has_several(distinct):
        return labels
    return ["" if label == NO_LABELS else label for label in labels]


def split_cells(cells: Sequence[str], known: Collection[str] = ()) -> list[str]:
    """The labels in cells such as `rust; miner` and `['rust', 'miner']`. A `known` name is never split.

    Spaces part labels only where nothing else does, and the words recur in changing company. Refuses
    cells that are parted by spaces among others that are parted by signs.
    """
    distinct = set(cells) - {""}
    if has_several(distinct) or NO_LABELS in distinct:  # the cells are lists already
        return list(cells)
    names = {cell: [cell] if cell in known else _names_between_signs(cell) for cell in distinct}
    all_names = {visible(name) for own in names.values() for name in own} | set(known)
    phrases = combined_labels(all_names - {""}, plural=True).keys() - set(known)  # may be parted by spaces
    with_signs = {cell for cell in distinct - set(known) if _SIGNS.search(cell)}
    if phrases and with_signs:
        _check_one_separator(Counter(cells), phrases & distinct, with_signs, all_names)
    elif phrases:
        names = {cell: [cell] if cell in known else " ".join(own).split() for cell, own in names.items()}
    texts = {cell: joined(map(visible, own)) for cell, own in names.items()}
    return [texts.get(cell, "") for cell in cells]


def _check_one_separator(
    counts: Counter[str], with_spaces: set[str], with_signs: set[str], names: set[str]
) -> None:
    """Refuse if spaces seem to part labels in some cells, though commas or other signs do in others.

    They seem to if as many rows have them as have signs. Otherwise `sea lion` is one label, unless both of
    its words are labels too and no cell has it beside a sign.
    """
    doubtful = with_spaces
    if sum(counts[cell] for cell in with_spaces) < sum(counts[cell] for cell in with_signs):
        beside_signs = {visible(name) for cell in with_signs for name in _names_between_signs(cell)}
        doubtful = {cell for cell in with_spaces - beside_signs if names.issuperset(cell.split())}
    if doubtful:
        spaced, signed = min(doubtful), min(with_signs)
        raise DataError(
            f'The labels in "{spaced[:_MOST_QUOTED]}" are parted by spaces, it seems, and those in '
            f'"{signed[:_MOST_QUOTED]}" are not. Part them in the same way in every cell. If the first is '
            "one label, end each such cell with a semicolon."
        )


def _names_between_signs(cell: str) -> list[str]:
    if bracketed := _BRACKETS.fullmatch(cell):
        cell = "".join(filter(None, bracketed.groups()))
        if quoted := _QUOTED.findall(cell):
            return ["".join(either) for either in quoted]
    return _SIGNS.split(cell)


def with_multi_hot(dataset: Dataset, options: ReadOptions, where: str) -> Dataset:
    """The dataset with its `multi_hot`, if an image has several labels or the user says that it may."""
    if not (dataset.classes and (options.multi_label or has_several(dataset.classes))):
        return dataset
    if options.purpose == "label":
        raise DataError(
            f"A table in {where} gives images several labels, and the labelling page gives each one. "
            "Train on it as it is, or start afresh with --ignore-labels."
        )
    names = label_names(dataset.classes)
    if len(dataset) * len(names) > MAX_LABEL_CELLS:
        raise DataError(
            f"{where} has {len(dataset):,} images and {len(names):,} labels, and the limit is "
            f"{MAX_LABEL_CELLS:,} for the two multiplied. Keep only the labels that you need."
        )
    places = {name: place for place, name in enumerate(names)}
    used, sets = np.unique(dataset.labels, return_inverse=True)
    table = np.zeros((len(used), len(names)), bool)
    for row, label in enumerate(used.tolist()):
        if label != UNLABELLED:
            table[row, [places[name] for name in names_in(dataset.classes[label])]] = True
    return replace(dataset, classes=names, multi_hot=table[sets])


def label_set_notes(dataset: Dataset) -> list[str]:
    """What was read, for the user to check."""
    if dataset.multi_hot is None:
        return []
    counts = dataset.multi_hot.sum(axis=1)[dataset.labels != UNLABELLED]
    return [
        f"An image may have any of {counted(len(dataset.classes), 'label')}: {listed(dataset.classes)}. "
        f"Of {len(counts):,} labelled images, {np.sum(counts > 1):,} have several and "
        f"{np.sum(counts == 0):,} have none."
    ]
