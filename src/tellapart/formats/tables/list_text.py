"""The rows of a label list as a table: its header, and the columns of a list that has only spaces."""

import re
from collections import Counter
from collections.abc import Sequence

from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_LIST_BYTES, MAX_LIST_CELLS, MAX_LIST_LINES
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import looks_like_parts, part_meant
from tellapart.formats.storage.stores import StoredBytes
from tellapart.formats.tables import columns, text_rows
from tellapart.formats.tables.table import Table
from tellapart.formats.tables.text_rows import IMAGE_SUFFIX, SAMPLE_ROWS, Row, is_image_name, is_number

_NAME_THEN_REST = re.compile(rf"""(.+{IMAGE_SUFFIX})["']?(?:[\s,;:|，：]+(.*))?""")
_COMMENT_MARKS = ("#", "//", "sep=")


def list_text(store: StoredBytes, where: str) -> str:
    """The whole of a file that is to be held in memory as a list."""
    _check_limit(store.size >> 20, MAX_LIST_BYTES >> 20, "MB", where)
    return text_rows.decode(store.read(0, store.size), where)


def text_table(store: StoredBytes, where: str, options: ReadOptions) -> Table:
    text = list_text(store, where)
    _check_limit(text.count("\n"), MAX_LIST_LINES, "lines", where)
    delimiter = text_rows.find_delimiter(text[: 2**18], where)
    check_cells(text.count("\n") + text.count(delimiter), where)
    if delimiter == " ":
        lines = enumerate(map(str.strip, text.split("\n")), 1)
        header, rows = _header_and_rows([Row(number, _halves(line)) for number, line in lines if line], where)
        return _table(*_by_words(header, rows, options), where)
    rows = list(text_rows.split_rows(text, delimiter, where))
    for _, cells in rows:
        if len(cells) == 1 and _NAME_THEN_REST.fullmatch(cells[0]):  # a line with a space for the delimiter
            cells[:] = _halves(cells[0])
    header, rows = _header_and_rows(rows, where)
    if delimiter == "\t" and not header:  # several tabs may only line the labels up
        rows = [Row(line, [cell for cell in cells if cell]) for line, cells in rows]
    return _table(header, rows, where)


def rows_table(rows: list[Row], where: str) -> Table:
    return _table(*_header_and_rows(rows, where), where)


def check_cells(count: int, where: str) -> None:
    _check_limit(count, MAX_LIST_CELLS, "cells", where)


def _check_limit(count: int, limit: int, unit: str, where: str) -> None:
    if count > limit:
        raise DataError(
            f"{where} is no table of pixels, and over the limit of {limit:,} {unit} for a label list. "
            "Keep only the rows and columns that you need, or sort the images into class folders."
        )


def _table(header: list[str], rows: list[Row], where: str) -> Table:
    width = _usual_width(rows)
    if len(header) == width - 1 > 1 and rows[0].cells[0] == "1":  # R gives its row numbers no name
        header = ["", *header]
    width = max(len(header), width)
    check_cells(width * len(rows), where)
    for line, cells in rows:
        if len(cells) != width:
            if any(cells[width:]):
                raise DataError(
                    f"{where}, line {line}: {len(cells)} cells, where the others have {width}. "
                    "Put quotes around a name or a label that holds the delimiter."
                )
            cells[:] = (cells + [""] * width)[:width]
    by_column = [[cells[column] for _, cells in rows] for column in range(width)]
    lines = [line for line, _ in rows]
    header = (header + [""] * width)[:width]
    return Table(where, header, by_column.__getitem__, lambda row: f"{where}, line {lines[row]}")


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(cells) if cells[-1] else _filled_width(cells) for _, cells in rows)
    return max((width for width in widths if width > 1), key=widths.__getitem__, default=1)


def _filled_width(cells: list[str]) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


def _header_and_rows(rows: list[Row], where: str) -> tuple[list[str], list[Row]]:
    """The header, which may be empty, and the rows below it. Titles and comments are passed over."""
    start = _first_data_row(rows[:SAMPLE_ROWS])
    above = rows[start - 1].cells if start else []
    rows = [row for row in rows[start:] if row.cells != above and not _is_comment(row.cells)]
    if not rows:
        raise DataError(f"{where} lists no images. Each line should hold a file name and its label.")
    width = _usual_width(rows[:SAMPLE_ROWS])
    full = len(above) >= width > 1 and all(above[1:width]) and not _is_comment(above)  # unlike a title
    if not (full or _is_known_header(above)):
        return [], rows
    return [above[0].lstrip("# "), *above[1:]], rows


