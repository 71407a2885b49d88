"""Writing a pixel table. Its header gives the shape, as r1c1 to r28c28."""

from pathlib import Path

import numpy as np

from tellapart.core.dataset import Pixels
from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_COLUMNS
from tellapart.formats.storage.stores import open_packed
from tellapart.formats.tables.spreadsheet import as_cell
from tellapart.formats.writing.export import Export

# Each value's text, padded with zero bytes that are removed afterwards.
_TEXTS = np.array([b"%d," % value for value in range(256)], "S4").view(np.uint32)


def write(export: Export, path: Path) -> None:
    dataset, (height, width, channels) = export.dataset, export.shape
    if height * width * channels > MAX_COLUMNS - 3:
        raise DataError(
            f"Images of {width}x{height} would pass the limit of {MAX_COLUMNS:,} columns in {path.name}. "
            "Shrink them with --size, or write another format."
        )
    stored = export.label_cells(lambda name: name == name.strip() and name.isprintable())
    texts = export.text_columns()
    if stored:
        names = [*stored, ""]  # UNLABELLED picks the last
        texts = {"label": [names[label] for label in dataset.labels.tolist()], **texts}
    quoted = {text: _quoted(text) for cells in texts.values() for text in set(cells)}
    colours = ["_r", "_g", "_b"] if channels == 3 else [""]
    grid = (f"r{y + 1}c{x + 1}{colour}" for y in range(height) for x in range(width) for colour in colours)
    header = ",".join([*texts, *grid]) + "\n"
    with open_packed(path) as file:
        # Excel needs the byte order mark only for other scripts, and NumPy trips over it.
        file.write(header.encode("ascii" if "".join(quoted).isascii() else "utf-8-sig"))
        for rows, pixels in export.batches():
            for row, line in zip(rows.tolist(), _lines(pixels), strict=True):
                file.write(b",".join([*(quoted[cells[row]] for cells in texts.values()), line]) + b"\n")
    export.save_names(path, stored)


def _lines(pixels: Pixels) -> list[bytes]:
    return [row.tobytes().translate(None, b"\0")[:-1] for row in _TEXTS[pixels.reshape(len(pixels), -1)]]


def _quoted(label: str) -> bytes:
    cell = as_cell(label)
    return ('"' + cell.replace('"', '""') + '"' if set(cell) & set(',;|" ') else cell).encode()
