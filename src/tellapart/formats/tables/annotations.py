"""What a table says about its images: a label, a part and a group for each row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Dataset
from tellapart.formats.ambiguity import MULTI_LABEL, AmbiguousDataError
from tellapart.formats.building import label_texts, relabel
from tellapart.formats.class_names import side_file
from tellapart.formats.groups import read_groups
from tellapart.formats.label_sets import has_several, settle_empty_sets, split_cells
from tellapart.formats.labels import (
    NO_LABELS,
    combined_labels,
    label_names,
    names_in,
    quoted,
    tidy_labels,
    without_boxes,
)
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import part_meant
from tellapart.formats.storage.nodes import Node
from tellapart.formats.tables import columns
from tellapart.formats.tables.marks import check_no_slips, label_headers, mark_columns, marked_labels
from tellapart.formats.tables.split_columns import parts_notes, read_parts, split_columns
from tellapart.formats.tables.table import Table
from tellapart.formats.tables.text_rows import is_number

FEW_ROWS = 10  # up to here, rows numbered 0, 1, 2 may be one image of each digit
_UNIQUE_SHARE = 0.8  # of the rows; with more different values than this, a column holds no classes


class Roles(NamedTuple):
    splits: list[int]
    groups: list[int]
    labels: list[int]  # the columns that may hold the labels, the likeliest first
    one_hot: bool = False  # those columns hold the labels together, one for each class: see `marks.py`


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
    if len(marks := columns.find_columns(options.label_column, table.header)) > 1:
        check_no_slips(table, marks, all_meant=True)
        splits = split_columns(table, [column for column in free if column not in marks], options)
        return Roles(splits, groups, marks, one_hot=True)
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
    marks = mark_columns(table, [column for column in free if column not in groups])
    classes = marks if any(part_meant(table.header[column]) is None for column in marks) else []
    named = columns.label_columns([table.header[column] for column in free])
    others = [column for place, column in enumerate(free) if place not in named]
    splits = split_columns(table, others, options, bool(named) or (len(free) > 1 and not classes))
    if classes and not splits:
        splits = split_columns(table, [column for column in others if column not in classes], options)
    free = [column for column in free if column not in (*splits, *groups)]
    if options.multi_label and (marks := _marks_for_several_labels(table, free, options)):
        return Roles(splits, groups, marks, one_hot=True)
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
        cells = settle_empty_sets(_label_cells(table, roles), options)
        is_text = not (roles.one_hot or classes or NO_LABELS in cells or has_several(set(cells)))
        labels = cells if classes else tidy_labels(cells)
        declared = bool(classes) or options.classes is not None or side_file(node) is not None
        if not options.multi_label:
            _check_no_cell_is_unclear(table, roles, labels, declared)
        elif is_text:
            parts = read_parts(table, roles.splits, labels, options)
            labels = _blanks_as_empty_sets(split_cells(labels, options.known_labels), parts)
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
    if roles.one_hot:
        return marked_labels(table, roles.labels)
    if len(roles.labels) == 1:
        return list(without_boxes(table.cells(roles.labels[0])))
    error = columns.undecided(table.source, [table.name(column) for column in roles.labels])
    check_no_slips(table, roles.labels)
    marks = mark_columns(table, roles.labels, unnamed=True)
    if not marks:
        raise error
    mostly_marks = 2 * len(marks) > len(roles.labels)
    remedies = [MULTI_LABEL, *error.remedies] if mostly_marks else [*error.remedies, MULTI_LABEL]
    raise AmbiguousDataError(error.cause, remedies)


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


def _marks_for_several_labels(table: Table, free: list[int], options: ReadOptions) -> list[int]:
    """The columns of 0 and 1, unless another column holds lists or they name none of the known labels."""
    marks = mark_columns(table, free, unnamed=not any(table.header))
    if options.known_labels and options.classes is None:
        named_alike = not set(options.known_labels).isdisjoint(label_headers(table, marks))
        if not named_alike:
            return []
    for place in columns.label_columns([table.header[column] for column in free]):
        if has_several(set(split_cells(table.cells(free[place]), options.known_labels))):
            return []
    if marks:
        check_no_slips(table, free)
    return marks


def _label_candidates(table: Table, free: list[int]) -> tuple[list[int], bool]:
    """The last two fields of `Roles`."""
    named = [free[place] for place in columns.label_columns([table.header[column] for column in free])]
    possible = [column for column in free if _may_hold_labels(table, column, alone=len(free) == 1)]
    if marks := mark_columns(table, free):
        one_each = all(len(names_in(label)) == 1 for label in set(marked_labels(table, marks)))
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


def _check_labels_recur(table: Table, name: str, labels: list[str]) -> None:
    """A column of captions or measurements is no column of labels, unless its name says so."""
    are_unique = len(label_names(set(labels))) > max(FEW_ROWS, _UNIQUE_SHARE * len(labels))
    if are_unique and name and columns.label_column([name]) is None:
        cause = f'{table.source}: nearly every image has its own value in column "{name}".'
        raise AmbiguousDataError(cause, columns.label_remedies([name]))


def _check_no_cell_is_unclear(table: Table, roles: Roles, labels: list[str], declared: bool) -> None:
    """Refuse a cell that could be one name or several. `declared` names and lists are what they seem."""
    distinct = set(labels)
    if declared or roles.one_hot or has_several(distinct):
        return
    plural = columns.plain(table.header[roles.labels[0]]) in ("labels", "tags")
    combined = combined_labels(distinct, plural)
    if not combined:
        return
    row = next(row for row, label in enumerate(labels) if label in combined)
    raise AmbiguousDataError(
        f"{table.place(row)} seems to have several labels: {quoted(combined[labels[row]][:6])}. "
        f'If "{labels[row]}" is one class, list all the classes in a file, and give it with --classes.',
        [MULTI_LABEL],
    )


def _blanks_as_empty_sets(labels: list[str], parts: NDArray[np.uint8]) -> list[str]:
    """A blank cell has none of the labels. But a part in which every cell is blank is unlabelled."""
    labelled_parts = set(parts[np.array(list(map(bool, labels)), bool)].tolist())
    pairs = zip(labels, parts.tolist(), strict=True)
    return [label or (NO_LABELS if part in labelled_parts else "") for label, part in pairs]
