"""A column for each label, with a mark in the rows that have it: 1 and 0, true and false, or x and blank."""

import os
import re
import unicodedata
from collections.abc import Sequence

from tellapart.core.errors import DataError
from tellapart.formats.labels import NO_LABELS, SEPARATOR
from tellapart.formats.tables import columns
from tellapart.formats.tables.split_columns import NO, YES
from tellapart.formats.tables.table import Table

_TICKS = {"✓", "✔"}
_ZERO_OR_ONE = re.compile(r"([01])([.,]0*)?(e[+-]?0+)?")
_FEWEST_MARKS = 3  # that make a column with one other cell a column of marks
_MOSTLY = 0.9  # of a column's filled cells; if so many are marks, the others are slips


def mark_columns(table: Table, among: Sequence[int], *, unnamed: bool = False) -> list[int]:
    """The columns that hold only marks, if there are several. They need a name, unless `unnamed`."""
    found = [each for each in among if (table.header[each] or unnamed) and _are_marks(table.cells(each))]
    return found if len(found) > 1 else []


def check_no_slips(table: Table, among: Sequence[int], *, all_meant: bool = False) -> None:
    """Refuse columns of marks if one holds something else too, since leaving it out would lose a label."""
    slips: dict[int, list[int]] = {}  # for each column of marks, the rows that hold none
    for column in among:
        cells = table.cells(column)
        others = {cell for cell in set(cells) if _meaning(cell) is None}
        rows = [row for row, cell in enumerate(cells) if cell in others]
        filled = sum(map(bool, cells))
        mostly_marks = filled > _FEWEST_MARKS and len(rows) <= max(1, (1 - _MOSTLY) * filled)
        if all_meant or not rows or (mostly_marks and columns.may_hold_labels(table.header[column])):
            slips[column] = rows
    for column, rows in slips.items():
        if rows and len(slips) > 1:
            raise DataError(
                f'{table.place(rows[0])}: "{table.cells(column)[rows[0]][:40]}" in column '
                f'"{table.name(column)}" is neither 0 nor 1. Mend it, or say which columns hold the labels '
                "with --label-column."
            )


def marked_labels(table: Table, chosen: Sequence[int]) -> list[str]:
    """Each row's labels. A row of blanks is unlabelled, unless blank is how the table says no."""
    names = label_headers(table, chosen)
    cells = [table.cells(column) for column in chosen]
    meanings = {cell: _meaning(cell) for column in cells for cell in set(column)}
    spells_no = any(cell and not present for cell, present in meanings.items())

    def labels_of(row: tuple[str, ...]) -> str:
        if spells_no and not any(row):
            return ""
        present = (name for name, cell in zip(names, row, strict=True) if meanings[cell])
        return SEPARATOR.join(present) or NO_LABELS

    texts = {row: labels_of(row) for row in set(zip(*cells, strict=True))}
    return [texts[row] for row in zip(*cells, strict=True)]


def label_headers(table: Table, chosen: Sequence[int]) -> list[str]:
    """The labels that the columns stand for: `cat` for `label_cat`, and numbers from 0 without a header."""
    names = [table.header[column] or str(place) for place, column in enumerate(chosen)]
    prefix = os.path.commonprefix(names)  # noqa: RUF071
    if re.fullmatch(r"(label|class|target|y)[\W_]?", prefix, re.IGNORECASE):
        return [name.removeprefix(prefix) for name in names]
    return names


def _are_marks(cells: Sequence[str]) -> bool:
    return all(_meaning(cell) is not None for cell in set(cells))


def _meaning(cell: str) -> bool | None:
    """Whether the cell says that the label is there. None if it is no mark."""
    text = unicodedata.normalize("NFKC", cell).casefold()
    if number := _ZERO_OR_ONE.fullmatch(text):
        return number[1] == "1"
    if text in YES or text in _TICKS:
        return True
    return False if text in NO else None
