"""CSV that a spreadsheet opens rightly, and the way back from it."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tellapart.core.files import atomic_write, readable

Cells = Iterable[Sequence[object]]  # row by row

# A spreadsheet runs such a cell as a formula, unless it is a plain number or a lone sign.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*\s*[=+\-@＝＋－＠].|'*[\t\r]", re.DOTALL)


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run. An apostrophe in front marks it, as it does when typed."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


@contextmanager
def open_table(path: str | Path, header: Sequence[str]) -> Iterator[Callable[[Cells], object]]:
    """Yield a function that adds rows. The file appears, whole, when the block ends."""
    with atomic_write(Path(path)) as file:
        file.write(codecs.BOM_UTF8 + _lines([header]))  # without the mark, Excel assumes the local code page
        yield lambda rows: file.write(_lines(rows))


def write_table(path: str | Path, header: Sequence[str], rows: Cells) -> None:
    with open_table(path, header) as add:
        add(rows)


def _lines(rows: Cells) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [as_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return readable(text.getvalue()).encode(errors="backslashreplace")
