"""Which cells of a label list are the file's name, its label and its part."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.errors import DataError
from tellapart.formats.groups import GroupNames, read_groups
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import looks_like_parts, part_meant
from tellapart.formats.tables import columns
from tellapart.formats.tables.list_cells import is_image_name, split_list
from tellapart.formats.tables.split_columns import (
    Table,
    guessed_part_columns,
    named_part_columns,
    parts_notes,
    read_parts,
)

Column = list[str]


class Row(NamedTuple):
    line: int
    name: str
    label: str  # "" for none


class Rows(NamedTuple):
    rows: list[Row]
    parts: NDArray[np.uint8] | None
    group_names: GroupNames
    remarks: list[str]  # what was inferred
    notes: list[str]  # the same, in whole sentences


def parse_list(text: str, where: str, options: ReadOptions) -> Rows:
    header, by_line, titled = split_list(text, where, options.asks_for_groups)
    lines, by_column = list(by_line), [list(cells) for cells in zip(*by_line.values(), strict=True)]
    name = _name_column(by_column, header)
    if not header and len(by_column) == 2 and name == 0:
        by_column[1:] = _with_parts_apart(by_column[1])
    table = Table(header, by_column.__getitem__, lambda row: f"{where}, line {lines[row]}")
    grouping = columns.group_columns(options, header, len(by_column), where)
    free = [column for column, cells in enumerate(by_column) if column != name and any(cells)]
    splitting = _part_columns(table, free, grouping, len(by_column), where, options)
    grouping = [column for column in grouping if column not in splitting]
    free = [column for column in free if column not in (*splitting, *grouping)]
    labels, remark = _labels(by_column, free, grouping, header, where, options)
    _check_not_files(dict(zip(lines, labels, strict=True)), where)
    labels = columns.tidy_labels([label.replace("\n", " ") for label in labels])
    parts = read_parts(table, splitting, labels) if splitting else None
    remarks = [f"the list starts on line {lines[0]}"] if titled else []
    if remark:
        remarks.append(remark)
    return Rows(
        [Row(*row) for row in zip(lines, by_column[name], labels, strict=True)],
        parts,
        read_groups(table, grouping),
        remarks,
        [] if parts is None else parts_notes(table, splitting, parts),
    )


def label_first(rows: list[Row]) -> list[Row] | None:
    """Rows that are only a name with a space in it, read again as `label file`."""
    halves = [row.name.split(None, 1) for row in rows]
    if any(row.label for row in rows) or any(len(pair) != 2 for pair in halves):
        return None
    return [Row(row.line, name, label) for row, (label, name) in zip(rows, halves, strict=True)]


def _name_column(by_column: list[Column], header: list[str]) -> int:
    counts = [sum(map(is_image_name, cells)) for cells in by_column]
    named = columns.file_column(header)
    if named is not None and counts[named] == max(counts):
        return named
    return max(range(len(by_column)), key=lambda column: (counts[column], len(set(by_column[column]))))


def _part_columns(
    table: Table, free: list[int], grouping: list[int], width: int, where: str, options: ReadOptions
) -> list[int]:
    if options.label_column is None:
        label = columns.label_column(table.header)
    else:
        label = columns.chosen_column(options, table.header, width, where)
    others = [column for column in free if column != label]
    if named := named_part_columns(table, others):
        return named
    if label is None and options.label_column is None:
        # A lone column of "train" and "test" holds labels, and a column for each class may include "train".
        rest = {table.name(column): table.cells(column) for column in others if column not in grouping}
        if len(others) < 2 or (_marked(rest) and not all(part_meant(name) is not None for name in rest)):
            return []
    return guessed_part_columns(table, others)


def _labels(
    by_column: list[Column],
    free: list[int],
    grouping: list[int],
    header: list[str],
    where: str,
    options: ReadOptions,
) -> tuple[Column, str]:
    """The labels, and a remark if their column had to be chosen from several."""
    none = [""] * len(by_column[0])
    if options.label_column is not None:
        column = columns.chosen_column(options, header, len(by_column), where)
        return none if column is None else by_column[column], ""
    known = columns.label_column(["" if column in grouping else name for column, name in enumerate(header)])
    marked = _marked({header[each]: by_column[each] for each in free}) if header and len(free) > 1 else None
    if marked and (known is None or all(marked)):  # a class may be named "y", but a label may be 0 or 1
        return marked, "each class has a column of 0 and 1"
    if known is not None:
        return by_column[known], f'the labels are in the column "{header[known]}"' * (len(free) > 1)
    if header or len(free) > 1:
        free = [each for each in free if not _is_index(by_column[each], header[each] if header else "")]
    if len(free) > 1:
        raise columns.undecided(where, [header[each] if header else str(each + 1) for each in free])
    return by_column[free[0]] if free else none, ""


def _check_not_files(labels: dict[int, str], where: str) -> None:
    """A name that holds the delimiter spills into the column of labels."""
    odd = {label for label in set(labels.values()) if is_image_name(label)}
    lines = [line for line, label in labels.items() if label in odd]
    if lines and set(labels.values()) - odd - {""}:  # a whole column of names, such as masks, is meant
        raise DataError(
            f'{where}, line {lines[0]}: the label "{labels[lines[0]]}" looks like the end of a file\'s name. '
            "Put quotes around a name that holds the delimiter."
        )


def _marked(by_name: Mapping[str, Sequence[str]]) -> Column | None:
    """The labels of a table that has a column for each class, with at most one 1 in each row."""
    if not by_name or not all(set(cells) <= {"0", "1", "0.0", "1.0"} for cells in by_name.values()):
        return None
    rows = zip(*by_name.values(), strict=True)
    marked = [[name for name, cell in zip(by_name, row, strict=True) if cell[0] == "1"] for row in rows]
    return ["".join(names) for names in marked] if max(map(len, marked)) == 1 else None


def _is_index(cells: Column, name: str) -> bool:
    return columns.is_index(name) and len(set(cells)) == len(cells) and all(map(str.isdecimal, cells))


def _with_parts_apart(labels: Column) -> list[Column]:
    """In lines of `file label part`, the last word is no piece of the label. In "steam train" it is."""
    halves = {label: label.rsplit(None, 1) for label in set(labels)}
    heads = [halves[label][0] if label else "" for label in labels]
    tails = [halves[label][1] if len(halves[label]) == 2 else "" for label in labels]
    several_parts = len({part_meant(tail) for tail in set(tails)} - {None}) > 1
    heads_repeat = len(set(heads)) < len(halves)
    return [heads, tails] if (several_parts or heads_repeat) and looks_like_parts(tails) else [labels]
