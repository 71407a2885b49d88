"""The contact sheet that `inspect` draws."""

from pathlib import Path

import numpy as np
from PIL.Image import Image
from PIL.PngImagePlugin import PngInfo

from tellapart.core.dataset import UNLABELLED, Dataset, Original, Rows, Skipped
from tellapart.core.errors import UsageError
from tellapart.core.files import atomic_write, check_writable
from tellapart.imaging.batches import each_image
from tellapart.imaging.contact_sheet import TILE, contact_sheet, thumbnail, tiles_per_class
from tellapart.imaging.decoding import decode
from tellapart.imaging.preparation import Levels
from tellapart.workflows.guards import Inputs

_MARK = "tellapart contact sheet"  # in the file, so that a later sheet may replace it
_KINDS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_MOST_CLASSES = 300
_LEAST_TILES = 128  # so that a sheet of one or two classes shows several lines of each


def check_sheet(path: Path, inputs: list[str | Path]) -> None:
    if path.suffix.lower() not in _KINDS:
        raise UsageError(f"The contact sheet is a picture, so {path} should end in .png or .jpg.")
    check_writable(path)
    Inputs(*inputs).protect(path, _MARK.encode())


def write_sheet(path: Path, dataset: Dataset, rows: Rows, levels: Levels | None) -> None:
    """Show images from all through each class, not only its first."""

    def tile(original: Original) -> Image:
        return thumbnail(decode(original, (TILE, TILE), levels))

    inputs = Inputs()
    inputs.add(dataset)
    inputs.protect(path, _MARK.encode())
    labels = dataset.labels[rows]
    present = sorted(np.unique(labels).tolist(), key=lambda label: label == UNLABELLED)
    shown = present[:_MOST_CLASSES]
    across = tiles_per_class(len(shown))
    tiles = across * max(1, _LEAST_TILES // (across * len(shown)))
    groups = []
    for label in shown:
        own = rows[labels == label]
        chosen = own[np.linspace(0, len(own) - 1, min(tiles, len(own))).round().astype(np.intp)]
        images = [image for _, image in each_image(dataset, chosen, tile) if not isinstance(image, Skipped)]
        rest = f", and {len(present) - len(shown):,} more classes" * (label == shown[-1] != present[-1])
        groups.append(
            ("no label" if label == UNLABELLED else dataset.classes[label], f"({len(own):,}){rest}", images)
        )
    text = PngInfo()
    text.add_text("Comment", _MARK)
    with atomic_write(path) as file:
        contact_sheet(groups).save(file, _KINDS[path.suffix.lower()], pnginfo=text, comment=_MARK, quality=90)
