"""Refusing a sheet that is nearly all gap. calamine holds every cell up to the last filled row and column."""

import re
import zipfile
from functools import partial
from typing import IO

from tellapart.core.errors import DataError

FREE_CELLS = 2**23  # 256 MB in calamine
_SPARSEST = 20  # past FREE_CELLS, one cell in this many must be filled

_STATED_END = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')


def check_strays(workbook: zipfile.ZipFile) -> None:
    for member in workbook.infolist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
            with workbook.open(member) as sheet:
                # The stated end counts cells that are only formatted, so it can only clear a sheet.
                end = _STATED_END.search(sheet.read(2**12))
                if not end or _number(end[1]) * int(end[2]) > max(FREE_CELLS, member.file_size // 10):
                    sheet.seek(0)
                    _check_filled(sheet)


def _check_filled(sheet: IO[bytes]) -> None:
    columns, height, filled, rest = {b"A"}, 0, 0, b""
    for piece in iter(partial(sheet.read, 2**20), b""):
        text, _, rest = (rest + piece).rpartition(b"row>")
        if cells := _FILLED.findall(text):
            columns.update(column for column, _ in cells)
            height, filled = max(height, int(cells[-1][1])), filled + len(cells)
    last = max(columns, key=_number)
    if _number(last) * height > max(FREE_CELLS, _SPARSEST * filled):
        raise DataError(
            f"a sheet has only {filled:,} filled cells, yet they reach column {last.decode()} and row "
            f"{height:,}. Delete the stray cell, which may hold only a space"
        )


def _number(column: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(column)))
