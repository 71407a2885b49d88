"""Groups: the images of one object, patient or batch, which a split must keep together."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Rows
from tellapart.core.errors import DataError
from tellapart.formats.labels import quoted, tidy_labels
from tellapart.formats.options import ReadOptions
from tellapart.formats.tables import columns
from tellapart.formats.tables.table import Table

GroupNames = Mapping[str, Sequence[str]]  # for each column, a name for each row

_NO_NAME = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "?"}
_VAGUE = {"group", "subject", "batch"}  # such a column may be a coarser label, as "control" and "treated" are


def read_groups(table: Table, chosen: Iterable[int]) -> GroupNames:
    found = {}
    for column in chosen:
        cells = ["" if cell.casefold() in _NO_NAME else cell for cell in table.cells(column)]
        found[table.name(column)] = [unicodedata.normalize("NFC", cell) for cell in tidy_labels(cells)]
    return found


def gather_groups(count: int, pieces: Iterable[tuple[Iterable[int], GroupNames]]) -> GroupNames:
    """The group names of several tables, each with the rows that it has among the `count` of the whole."""
    gathered: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for rows, found in pieces:
        for column, names in found.items():
            spelling = spellings.setdefault(columns.group_kind(column), column)
            cells = gathered.setdefault(spelling, [""] * count)
            for row, name in zip(rows, names, strict=True):
                cells[row] = name or cells[row]
    return gathered


def settle_groups(dataset: Dataset, options: ReadOptions, where: str) -> Dataset:
    """Number the groups that the tables name, once all of them are read, and say what was found."""
    found = {column: names for column, names in dataset.group_names.items() if any(names)}
    if options.asks_for_groups and not found and options.purpose != "predict":
        cause = "that column is empty" if dataset.group_names else "it has no table of its images"
        raise DataError(
            f"--group-column {options.group_column} cannot be used with {where}, since {cause}. Make a CSV "
            "of each file and its group. Put it in the folder, or give it as the data with --images."
        )
    notes = []
    for column, names in list(found.items()):
        if not options.asks_for_groups and column.casefold() in _VAGUE and _follows_labels(names, dataset):
            del found[column]
            notes.append(f'Column "{column}" is not taken for groups, since each class has one value in it.')
    groups = number_groups(list(found.values())) if found else None
    if groups is not None:
        notes.append(_groups_note(dataset, found, groups, options))
    return replace(dataset, groups=groups, group_names=found, notes=(*dataset.notes, *notes))


def _follows_labels(names: Sequence[str], dataset: Dataset) -> bool:
    pairs = {pair for pair in zip(dataset.labels.tolist(), names, strict=True) if pair[0] != UNLABELLED}
    return 0 < len(pairs) == len(dataset.classes)


def _groups_note(dataset: Dataset, found: GroupNames, groups: Rows, options: ReadOptions) -> str:
    note = f"Images with one value in column {quoted(found)} stay together: {groups.max() + 1:,} groups."
    if alone := sum(not any(names) for names in zip(*found.values(), strict=True)):
        note += f" {alone:,} of {len(dataset):,} images have no value, and stand alone."
    if options.asks_for_groups or "{group}" in found:
        return note
    if not dataset.classes:
        return f"{note} If those values are the labels, name the column with --label-column."
    return f"{note} To ignore this, give --group-column none."


def with_groups(dataset: Dataset, groups: Any) -> Dataset:
    """The dataset with these groups: any hashable value for each image, or None for one that stands alone."""
    if isinstance(groups, str | bytes | Mapping | set | frozenset) or not isinstance(groups, Iterable):
        raise DataError(
            f"groups must be a list or an array with a value for each image, not {type(groups).__name__}. "
            "To take them from a table's column, give group_column."
        )
    if hasattr(groups, "__array__"):  # tensors and data frames too
        array = np.asarray(groups)
        groups = array.ravel() if array.shape[1:] in ((), (1,)) else map(tuple, array)
    values = list(groups)
    if len(values) != len(dataset):
        raise DataError(f"There are {len(dataset):,} images but {len(values):,} groups. Give one for each.")
    names: dict[Any, str] = {}
    cells = []
    for row, value in enumerate(values):
        try:
            cells.append("" if _is_missing(value) else names.setdefault(value, str(len(names))))
        except TypeError:
            raise DataError(
                f"groups[{row}] is a {type(value).__name__}. Give a number, a text or a tuple."
            ) from None
    return replace(dataset, groups=number_groups([cells]), group_names={})


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def number_groups(by_column: Sequence[Sequence[str]]) -> Rows:
    """A number from 0 for each row. Rows that share a name in any column share it; "" is no name."""
    leaders = list(range(len(by_column[0])))  # each row points to an earlier row of its group, or to itself

    def first_of_group(row: int) -> int:
        while leaders[row] != row:
            leaders[row] = leaders[leaders[row]]
            row = leaders[row]
        return row

    for names in by_column:
        first_rows: dict[str, int] = {}
        for row, name in enumerate(names):
            if name:
                namesake = first_rows.setdefault(name, row)
                earlier, later = sorted([first_of_group(namesake), first_of_group(row)])
                leaders[later] = earlier
    firsts = np.fromiter(map(first_of_group, range(len(leaders))), np.intp, len(leaders))
    return np.unique(firsts, return_inverse=True)[1]
