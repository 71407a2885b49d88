"""IDX, the format of MNIST: one file of images, and one of labels beside it."""

import math
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Part, Rows
from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.stored_array import Array
from tellapart.formats.registry import head_of
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import StoredBytes, open_packed
from tellapart.formats.writing.export import Export

_BYTES, _INTEGERS = 0x08, 0x0C
_TYPES = {_BYTES: "u1", 0x09: "i1", 0x0B: ">i2", _INTEGERS: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_STANDARD_NAMES = {Part.TRAIN: "train", Part.VALIDATION: "val", Part.TEST: "t10k"}
_QMNIST_COLUMNS = 8  # each label is followed by seven numbers about its writer


def arrays(node: Node, options: ReadOptions) -> list[Array]:
    head = head_of(node)
    _, _, code, dimensions = head[:4]
    if len(head) < 4 + 4 * dimensions:
        raise DataError(f"{node.source} is cut short inside its IDX header. Copy or download it again.")
    shape = struct.unpack_from(f">{dimensions}I", head, 4)
    if dimensions > 2 or (dimensions == 2 and "label" not in node.name.lower()):
        return [Array("", shape, True, lambda: _load(node, code, shape))]
    labels = _load(node, code, shape)
    is_qmnist = shape[1:] == (_QMNIST_COLUMNS,) and labels.max() > 1
    return [Array.holding("labels", labels[:, 0] if is_qmnist else labels)]


def _load(node: Node, code: int, shape: tuple[int, ...]) -> NDArray[Any]:
    store, dtype = StoredBytes.of(node), np.dtype(_TYPES[code])
    start = 4 + 4 * len(shape)
    expected = start + math.prod(shape) * dtype.itemsize
    if store.size != expected:
        fault = "is cut short" if store.size < expected else "is damaged"
        raise DataError(
            f"{node.source} {fault}: its header promises {' x '.join(map(str, shape))} values in "
            f"{expected:,} bytes, and it has {store.size:,}. Copy or download it again."
        )
    if 0 in shape:
        raise DataError(f"{node.source} is empty. Copy or download it again.")
    return store.array(start, dtype, shape)


def companions(path: Path) -> list[Path]:
    name = re.sub(r"(?i)(.*)images", r"\1labels", path.name, count=1)
    if name == path.name:
        name = re.sub(r"(?i)(\.idx\d?|([-.]idx\d)?[-.]ubyte)(\.gz)?$", r"-labels\g<0>", name)
    return [path.with_name(re.sub(r"(?i)idx[34]", "idx1", name))]


def write(export: Export, path: Path) -> None:
    """IDX has no place for parts, so data that has some becomes a folder with the file names of MNIST."""
    export.note_lost_groups()
    if len(export.parts) == 1:
        _write_pair(export, export.rows, path)
        return
    path.mkdir()
    suffix = ".gz" if path.name.endswith(".gz") else ""
    for part in export.parts:
        _write_pair(export, export.rows_of(part), path / f"{_STANDARD_NAMES[part]}-images-idx3-ubyte{suffix}")


def _write_pair(export: Export, rows: Rows, path: Path) -> None:
    rows, pieces = export.gathered(rows)
    with open_packed(path) as file:
        file.write(_header(_BYTES, len(rows), *export.array_shape))
        file.writelines(pieces)
    labels = export.dataset.labels[rows]
    if (labels == UNLABELLED).all():
        export.save_names(path, export.dataset.classes)
        return
    spare = max(export.numbers) + 1  # stands for no label
    numbers = np.array([*export.numbers, spare])[labels]
    code = _BYTES if numbers.max() < 256 else _INTEGERS
    with open_packed(companions(path)[0]) as file:
        file.write(_header(code, len(rows)) + numbers.astype(_TYPES[code]).tobytes())
    export.save_names(path, export.numbers, spare if UNLABELLED in labels else None)


def _header(code: int, *shape: int) -> bytes:
    return struct.pack(f">xxBB{len(shape)}I", code, len(shape), *shape)