def _first_data_row(rows: list[Row]) -> int:
    for place, (_, cells) in enumerate(rows):
        if any(map(is_image_name, cells)):
            return place
        if _is_known_header(cells) and not any(_recurs(cells, rows[:place])):
            return place + 1
    # The files are named by their ids. A header has no digits, and none of its names comes again as a value.
    first = rows[0].cells if rows else []
    is_header = not re.search(r"\d", "".join(first)) and not any(_recurs(first, rows[1:]))
    return int(is_header and len(first) > 1 and len(rows) > 2)


def _recurs(cells: list[str], others: list[Row]) -> list[bool]:
    return [mine == theirs != "" for row in others for mine, theirs in zip(cells, row.cells, strict=False)]


def _is_known_header(cells: list[str]) -> bool:
    names_labels = bool(columns.label_columns(cells))
    if columns.file_columns(cells):
        return names_labels or not any(map(str.isdecimal, cells))
    return names_labels and len(cells) > 1 and not re.search(r"\d", "".join(cells))


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(_COMMENT_MARKS) and not any(map(is_image_name, cells))


def _halves(line: str) -> list[str]:
    """The file's name and the rest. Both may hold spaces, so the line is cut after the file's suffix."""
    match = _NAME_THEN_REST.fullmatch(line)
    halves = [match[1], match[2] or ""] if match else re.sub(r"^# +", "#", line).split(None, 1)
    return text_rows.tidy_cells([half.strip('"') for half in halves])


def _by_words(header: list[str], rows: list[Row], options: ReadOptions) -> tuple[list[str], list[Row]]:
    """Cut what follows the file's name at its spaces, unless all of it is the label."""
    rests = Counter(cells[1] for _, cells in rows if len(cells) > 1)
    words = {rest: rest.split() for rest in rests}
    lengths = Counter(len(words[rest]) for rest in rests.elements())
    usual = max(lengths, key=lengths.__getitem__, default=0)

    are_marks = all(word in ("0", "1") for each in words.values() for word in each)
    if options.multi_label and not are_marks and len(" ".join(header).split()) <= 2:
        return header, rows

    # A column's number counts the words, unless they differ from row to row, as labels with spaces do.
    numbers_a_column = str(options.label_column).isdecimal() and len(lengths) == 1
    asks_for_columns = numbers_a_column or options.asks_for_groups_or_parts
    names = " ".join(header[1:]).split()
    files_are_unnamed = len(names) + 1 == usual and not columns.file_columns(header[:1])
    if header and files_are_unnamed:
        header, names = [""], [header[0], *names]
    if len(names) > 1 and (len(names) == usual or any(map(columns.gives_parts_or_groups, names))):
        header, width, label = [header[0], *names], len(names), columns.label_column(names) or 0
    elif usual > 1 and (asks_for_columns or _are_columns(rests, words)):
        header, width, label = [], usual, 0
    else:
        return header, rows

    for cells in words.values():  # words that are left over belong to the label
        end = label + 1 + len(cells) - width
        if end > label:
            cells[label:end] = [" ".join(cells[label:end])]
    return header, [Row(line, [cells[0], *words.get("".join(cells[1:]), ())]) for line, cells in rows]


def _are_columns(rests: Counter[str], words: dict[str, list[str]]) -> bool:
    """`1 2`, `cat 0 4` and `cat train` are columns. `Boeing 737` and `steam train` are labels."""
    ends = [each[-2:] for each in words.values() if each]
    if all(is_number(word) for end in ends for word in end):
        return True
    several_parts = len({part_meant(end[-1]) for end in ends} - {None}) > 1
    labels_recur = len({tuple(each[:-1]) for each in words.values()}) < len(words)
    last_words = [words[rest][-1] for rest in rests.elements() if rest]
    return (several_parts or labels_recur) and looks_like_parts(last_words)
