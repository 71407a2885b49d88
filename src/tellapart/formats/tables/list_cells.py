"""The text of a label list as a header and rows of cells."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_LIST_CELLS
from tellapart.formats.tables import columns
from tellapart.formats.tables.spreadsheet import from_cell
from tellapart.imaging.signatures import IMAGE_SUFFIXES

_SUFFIX = "(?i:" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")"
_NAMES_IMAGE = re.compile(rf"{_SUFFIX}(?!\w)")
_NAME_THEN_LABEL = re.compile(rf"""(.+{_SUFFIX})["']?(?:[\s,;:|，：]+(.*))?""")
_FILLED = re.compile(r'[^\s,;|"\x1a]')
_SAMPLE = 200

Table = dict[int, list[str]]  # the cells of each line, by its number


class Cells(NamedTuple):
    header: list[str]  # empty if there is none
    rows: Table  # all of one length
    titled: bool  # lines above the rows were passed over that are not plainly a header


def is_image_name(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def split_list(text: str, where: str, grouped: bool) -> Cells:
    """`grouped` says that the list has a column of groups."""
    numbered = enumerate(re.split(r"\r*\n", text), 1)
    lines = {number: line for number, line in numbered if _FILLED.search(line) and not _is_comment(line)}
    delimiter = _delimiter(list(lines.values())[:_SAMPLE], where)
    if delimiter:
        _check_cells(len(lines) + sum(line.count(delimiter) for line in lines.values()), where)
    lines = _unbroken(lines, delimiter) if delimiter else lines
    table = {number: _split(line, delimiter, f"{where}, line {number}") for number, line in lines.items()}
    above = [table.pop(number) for number in _top_lines(table)]
    if not table:
        raise DataError(f"{where} lists no images. Each line should hold a file name and its label.")
    header = _header(above, _usual_width(table))
    if delimiter is None and (grouped or _names_more_columns(header)):
        _check_cells(len(table) + text.count(" "), where)
        header, table = _by_words(header, table)
    if not header and delimiter == "\t":  # several tabs may only line the labels up
        table = {number: [cell for cell in cells if cell] for number, cells in table.items()}
    width = max(len(header), _usual_width(table))
    _check_cells(width * len(table), where)
    rows = {}
    for number, cells in table.items():
        if any(cells[width:]):
            raise DataError(
                f"{where}, line {number}: {len(cells)} cells, where the others have {width}. "
                "Put quotes around a name or a label that holds the delimiter."
            )
        if cells != header:  # files that were joined end to end
            rows[number] = cells if len(cells) == width else (cells + [""] * width)[:width]
    return Cells(header and (header + [""] * width)[:width], rows, len(above) > _is_header(header))


def _check_cells(count: int, where: str) -> None:
    if count > MAX_LIST_CELLS:
        raise DataError(
            f"{where} has {count:,} cells, and the limit for a label list is {MAX_LIST_CELLS:,}. "
            "Keep only the columns that you need."
        )


def _names_more_columns(header: list[str]) -> bool:
    words = " ".join(header[1:]).split()
    return any(map(columns.gives_parts_or_groups, words))


def _by_words(header: list[str], table: Table) -> tuple[list[str], Table]:
    """Split what follows the file's name at its spaces. Words that are left over belong to the label."""
    header = header[:1] + " ".join(header[1:]).split()
    words = {number: [cells[0], *" ".join(cells[1:]).split()] for number, cells in table.items()}
    width = len(header) or _usual_width(words)
    label = columns.label_column(header) or 1
    for cells in words.values():
        end = label + 1 + len(cells) - width
        if end > label:
            cells[label:end] = [" ".join(cells[label:end])]
    return header, words


def _is_comment(line: str) -> bool:
    return line.startswith(("#", "//", "sep=")) and not _NAMES_IMAGE.search(line)


def _delimiter(sample: list[str], where: str) -> str | None:
    """The one that sets the file's name apart in most lines. None means spaces."""
    with_suffix = [line for line in sample if _NAMES_IMAGE.search(line)]

    def fitting(delimiter: str) -> int:
        rows = (_cells(line, delimiter, where) for line in with_suffix or sample)
        return sum(len(cells) > 1 and (not with_suffix or any(map(is_image_name, cells))) for cells in rows)

    best = max("\t,;|", key=fitting)
    return best if 2 * fitting(best) >= len(with_suffix or sample) else None


def _unbroken(lines: dict[int, str], delimiter: str) -> dict[int, str]:
    """Join the lines of a quoted cell that holds line breaks."""
    opens = re.compile(rf'(^|{re.escape(delimiter)})"([^"]|"")*+$')
    joined: dict[int, list[str]] = {}
    pieces: list[str] | None = None
    for number, line in lines.items():
        if pieces is None:
            joined[number] = [line]
            pieces = joined[number] if line.count('"') % 2 and opens.search(line) else None
        else:
            pieces.append(line)
            pieces = None if line.count('"') % 2 else pieces
    return lines if pieces else {number: "\n".join(each) for number, each in joined.items()}


def _cells(line: str, delimiter: str, where: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise DataError(f"{where}: cannot be split into cells ({error}).") from error
    return [from_cell(cell.strip()) for cell in cells]


def _split(line: str, delimiter: str | None, where: str) -> list[str]:
    """Without a delimiter, split after the file's suffix, since names and labels may both hold spaces."""
    cells = _cells(line.rstrip(), delimiter, where) if delimiter else []
    if len(cells) > 1:
        return cells
    match = _NAME_THEN_LABEL.fullmatch(line.strip())
    words = [match[1], match[2] or ""] if match else cells or line.strip().split(None, 1)
    return [from_cell(word.strip('"')) for word in words]


def _top_lines(table: Table) -> list[int]:
    """The header, and any title above it."""
    numbers = list(table)[:_SAMPLE]
    for place, number in enumerate(numbers):
        if any(map(is_image_name, table[number])):
            return numbers[:place]
        if _is_header(table[number]):
            return numbers[: place + 1]
    return []


def _header(above: list[list[str]], width: int) -> list[str]:
    last = above[-1] if above else []
    full = len(last) >= width > 1 and all(last[1:width])  # a title leaves its other cells empty
    return last if full or _is_header(last) else []


def _is_header(cells: list[str]) -> bool:
    named = columns.file_column(cells) is not None
    return named and (columns.label_column(cells) is not None or not any(map(str.isdecimal, cells)))


def _usual_width(table: Table) -> int:
    filled = Counter(
        max((place for place, cell in enumerate(cells, 1) if cell), default=1) for cells in table.values()
    )
    return max((width for width in filled if width > 1), key=filled.__getitem__, default=1)
