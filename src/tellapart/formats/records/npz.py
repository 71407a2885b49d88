"""NumPy's npz and npy. `numpy.load` is not used, since it trusts a stated size and cannot map an npz."""

import math
import struct
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED
from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import PART_NAMES
from tellapart.formats.records.stored_array import Array
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import MAPPED_BYTES, StoredBytes
from tellapart.formats.storage.zip_archive import open_zip
from tellapart.formats.writing.export import Export

_ZIP_HEADER = struct.Struct("<26xHH")  # before a member: the lengths of its name and of its extra fields


def arrays(node: Node, options: ReadOptions) -> list[Array]:
    store = StoredBytes.of(node)
    if store.read(0, 2) != b"PK":
        return [_array(node, node.name.split(".")[0], store.open(), store.size, lambda: (store, 0))]
    archive, found = open_zip(store, node.source), []
    for member in archive.infolist():
        if member.filename.endswith(".npy"):
            with reasons(node.source):
                file = archive.open(member)
            locate = partial(_unpacked, store, archive, member)
            found.append(_array(node, member.filename.removesuffix(".npy"), file, member.file_size, locate))
    return found


def _array(
    node: Node, name: str, file: IO[bytes], size: int, locate: Callable[[], tuple[StoredBytes, int]]
) -> Array:
    """From the header of an npy `file` of `size` bytes. `locate` gives its store and its start there."""
    with reasons(node.source), file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        header_bytes = file.tell()
        if dtype.hasobject:
            raise DataError(
                f'the array "{name}" holds Python objects, and unpickling those could run any code. '
                "Save numbers or text, with images of one size"
            )
        is_possible = min(shape, default=0) >= 0 and dtype.itemsize > 0
        if not is_possible or header_bytes + math.prod(shape) * dtype.itemsize > size:
            raise EOFError(f'the array "{name}" promises more than it holds')

    def load() -> NDArray[Any]:
        with reasons(node.source):
            store, start = locate()
            values = store.array(start + header_bytes, dtype, shape[::-1] if is_fortran else shape)
        return values.T if is_fortran else values

    return Array(name, shape, dtype.kind in "buif", load)


def _unpacked(
    store: StoredBytes, archive: zipfile.ZipFile, member: zipfile.ZipInfo
) -> tuple[StoredBytes, int]:
    """Where a member's bytes are. A large one that is not compressed is left in place."""
    with archive.open(member) as file:
        pieces = iter(partial(file.read, 2**20), b"")
        if member.compress_type != zipfile.ZIP_STORED or member.file_size <= MAPPED_BYTES:
            return StoredBytes.holding(pieces), 0
        for _ in pieces:  # zipfile verifies the checksum at the end
            pass
    lengths = _ZIP_HEADER.unpack(store.read(member.header_offset, _ZIP_HEADER.size))
    return store, member.header_offset + _ZIP_HEADER.size + sum(lengths)


def write(export: Export, path: Path) -> None:
    dataset = export.dataset
    needs_names = export.names(export.numbers) is not None or UNLABELLED in dataset.labels[export.rows]
    needs_names |= dataset.multi_hot is not None
    class_numbers = range(len(dataset.classes)) if needs_names else export.numbers
    numbers = np.array([*class_numbers, UNLABELLED], np.int64)
    with zipfile.ZipFile(path, "w") as archive:

        def save(name: str, values: Any) -> None:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, values)

        for part in export.parts:
            prefix = f"{PART_NAMES[part]}_" if len(export.parts) > 1 else ""
            rows, pieces = export.gathered(export.rows_of(part))
            header = {"descr": "|u1", "fortran_order": False, "shape": (len(rows), *export.array_shape)}
            with archive.open(f"{prefix}images.npy", "w", force_zip64=True) as file:
                npy.write_array_header_1_0(file, header)
                file.writelines(pieces)
            if dataset.multi_hot is not None:
                unlabelled = dataset.labels[rows, None] == UNLABELLED
                save(f"{prefix}labels", np.where(unlabelled, np.int8(UNLABELLED), dataset.multi_hot[rows]))
            elif dataset.classes:
                save(f"{prefix}labels", numbers[dataset.labels[rows]])
            if export.group_names:
                save(f"{prefix}groups", np.array([export.group_names[row] for row in rows], str))
        if needs_names and dataset.classes:
            save("classes", np.array(dataset.classes))
