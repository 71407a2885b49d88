"""Which cells of a label list are the file's name, its label and its part."""

from typing import NamedTuple

from tellapart.core.dataset import Part
from tellapart.core.errors import DataError
from tellapart.formats import columns
from tellapart.formats.building import column_parts
from tellapart.formats.list_cells import is_image_name, split_list
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import part_named

Column = list[str]


class Row(NamedTuple):
    line: int
    name: str
    label: str  # "" for none


class Rows(NamedTuple):
    rows: list[Row]
    parts: list[Part] | None
    remarks: list[str]  # what was inferred


def parse_list(text: str, where: str, options: ReadOptions) -> Rows:
    header, table, titled = split_list(text, where)
    by_column = [list(cells) for cells in zip(*table.values(), strict=True)]
    name = _name_column(by_column, header)
    free = [column for column, cells in enumerate(by_column) if column != name and any(cells)]
    part = _part_column(by_column, free, header)
    labels, remark = _labels(by_column, [column for column in free if column != part], header, where, options)
    _check_not_files(dict(zip(table, labels, strict=True)), where)
    labels = [label.replace("\n", " ") for label in labels]
    parts = None if part is None else column_parts(by_column[part])
    if parts is None and not header:
        labels, parts = _without_parts(labels)
    rows = [Row(*row) for row in zip(table, by_column[name], columns.tidy_labels(labels), strict=True)]
    return Rows(rows, parts, [f"the list starts on line {rows[0].line}"] * titled + [remark] * bool(remark))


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


def _part_column(by_column: list[Column], free: list[int], header: list[str]) -> int | None:
    """A lone column of "train" and "test" holds labels, unless its name says otherwise."""
    named = columns.part_column(header)
    if named is not None and any(part_named(cell) is not None for cell in set(by_column[named])):
        return named
    return next((column for column in free if len(free) > 1 and _are_parts(by_column[column])), None)


def _are_parts(cells: Column) -> bool:
    return all(part_named(cell) is not None for cell in set(cells))


def _labels(
    by_column: list[Column], free: list[int], header: list[str], where: str, options: ReadOptions
) -> tuple[Column, str]:
    """The labels, and a remark if their column had to be chosen from several."""
    none = [""] * len(by_column[0])
    if options.label_column is not None:
        column = columns.chosen_column(options, header, len(by_column), where)
        return none if column is None else by_column[column], ""
    known = columns.label_column(header)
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


def _marked(by_name: dict[str, Column]) -> Column | None:
    """The labels of a table that has a column for each class, with at most one 1 in each row."""
    if not all(set(cells) <= {"0", "1", "0.0", "1.0"} for cells in by_name.values()):
        return None
    rows = zip(*by_name.values(), strict=True)
    marked = [[name for name, cell in zip(by_name, row, strict=True) if cell[0] == "1"] for row in rows]
    return ["".join(names) for names in marked] if max(map(len, marked)) == 1 else None


def _is_index(cells: Column, name: str) -> bool:
    return columns.is_index(name) and len(set(cells)) == len(cells) and all(map(str.isdecimal, cells))


def _without_parts(labels: Column) -> tuple[Column, list[Part] | None]:
    """In lines of `file label part`, the last word is no piece of the label."""
    halves = [label.rsplit(None, 1) for label in labels]
    last = [pair[1] if len(pair) == 2 else "" for pair in halves]
    parts = column_parts(last) if _are_parts(last) else []
    return ([pair[0] for pair in halves], parts) if len(set(parts)) > 1 else (labels, None)
