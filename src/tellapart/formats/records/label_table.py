"""A table that has a row for each image of another file, in the same order."""

from dataclasses import replace

from tellapart.core.dataset import Dataset
from tellapart.formats.labels import tidy_labels
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.array_labels import check_pair
from tellapart.formats.storage.nodes import Node
from tellapart.formats.tables import columns
from tellapart.formats.tables.annotations import annotate, find_roles
from tellapart.formats.tables.list_text import list_text
from tellapart.formats.tables.table import Table
from tellapart.formats.tables.text_rows import Row, find_delimiter, split_rows, utf8_text


def with_label_table(dataset: Dataset, images: Node, file: Node, options: ReadOptions) -> Dataset:
    rows = _rows(file, options)
    if len(rows) == 1 and len(rows[0].cells) == len(dataset):  # all the labels on one line
        rows = [Row(rows[0].line, [cell]) for cell in rows[0].cells]
    header = rows.pop(0).cells if _starts_with_header(rows, len(dataset)) else []
    check_pair(images.source, len(dataset), file.source, len(rows))

    width = max([len(header), *(len(row.cells) for row in rows)])
    padded = (row.cells + [""] * (width - len(row.cells)) for row in rows)
    cells = [tidy_labels(list(column)) for column in zip(*padded, strict=True)]
    if not header and width > 1 and all(set(column) <= {"0", "1"} for column in cells):
        header = [str(number) for number in range(width)]  # one-hot
    header += [""] * (width - len(header))

    table = Table(header, cells.__getitem__, lambda row: f"{file.source}, line {rows[row].line}")
    dataset = replace(dataset, notes=(*dataset.notes, f"Labels were read from {file.name}, row by row."))
    return annotate(dataset, table, find_roles(table, range(width), file.source, options), file, options)


def _starts_with_header(rows: list[Row], count: int) -> bool:
    """A first row that is like the others is no header, so one label too many never shifts the rest."""
    if len(rows) != count + 1:
        return bool(rows) and bool(columns.label_columns(rows[0].cells))
    below = {cell for row in rows[1:] for cell in enumerate(row.cells)}
    return not below.issuperset(enumerate(rows[0].cells))


def _rows(file: Node, options: ReadOptions) -> list[Row]:
    text = list_text(utf8_text(file, options.encoding), file.source)
    delimiter = find_delimiter(text, file.source)
    rows = list(split_rows(text, delimiter, file.source))
    if delimiter == " " and len({len(row.cells) for row in rows}) > 1:  # the spaces are inside labels
        return list(split_rows(text, "\t", file.source))
    return rows
