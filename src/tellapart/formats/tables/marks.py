"""A column for each label, with a mark in the rows that have it: 1 and 0, true and false, or x and blank."""

import os
import re
from collections.abc import Sequence

from tellapart.core.errors import DataError
from tellapart.formats.labels import NO_LABELS, SEPARATOR
from tellapart.formats.tables import columns
from tellapart.formats.tables.split_columns import NO, YES
from tellapart.formats.tables.table import Table

_YES = YES | {"1.00", "1,00", "✓", "✔"}
_NO = NO | {"0.00", "0,00"}
_MOSTLY = 0.9  # of a column's filled cells; if so many are marks, the others are slips


def mark_columns(table: Table, among: Sequence[int], *, unnamed: bool = False) -> list[int]:
    """The columns that hold only marks, if there are several. They need a name, unless `unnamed`."""
    found = [each for each in among if (table.header[each] or unnamed) and _are_marks(table.cells(each))]
    return found if len(found) > 1 else []


def check_no_slips(table: Table, among: Sequence[int], *, all_meant: bool = False) -> None:
    """Refuse a column of marks that holds something else too, since leaving it out would lose a label."""
    for column in among:
        cells = table.cells(column)
        if _are_marks(cells) or not (all_meant or columns.may_hold_labels(table.header[column])):
            continue
        odd = [row for row, cell in enumerate(cells) if not _are_marks([cell])]
        if all_meant or len(odd) == 1 or len(odd) <= (1 - _MOSTLY) * sum(map(bool, cells)):
            raise DataError(
                f'{table.place(odd[0])}: "{cells[odd[0]][:40]}" in column "{table.name(column)}" is neither '
                "0 nor 1. Mend it, or name the labels' columns with --label-column A,B,C."
            )


def marked_labels(table: Table, chosen: Sequence[int]) -> list[str]:
    """Each row's labels. A row of blanks is unlabelled, unless blank is how the table says no."""
    names = label_headers(table, chosen)
    cells = [table.cells(column) for column in chosen]
    spells_no = any(cell and cell.casefold() in _NO for column in cells for cell in set(column))

    def labels_of(row: tuple[str, ...]) -> str:
        if spells_no and not any(row):
            return ""
        present = (name for name, cell in zip(names, row, strict=True) if cell.casefold() in _YES)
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
    return all(cell.casefold() in _YES or cell.casefold() in _NO for cell in set(cells))
