"""The contact sheet that `inspect` draws."""

from pathlib import Path

import numpy as np
from PIL.Image import Image
from PIL.PngImagePlugin import PngInfo

from tellapart.core.dataset import UNLABELLED, Dataset, Original, Rows, Skipped
from tellapart.core.files import atomic_write
from tellapart.core.wording import NO_LABEL
from tellapart.imaging.batches import each_image
from tellapart.imaging.contact_sheet import TILE, contact_sheet, thumbnail, tiles_per_class
from tellapart.imaging.decoding import decode
from tellapart.imaging.preparation import Levels

SHEET_MARK = "tellapart contact sheet"  # in the file, so that a later sheet may replace it
SHEET_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_JPEG_QUALITY = 90
_MOST_CLASSES = 300
_LEAST_TILES = 128  # so that a sheet of one or two classes shows several lines of each


def write_sheet(path: Path, dataset: Dataset, rows: Rows, levels: Levels | None) -> None:
    """Draw some of these rows for each class. They come from all through the class, not only its start."""

    def tile(original: Original) -> Image:
        return thumbnail(decode(original, (TILE, TILE), levels))

    present = np.flatnonzero(dataset.class_counts(rows)).tolist()
    shown = [(dataset.classes[label], dataset.rows_with(label, rows)) for label in present[:_MOST_CLASSES]]
    left_out = len(present) - len(shown)
    shown += _without_a_class(dataset, rows)
    across = tiles_per_class(len(shown))
    lines_per_class = max(1, _LEAST_TILES // (across * len(shown)))

    groups: list[tuple[str, str, list[Image]]] = []
    for name, class_rows in shown:
        chosen = _evenly_spaced(class_rows, across * lines_per_class)
        images = [image for _, image in each_image(dataset, chosen, tile) if not isinstance(image, Skipped)]
        remark = f"({len(class_rows):,})"
        if left_out and len(groups) == _MOST_CLASSES - 1:
            remark += f", and {left_out:,} more classes"
        groups.append((name, remark, images))

    png_text = PngInfo()
    png_text.add_text("Comment", SHEET_MARK)
    image_format = SHEET_FORMATS[path.suffix.lower()]
    with atomic_write(path) as file:
        sheet = contact_sheet(groups)
        sheet.save(file, image_format, pnginfo=png_text, comment=SHEET_MARK, quality=_JPEG_QUALITY)


def _without_a_class(dataset: Dataset, rows: Rows) -> list[tuple[str, Rows]]:
    """The rows that have none of several labels, and the unlabelled ones; each under a title."""
    unlabelled = dataset.labels[rows] == UNLABELLED
    groups = [("no label", rows[unlabelled])]
    if dataset.multi_hot is not None:
        empty = ~dataset.multi_hot[rows].any(axis=1) & ~unlabelled
        groups = [(NO_LABEL, rows[empty]), ("unlabelled", rows[unlabelled])]
    return [(name, own) for name, own in groups if len(own)]


def _evenly_spaced(rows: Rows, most: int) -> Rows:
    places = np.linspace(0, len(rows) - 1, min(most, len(rows)))
    return rows[places.round().astype(np.intp)]
