"""Excel and OpenDocument workbooks. Only the fullest sheet is read."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError

from tellapart.core.dataset import Dataset, Skipped
from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_SHEET_CELLS
from tellapart.formats.labels import as_text
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import StoredBytes
from tellapart.formats.storage.zip_archive import open_zip
from tellapart.formats.tables import pixel_columns
from tellapart.formats.tables.label_list import read_list
from tellapart.formats.tables.list_text import rows_table
from tellapart.formats.tables.pixel_parsing import parse_rows
from tellapart.formats.tables.pixel_table import read_pixels
from tellapart.formats.tables.table import Table
from tellapart.formats.tables.text_rows import Row, tidy_cells
from tellapart.formats.tables.workbook_gaps import check_strays

_SAMPLE_ROWS = 100


def read(node: Node, options: ReadOptions) -> Dataset:
    fullest, *others = _sheets(node)
    if _holds_pixels(fullest, options):
        dataset = _read_pixels(node, fullest, options)
    else:
        dataset = read_list(node, rows_table(list(_rows(fullest)), node.source), options)
    reason = f"only the sheet {fullest.name} is read"
    unread = [Skipped(f"{node.source}:{sheet.name}", reason) for sheet in others if sheet.height]
    return replace(dataset, skipped=(*dataset.skipped, *unread))


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    return _holds_pixels(_sheets(node)[0], options)


def list_table(node: Node, options: ReadOptions) -> Table:
    return rows_table(list(_rows(_sheets(node)[0])), node.source)


def _holds_pixels(sheet: CalamineSheet, options: ReadOptions) -> bool:
    return pixel_columns.holds_pixels([row.cells for row in islice(_rows(sheet), _SAMPLE_ROWS)], options)


def _read_pixels(node: Node, sheet: CalamineSheet, options: ReadOptions) -> Dataset:
    where, rows = node.source, _rows(sheet)
    top = list(islice(rows, _SAMPLE_ROWS))
    layout, start, above = pixel_columns.layout_of_rows(top, [], where, options)
    batches = (parse_rows([row], layout, where) for row in chain(top[start:], rows) if row.cells != above)
    return read_pixels(node, layout, batches, sheet.height, options)


def _sheets(node: Node) -> list[CalamineSheet]:
    store = StoredBytes.of(node)
    archive = open_zip(store, node.source) if store.read(0, 2) == b"PK" else None
    with reasons(node.source):
        try:
            if archive and "content.xml" in archive.namelist():
                workbook = _open_document(store)
            else:
                if archive:
                    check_strays(archive)
                workbook = CalamineWorkbook.from_filelike(store.open())
            names = workbook.sheet_names
            sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        except PasswordError as error:
            raise DataError("it has a password. Save a copy without one") from error
        except CalamineError as error:
            if "Cell limit exceeded" not in str(error):
                raise
            raise DataError(
                f"a sheet spans more than the limit of {MAX_SHEET_CELLS:,} cells. "
                "Delete any stray cell far from the table, or save the table as CSV"
            ) from error
    return sorted(sheets, key=lambda sheet: -sheet.height * sheet.width)


def _open_document(store: StoredBytes) -> CalamineWorkbook:
    """calamine says why an OpenDocument file cannot be read only if it has a path that ends in .ods."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "copy.ods")
        with path.open("wb") as file:
            file.writelines(store.chunks())
        return CalamineWorkbook.from_path(path)


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    """The rows that hold something."""
    for line, values in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        if values.count("") < len(values) and any(cells := tidy_cells(map(as_text, values))):
            yield Row(line, cells)
