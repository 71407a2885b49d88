"""IDX, the format of MNIST: one file of images, and one of labels beside it."""

import math
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Rows
from tellapart.core.errors import DataError
from tellapart.formats.building import array_labels, build
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.emnist import set_upright
from tellapart.formats.records.formats import IDX
from tellapart.formats.records.label_files import check_pair, labels_beside
from tellapart.formats.records.shapes import array_images
from tellapart.formats.registry import head_of
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import Store, open_packed
from tellapart.formats.writing.export import Export

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_STANDARD_NAMES = {Part.TRAIN: "train", Part.VALIDATION: "val", Part.TEST: "t10k"}


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    dimensions = head_of(node)[3]
    return dimensions > 2 or (dimensions == 2 and "label" not in node.name.lower())


def read(node: Node, options: ReadOptions) -> Dataset:
    array = _load(node)
    if not holds_pixels(node, options):
        raise DataError(f"{node.source} holds IDX labels, not images. Give the images file, or the folder.")
    pixels = array_images(array, options.dimensions(), node.source)
    file = labels_file(node, options)
    labels = array_labels(_first_column(_load(file)), file.source) if file else None
    if file and labels is not None:
        check_pair(node.source, len(pixels), file.source, len(labels))
    notes = [] if file else [f"No IDX labels file with a matching name lies beside {node.source}."]
    return set_upright(build(node, "IDX", pixels, labels, notes=notes), node, options)


def labels_file(node: Node, options: ReadOptions) -> Node | None:
    return labels_beside(
        node, IDX, companions(Path(node.name))[0].name, lambda other: holds_pixels(other, options)
    )


def _first_column(labels: NDArray[Any]) -> NDArray[Any]:
    """QMNIST follows each label with seven numbers about its writer."""
    return labels[:, 0] if labels.shape[1:] == (8,) and labels.size and labels.max() > 1 else labels


def _load(node: Node) -> NDArray[Any]:
    store = Store.of(node)
    _, _, code, dimensions = store.read(0, 4)
    start = 4 + 4 * dimensions
    if store.size < start:
        raise DataError(f"{node.source} is cut short inside its IDX header. Copy or download it again.")
    shape = struct.unpack(f">{dimensions}I", store.read(4, 4 * dimensions))
    dtype = np.dtype(_TYPES[code])
    expected = start + math.prod(shape) * dtype.itemsize
    if store.size != expected or 0 in shape:
        fault = (
            "is cut short" if store.size < expected else "is damaged" if store.size > start else "is empty"
        )
        raise DataError(
            f"{node.source} {fault}: its header promises {' x '.join(map(str, shape))} values in "
            f"{expected:,} bytes, and it has {store.size:,}. Copy or download it again."
        )
    return store.array(start, dtype, shape)


def companions(path: Path) -> list[Path]:
    name = re.sub(r"(?i)(.*)images", r"\1labels", path.name, count=1)
    if name == path.name:
        name = re.sub(r"(?i)(\.idx\d?|([-.]idx\d)?[-.]ubyte)(\.gz)?$", r"-labels\g<0>", name)
    return [path.with_name(re.sub(r"(?i)idx[34]", "idx1", name))]


def write(export: Export, path: Path) -> None:
    export.note_lost_groups()
    """IDX has no place for parts, so data that has some becomes a folder with the file names of MNIST."""
    if len(export.parts) == 1:
        _write_pair(export, export.rows, path)
        return
    path.mkdir()
    for part in export.parts:
        name = f"{_STANDARD_NAMES[part]}-images-idx3-ubyte" + ".gz" * path.name.endswith(".gz")
        _write_pair(export, export.rows_of(part), path / name)


def _write_pair(export: Export, rows: Rows, path: Path) -> None:
    rows, pieces = export.gathered(rows)
    with open_packed(path) as file:
        file.write(_header(0x08, len(rows), *(export.shape if export.shape[2] > 1 else export.shape[:2])))
        file.writelines(pieces)
    labels = export.dataset.labels[rows]
    if (labels == UNLABELLED).all():
        export.save_names(path, export.dataset.classes)
        return
    spare = max(export.numbers) + 1  # stands for no label
    numbers = np.array([*export.numbers, spare])[labels]
    code = 0x08 if numbers.max() < 256 else 0x0C
    with open_packed(companions(path)[0]) as file:
        file.write(_header(code, len(rows)) + numbers.astype(_TYPES[code]).tobytes())
    export.save_names(path, export.numbers, spare if UNLABELLED in labels else None)


def _header(code: int, *shape: int) -> bytes:
    return struct.pack(f">xxBB{len(shape)}I", code, len(shape), *shape)
