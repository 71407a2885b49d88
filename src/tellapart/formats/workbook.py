"""Excel and OpenDocument workbooks. The fullest sheet is read as the CSV that it would be saved as."""

import csv
import io
from dataclasses import replace

from python_calamine import CalamineSheet, CalamineWorkbook

from tellapart.core.dataset import Dataset, Skipped
from tellapart.formats.building import as_text
from tellapart.formats.nodes import Node, reasons
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage import Store
from tellapart.formats.stray_cells import check_strays
from tellapart.formats.text_file import is_pixel_table, read_store
from tellapart.formats.zip_archive import open_zip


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
    if store.read(0, 2) == b"PK":
        archive = open_zip(store, node.source)
        with reasons(node.source):
            check_strays(archive)
    with reasons(node.source):
        workbook = CalamineWorkbook.from_filelike(store.open())
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names]
        return sorted(sheets, key=lambda sheet: -sheet.height * sheet.width)


def _as_csv(sheet: CalamineSheet) -> Store:
    store = Store()
    for row in sheet.iter_rows() if sheet.height else ():
        line = io.StringIO()
        cells = row if row.count("") < len(row) else ()
        csv.writer(line).writerow(as_text(cell).replace("\n", " ") for cell in cells)
        store.add(line.getvalue().encode())
    return store
