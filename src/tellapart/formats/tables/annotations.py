"""What a table says about its images: a label, a part and a group for each row."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tellapart.core.dataset import Dataset
from tellapart.formats.ambiguity import AmbiguousDataError
from tellapart.formats.building import label_texts, relabel
from tellapart.formats.class_names import side_file
from tellapart.formats.groups import read_groups
from tellapart.formats.labels import SEPARATOR, combined_labels, quoted, tidy_labels, without_boxes
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import part_meant
from tellapart.formats.storage.nodes import Node
from tellapart.formats.tables import columns
from tellapart.formats.tables.split_columns import parts_notes, read_parts, split_columns
from tellapart.formats.tables.table import Table
from tellapart.formats.tables.text_rows import is_number

FEW_ROWS = 10  # up to here, rows numbered 0, 1, 2 may be one image of each digit
_UNIQUE_SHARE = 0.8  # of the rows; with more different values than this, a column holds no classes
_MARKS = {"0": False, "0.0": False, "0,0": False, "1": True, "1.0": True, "1,0": True}


class Roles(NamedTuple):
    splits: list[int]
    groups: list[int]
    labels: list[int]  # the columns that may hold the labels, the likeliest first
    one_hot: bool = False  # those columns hold the labels together, one for each class


def find_roles(
    table: Table, free: Sequence[int], options: ReadOptions, labels: list[int] | None = None
) -> Roles:
    """`free` are the columns besides those of the images.

    `labels` are those in which the format keeps its labels. Without them, the header and the cells show it.
    """
    if options.purpose == "predict":
        return Roles([], [], [])
    groups = columns.group_columns(options, table.header, table.source)
    free = [column for column in free if any(table.cells(column))]
    if options.label_column is not None:
        chosen = columns.chosen_column(options, table.header, table.source)
        labels = [] if chosen is None else [chosen]
    elif labels is not None:
        split = columns.find_column(options.split_column, table.header)
        labels = [column for column in labels if column not in (split, *groups)]
    if labels is not None:
        splits = split_columns(table, [column for column in free if column not in labels], options)
        return Roles(splits, groups, labels)
    # A lone column of "train" and "test" holds labels, and so may a column named train beside bus and car.
    marks = _mark_columns(table, [column for column in free if column not in groups])
    classes = marks if any(part_meant(table.header[column]) is None for column in marks) else []
    named = columns.label_columns([table.header[column] for column in free])
    others = [column for place, column in enumerate(free) if place not in named]
    splits = split_columns(table, others, options, bool(named) or (len(free) > 1 and not classes))
    free = [column for column in free if column not in (*splits, *groups)]
    return Roles(splits, groups, *_label_candidates(table, free))


def annotate(
    dataset: Dataset,
    table: Table,
    roles: Roles,
    node: Node,
    options: ReadOptions,
    classes: Sequence[str] = (),
) -> Dataset:
    """The dataset, which has an image for each row of the table, with their labels, parts and groups.

    `classes` are the names that the file declares, if it does. They are kept as they are.
    """
    if roles.labels:
        labels = _label_cells(table, roles)
        labels = labels if classes else tidy_labels(labels)
        declared = bool(classes) or options.classes is not None or side_file(node) is not None
        _check_one_label_each(table, roles, labels, declared)
        if not (declared or roles.one_hot) and options.label_column is None:
            _check_labels_recur(table, table.header[roles.labels[0]], labels)
        dataset = relabel(dataset, labels, node.source, classes)
    parts = read_parts(table, roles.splits, label_texts(dataset), options)
    return replace(
        dataset,
        parts=parts,
        group_names=read_groups(table, [column for column in roles.groups if column not in roles.splits]),
        notes=(*dataset.notes, *parts_notes(table, roles.splits, parts)),
    )


def _label_cells(table: Table, roles: Roles) -> list[str]:
    names = [table.name(column) for column in roles.labels]
    if not roles.one_hot:
        if len(names) > 1:
            raise columns.undecided(table.source, names)
        return list(without_boxes(table.cells(roles.labels[0])))
    if re.fullmatch(r"(label|class|target|y)[\W_]?", prefix := os.path.commonprefix(names), re.IGNORECASE):  # noqa: RUF071
        names = [name.removeprefix(prefix) for name in names]
    return [
        SEPARATOR.join(names[place] for place in np.flatnonzero(row)) for row in _marks(table, roles.labels)
    ]


def describe_labels(table: Table, roles: Roles) -> str:
    if roles.one_hot:
        return "a column of 0 and 1 for each class"
    if not roles.labels:
        return "no labels"
    name = table.header[roles.labels[0]]
    return f'labels in column "{name}"' if name else f"labels in column {roles.labels[0] + 1}"


def numbers_rows(cells: Sequence[str]) -> bool:
    return len(set(cells)) == len(cells) and all(map(str.isdecimal, cells))


def holds_text(cells: Sequence[str]) -> bool:
    return not all(map(is_number, set(cells) - {""}))


def _label_candidates(table: Table, free: list[int]) -> tuple[list[int], bool]:
    """The last two fields of `Roles`."""
    named = [free[place] for place in columns.label_columns([table.header[column] for column in free])]
    possible = [column for column in free if _may_hold_labels(table, column, alone=len(free) == 1)]
    if marks := _mark_columns(table, free):
        one_each = (_marks(table, marks).sum(axis=1) == 1).all()
        # A class may be named "y" or "kind", but a column of labels may as well hold only 0 and 1.
        if (one_each and set(named) <= set(marks)) or (not named and set(possible) <= set(marks)):
            return marks, True
    texts = [column for column in possible if holds_text(table.cells(column))]
    if plain := [column for column in named if not columns.is_vague(table.header[column])]:
        return plain, False
    if named:
        rivals = [column for column in texts if len(set(table.cells(column))) < len(table.cells(column))]
        return list(dict.fromkeys([*rivals, *named])), False
    if len(texts) == 1 and not any(table.header):  # beside a box's corners, say
        return texts, False
    return texts + [column for column in possible if column not in texts], False


def _may_hold_labels(table: Table, column: int, alone: bool) -> bool:
    name, cells = table.header[column], table.cells(column)
    if not columns.is_index(name):
        return columns.may_hold_labels(name)
    if not any(table.header):
        return not numbers_rows(cells) or (alone and len(cells) <= FEW_ROWS)
    # pandas writes its index under no name. That may hold labels, but numbers repeat in joined frames too.
    return (alone or not name) and holds_text(cells) and len(set(cells)) < len(cells)


def _mark_columns(table: Table, among: Sequence[int]) -> list[int]:
    """The named columns that hold only 0 and 1, if there are several."""
    found = [each for each in among if table.header[each] and set(table.cells(each)) <= _MARKS.keys()]
    return found if len(found) > 1 else []


def _marks(table: Table, chosen: Sequence[int]) -> np.ndarray:
    """Rows x classes, true where the row has the class."""
    return np.array([[_MARKS.get(cell, False) for cell in table.cells(column)] for column in chosen]).T


def _check_labels_recur(table: Table, name: str, labels: list[str]) -> None:
    """A column of captions or measurements is no column of labels, unless its name says so."""
    are_unique = len(set(labels)) > max(FEW_ROWS, _UNIQUE_SHARE * len(labels))
    if are_unique and name and columns.label_column([name]) is None:
        cause = f'{table.source}: nearly every image has its own value in column "{name}".'
        raise AmbiguousDataError(cause, columns.label_remedies([name]))


def _check_one_label_each(table: Table, roles: Roles, labels: list[str], declared: bool) -> None:
    """With `declared` names, only a cell that is a list can hold several."""
    plural = columns.plain(table.header[roles.labels[0]]) in ("labels", "tags")
    combined = combined_labels({label for label in labels if SEPARATOR in label or not declared}, plural)
    if not combined:
        return
    row = next(row for row, label in enumerate(labels) if label in combined)
    pieces = combined[labels[row]]
    cause = (
        f"{table.place(row)} has several labels: {quoted(pieces[:6])}. Each image can have only one class, "
        "so keep one label in each row."
    )
    if roles.one_hot:
        raise AmbiguousDataError(cause, columns.label_remedies([table.name(each) for each in roles.labels]))
    if SEPARATOR not in labels[row]:
        cause += (
            f' If "{labels[row]}" is one class, list all the classes in a file, and give it with --classes.'
        )
    raise AmbiguousDataError(cause)
