"""The columns of a table that say which rows are for training, and which are held out or excluded."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Part
from tellapart.core.errors import DataError
from tellapart.formats.parts import EXCLUDED, flagged_part, looks_like_parts, part_meant
from tellapart.formats.tables import columns

_YES = {"1", "1.0", "1,0", "true", "t", "yes", "y", "x", "wahr", "vrai", "verdadero", "是"}
_NO = {"0", "0.0", "0,0", "false", "f", "no", "n", "", "falsch", "faux", "falso", "否"}
_PLAIN_VALUES = {"train", "val", "valid", "validation", "test"}
_IF_NO_SPLIT = "If that column is not the split, give it another name or delete it."


class UnclearPartError(DataError):
    """A table has a split that is not understood. Such a table must never be passed over."""


class Table(NamedTuple):
    """What the table formats have in common."""

    header: Sequence[str]  # empty if there is none
    cells: Callable[[int], Sequence[str]]  # of a column
    place: Callable[[int], str]  # of a row, for a message: "labels.csv, line 3"

    def name(self, column: int) -> str:
        return self.header[column] if self.header and self.header[column] else str(column + 1)


def named_part_columns(table: Table, among: Iterable[int]) -> list[int]:
    """The columns whose names say that they give parts, as `split` and `is_test` do."""
    found = []
    for column in among:
        name = table.name(column)
        if columns.is_split(name) or (
            columns.may_be_split(name)
            and any(part_meant(cell) is not None for cell in set(table.cells(column)))
        ):
            found.append(column)
    return found


def guessed_part_columns(table: Table, among: Sequence[int]) -> list[int]:
    """Columns of yes and no under a name such as `test`, or else one that holds the names of parts."""
    flags = [column for column in among if flagged_part(table.name(column)) is not None]
    flags = [column for column in flags if _are_flags(table.cells(column))]
    return flags or [column for column in among if looks_like_parts(table.cells(column))][:1]


def find_part_columns(table: Table, among: Sequence[int]) -> list[int]:
    return named_part_columns(table, among) or guessed_part_columns(table, among)


def read_parts(table: Table, chosen: Sequence[int], labels: Sequence[str]) -> NDArray[np.uint8]:
    """A `Part` or EXCLUDED for each row. Where columns disagree, a row is held out rather than trained on."""
    parts = np.zeros(len(labels), np.uint8)
    untrained = np.zeros(len(labels), bool)
    for column in chosen:
        flag = flagged_part(table.name(column))
        if flag is None:
            parts = np.maximum(parts, _parts_by_name(table, column, labels))
        elif flag == Part.TRAIN:
            untrained |= ~_flags(table, column)
        else:
            parts = np.maximum(parts, _flags(table, column) * np.uint8(flag))
    parts[untrained & (parts == Part.TRAIN)] = Part.TEST
    return parts


def parts_notes(table: Table, chosen: Sequence[int], parts: NDArray[np.uint8]) -> list[str]:
    """What was made of the columns, unless they are a plain `split` of train, val and test."""
    names = [table.name(column) for column in chosen]
    if not parts.any() or (names == ["split"] and set(table.cells(chosen[0])) <= _PLAIN_VALUES):
        return []
    counts = np.bincount(parts, minlength=EXCLUDED)
    return [
        f"The split is taken from column {columns.quoted(names)}: {counts[Part.TRAIN]:,} train, "
        f"{counts[Part.VALIDATION]:,} validation and {counts[Part.TEST]:,} test rows."
    ]


def _parts_by_name(table: Table, column: int, labels: Sequence[str]) -> NDArray[np.uint8]:
    cells, name = table.cells(column), table.name(column)
    meanings = {cell: part_meant(cell) for cell in set(cells)}
    names_train = Part.TRAIN in meanings.values()
    for row, cell in enumerate(cells):
        if cell and meanings[cell] is None:
            raise UnclearPartError(
                f'{table.place(row)}: "{cell[:40]}" in column "{name}" is not a known part. '
                f"Write train, val, test or exclude. {_IF_NO_SPLIT}"
            )
        # In a column that marks only the rows to hold out, the blank ones are the training set.
        if not cell and names_train and labels[row]:
            raise UnclearPartError(
                f'{table.place(row)}: the cell in column "{name}" is blank, so it is unclear whether the '
                "row may be trained on. Write train, val, test or exclude."
            )
    return np.array([meanings[cell] or Part.TRAIN for cell in cells], np.uint8)


def _are_flags(cells: Sequence[str]) -> bool:
    return {cell.casefold() for cell in set(cells)} <= _YES | _NO


def _flags(table: Table, column: int) -> NDArray[np.bool_]:
    cells, name = table.cells(column), table.name(column)
    if not _are_flags(cells):
        row = next(row for row, cell in enumerate(cells) if not _are_flags([cell]))
        raise UnclearPartError(
            f'{table.place(row)}: "{cells[row][:40]}" in column "{name}" is neither true nor false. '
            f"Write true or false, or 1 or 0. {_IF_NO_SPLIT}"
        )
    flags = np.array([cell.casefold() in _YES for cell in cells], bool)
    if name.casefold().endswith("valid") and 2 * flags.sum() > len(flags):
        raise UnclearPartError(
            f'{table.place(int(flags.argmax()))}: "{name}" is true here and in most rows, so it may mean '
            f'"usable" and not "for validation". If it means validation, name it is_val. {_IF_NO_SPLIT}'
        )
    return flags
