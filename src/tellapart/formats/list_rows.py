"""The rows of a label list: `file label` on each line, or a table of names and labels."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from tellapart.core.dataset import Part
from tellapart.core.errors import DataError
from tellapart.formats import columns
from tellapart.formats.building import column_parts
from tellapart.formats.options import ReadOptions
from tellapart.formats.spreadsheet import from_cell
from tellapart.imaging.signatures import IMAGE_SUFFIXES

_SUFFIX = "(?i:" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")"
_NAME_FIRST = re.compile(rf"""(.+?{_SUFFIX})["']?(?:[\s,;:|，：]+(.*))?""")
_NAME_LAST = re.compile(rf"(\S+)\s+(.+{_SUFFIX})")
_SAMPLE = 200
_PLAIN_WORDS = 2  # in a header of a list without delimiters: "file label"


class Row(NamedTuple):
    line: int
    name: str
    label: str  # "" for none


class Rows(NamedTuple):
    rows: list[Row]
    parts: list[Part] | None
    note: str


def is_image_name(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def parse_list(text: str, where: str, options: ReadOptions) -> Rows:
    lines = {
        number: line
        for number, line in enumerate(re.split(r"\r*\n", text), 1)
        if line.strip(' \t,;|"\x1a\u3000\xa0')
    }
    lines = {number: line for number, line in lines.items() if not _is_comment(line)}
    table = _split_all(lines, where)
    header = _take_header(table)
    if not table:
        raise DataError(f"{where} lists no images. Each line should hold a file name and its label.")
    width = max(len(header), _usual_width(list(table.values())))
    for number, cells in table.items():
        if any(cells[width:]):
            raise DataError(
                f"{where}, line {number}: {len(cells)} cells, where the others have {width}. "
                "Put quotes around a name or a label that holds the delimiter."
            )
        cells += [""] * (width - len(cells))
    by_column = [[cells[column] for cells in table.values()] for column in range(width)]
    name = _name_column(by_column, header)
    others = [column for column in range(width) if column != name and any(by_column[column])]
    part = next((column for column in others if len(others) > 1 and column_parts(by_column[column])), None)
    if part is None and (named := columns.part_column(header)) in others and column_parts(by_column[named]):
        part = named
    labels, note = _labels(by_column, [column for column in others if column != part], header, where, options)
    rows = [Row(*row) for row in zip(table, by_column[name], columns.tidy_labels(labels), strict=True)]
    return Rows(rows, None if part is None else column_parts(by_column[part]), note)


def _is_comment(line: str) -> bool:
    return line.startswith(("#", "//", "sep=")) and not re.search(_SUFFIX, line)


def _split_all(lines: dict[int, str], where: str) -> dict[int, list[str]]:
    sample = list(lines.values())[:_SAMPLE]
    suffixed = 2 * sum(re.search(_SUFFIX, line) is not None for line in sample) >= min(len(sample), 3) - 1

    def fitting(delimiter: str) -> int:
        rows = (_cells(line, delimiter, where) for line in sample if delimiter in line)
        return sum(len(cells) > 1 and (not suffixed or any(map(is_image_name, cells))) for cells in rows)

    delimiter = max("\t,;|", key=fitting)
    delimited = 2 * fitting(delimiter) >= sum(
        not suffixed or re.search(_SUFFIX, line) is not None for line in sample
    )
    table = {}
    for number, line in lines.items():
        cells = _cells(line, delimiter, f"{where}, line {number}") if delimited else [line.strip()]
        if (
            delimiter == "\t"
            and len(cells) > 2
            and is_image_name(cells[0])
            and not any(cells[1:-1])
            and len(_cells(sample[0], "\t", where)) < 4
        ):
            cells = [cells[0], cells[-1]]  # tabs that only line the labels up
        lone = len(cells) == 1 or (
            suffixed and not any(map(is_image_name, cells)) and re.search(_SUFFIX + r"\s", line)
        )
        table[number] = _words(line.strip(), suffixed) if lone else cells
    return table


def _cells(line: str, delimiter: str, where: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise DataError(f"{where}: cannot be split into cells ({error}).") from error
    return [from_cell(cell.strip()) for cell in cells]


def _words(line: str, suffixed: bool) -> list[str]:
    """Split at the space after the file's suffix, since both the name and the label may hold spaces."""
    match = _NAME_FIRST.fullmatch(line)
    words = [match[1], match[2] or ""] if match else line.split(None, 1)
    return [word.strip('"') for word in words]


def _take_header(table: dict[int, list[str]]) -> list[str]:
    """Remove the header and any title above it."""
    numbers = list(table)[:_SAMPLE]
    first = next(
        (place for place, number in enumerate(numbers) if any(map(is_image_name, table[number]))), None
    )
    known = [place for place, number in enumerate(numbers[:first]) if _is_header(table[number])]
    if first is None:  # names without suffixes
        first = known[0] + 1 if known else 0
    above = [table.pop(number) for number in numbers[:first]]
    header = above[known[-1] if len(known) and known[-1] < first else -1] if above else []
    for number in [number for number, cells in table.items() if cells == header]:
        del table[number]
    return (
        header
        if header
        and (known or (all(header[1:]) and table and len(header) == _usual_width(list(table.values()))))
        else []
    )


def _is_header(cells: list[str]) -> bool:
    named = columns.file_column(cells) is not None, columns.label_column(cells) is not None
    return all(named) or (
        any(named) and not any(cell.isdecimal() for cell in cells) and columns.file_column(cells) is not None
    )


def _usual_width(rows: list[list[str]]) -> int:
    filled = Counter(
        max(place for place, cell in enumerate(cells) if cell or not place) + 1 for cells in rows
    )
    return max((width for width in filled if width > 1), key=filled.__getitem__, default=1)


def _name_column(by_column: list[list[str]], header: list[str]) -> int:
    counts = [sum(map(is_image_name, cells[:_SAMPLE])) for cells in by_column]
    named = columns.file_column(header)
    if named is not None and counts[named] == max(counts):
        return named
    if any(counts):
        return counts.index(max(counts))
    return max(range(len(by_column)), key=lambda column: len(set(by_column[column])))


def _labels(
    by_column: list[list[str]], free: list[int], header: list[str], where: str, options: ReadOptions
) -> tuple[list[str], str]:
    """The labels, and a note if their column had to be chosen from several."""
    none = [""] * len(by_column[0])
    if options.label_column is not None:
        column = columns.chosen_column(options, header, len(by_column), where)
        return none if column is None else by_column[column], ""
    names = header or [str(column + 1) for column in range(len(by_column))]
    marks = [
        column for column in free if {cell.removesuffix(".0") for cell in by_column[column]} <= {"0", "1"}
    ]
    rows = [
        [names[column] for column in marks if by_column[column][row][0] == "1"] for row in range(len(none))
    ]
    if header and len(marks) == len(free) > 1 and all(len(marked) <= 1 for marked in rows):
        return ["".join(marked) for marked in rows], "each class has a column of 0 and 1"
    known = columns.label_column(header)
    if known is not None:
        return by_column[known], f'the labels are in the column "{header[known]}"' * (len(free) > 1)
    if header or len(free) > 1:
        free = [
            column for column in free if not _is_index(by_column[column], header[column] if header else None)
        ]
    if len(free) > 1:
        raise columns.undecided(where, [names[column] for column in free])
    return by_column[free[0]] if free else none, ""


def _is_index(cells: list[str], name: str | None) -> bool:
    distinct = len(set(cells)) == len(cells) and all(map(str.isdecimal, cells))
    return distinct and (name is None or columns.is_index(name))
