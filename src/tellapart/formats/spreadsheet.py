"""CSV that a spreadsheet opens rightly, and the way back from it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tellapart.core.files import atomic_write

# A spreadsheet runs such a cell as a formula, unless it is a plain number or a lone sign.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*\s*[=+\-@＝＋－＠].|'*[\t\r]", re.DOTALL)


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run. An apostrophe in front marks it, as it does when typed."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def table_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 behind a byte order mark, without which Excel reads it in the local code page."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (header, *rows):
        writer.writerow([as_cell(cell) if isinstance(cell, str) else cell for cell in row])
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic_write(Path(path)) as file:
        file.write(table_bytes(header, rows))
