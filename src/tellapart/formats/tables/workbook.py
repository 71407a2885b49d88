"""Excel and OpenDocument workbooks. The fullest sheet is read as the CSV that it would be saved as."""

import csv
import io
import tempfile
from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError

from tellapart.core.dataset import Dataset, Skipped
from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_SHEET_CELLS
from tellapart.formats.building import as_text
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import Store
from tellapart.formats.storage.zip_archive import open_zip
from tellapart.formats.tables.text_file import is_pixel_table, read_store
from tellapart.formats.tables.workbook_gaps import check_strays


def read(node: Node, options: ReadOptions) -> Dataset:
    fullest, *others = _sheets(node)
    dataset = read_store(node, _as_csv(fullest), replace(options, encoding="utf-8"))
    unread = [
        Skipped(f"{node.source}:{sheet.name}", f"only the sheet {fullest.name} is read")
        for sheet in others
        if sheet.height
    ]
    return replace(dataset, skipped=(*dataset.skipped, *unread))


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    return is_pixel_table(plain_store(node, options)[0].read(0, 2**16))


def plain_store(node: Node, options: ReadOptions) -> tuple[Store, ReadOptions]:
    return _as_csv(_sheets(node)[0]), replace(options, encoding="utf-8")


def _sheets(node: Node) -> list[CalamineSheet]:
    store = Store.of(node)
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


def _open_document(store: Store) -> CalamineWorkbook:
    """calamine says why an OpenDocument file cannot be read only if it has a path that ends in .ods."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "copy.ods")
        with path.open("wb") as file:
            file.writelines(store.chunks())
        return CalamineWorkbook.from_path(path)


def _as_csv(sheet: CalamineSheet) -> Store:
    store = Store()
    for row in sheet.iter_rows() if sheet.height else ():
        line = io.StringIO()
        cells = row if row.count("") < len(row) else ()
        csv.writer(line).writerow(as_text(cell).replace("\n", " ") for cell in cells)
        store.add(line.getvalue().encode())
    return store
