"""NumPy's npz and npy. The arrays are read here and not by `numpy.load`, which trusts a stated size."""

import math
import re
import struct
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Dataset, Part
from tellapart.core.errors import DataError
from tellapart.formats.building import array_labels, as_text, build, in_part, join, with_columns
from tellapart.formats.class_names import numbered, rename
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import PART_NAMES, family, is_plain_part, part_within
from tellapart.formats.records.formats import NPZ
from tellapart.formats.records.label_files import check_pair, labels_beside
from tellapart.formats.records.shapes import array_images, square_shape
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import MAPPED_BYTES, Store
from tellapart.formats.storage.zip_archive import open_zip
from tellapart.formats.tables import columns
from tellapart.formats.tables.split_columns import Table
from tellapart.formats.writing.export import Export

_IMAGE_KEYS = ("images", "image", "imgs", "x", "data", "pixels")
_CLASS_KEYS = ("classes", "class_names", "label_names", "target_names", "classnames", "categories")


@dataclass(frozen=True)
class _Array:
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    load: Callable[[], NDArray[Any]]

    @property
    def is_names(self) -> bool:
        named = self.key.lower() in _CLASS_KEYS and len(self.shape) == 1 and self.dtype.kind in "US"
        return named and len(set(self.load())) == self.shape[0]  # with repeats, they are the labels

    @property
    def is_images(self) -> bool:
        named_labels = self.key.lower().startswith("y") or re.search("label|target", self.key.lower())
        wide = len(self.shape) == 2 and (self.shape[1] >= 64 or family(self.key) in _IMAGE_KEYS)
        return self.dtype.kind in "buif" and (len(self.shape) > 2 or wide) and not named_labels


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    """In a folder, flat rows that are no square are more likely embeddings than images."""
    shapes = [array.shape for array in _arrays(node) if array.is_images]
    return any(len(shape) > 2 or options.shape or square_shape(shape[1]) for shape in shapes)


def labels_file(node: Node, options: ReadOptions) -> Node | None:
    if len(_arrays(node)) > 1:
        return None
    usual = re.sub(r"(?<![a-z])x(?![a-z])", "y", node.name.lower())
    return labels_beside(node, NPZ, usual, lambda other: any(array.is_images for array in _arrays(other)))


def read(node: Node, options: ReadOptions) -> Dataset:
    arrays = _arrays(node)
    names = next((array for array in arrays if array.is_names), None)
    if not any(array.is_images for array in arrays):
        held = ", ".join(f"{array.key} {array.shape}" for array in arrays)
        raise DataError(f"{node.source} holds no array of images. It has: {held}.")
    by_part: dict[Part, list[_Array]] = {}
    for array in arrays:
        by_part.setdefault(_part_of(array), []).append(array)
    held_images = {
        part: group for part, group in sorted(by_part.items()) if any(array.is_images for array in group)
    }
    for part in by_part.keys() - held_images.keys():
        _refuse_row_numbers(by_part[part], node.source)
    dataset = join(
        node, [in_part(_read_part(node, group, names, options), part) for part, group in held_images.items()]
    )
    if names is None or options.classes is not None or not dataset.classes:
        return dataset
    by_number = numbered(list(map(as_text, names.load())), dataset.classes) | {str(UNLABELLED): ""}
    return rename(dataset, by_number) if set(dataset.classes) <= by_number.keys() else dataset


def _part_of(array: _Array) -> Part:
    """`x_test` belongs to the test part, but `is_test` says something about the images that have no part."""
    is_flag = array.dtype.kind == "b" and is_plain_part(array.key)
    if len(array.shape) == 1 and (is_flag or columns.is_split(array.key)):
        return Part.TRAIN
    return part_within(array.key) or Part.TRAIN


def _refuse_row_numbers(arrays: list[_Array], where: str) -> None:
    """These are the arrays of a part that has no images of its own."""
    for array in arrays:
        if array.dtype.kind in "biu" and re.fullmatch(r"(idx|ind|id|row)\w*|", family(array.key)):
            raise DataError(
                f'{where}: "{array.key}" seems to pick the rows of a part, which is not understood. Save '
                'an array "split" with train, val or test for each image, or save x_test and y_test.'
            )


def _read_part(node: Node, arrays: list[_Array], names: _Array | None, options: ReadOptions) -> Dataset:
    images = max((array for array in arrays if array.is_images), key=_image_rank)
    where = f"{node.source}:{images.key}"
    rest = [array for array in arrays if array not in (images, names) and 0 < len(array.shape) < 3]
    per_image = [array for array in rest if array.shape in ((images.shape[0],), (images.shape[0], 1))]
    header = [_column_name(array.key) for array in per_image]
    grouping = columns.group_columns(options, header, len(header), where)
    rest = [array for array in rest if array not in [per_image[column] for column in grouping]]
    labels = _label_array(rest, images, where, options)
    if labels is None and (file := labels_file(node, options)):
        labels = _arrays(file)[0]
    pixels = array_images(images.load(), options.dimensions(), where)
    texts = None
    if labels is not None:
        values = labels.load()
        texts = array_labels(values.T if values.shape[0] == 1 < len(pixels) else values, node.source)
        check_pair(where, len(pixels), labels.key, len(texts))
    sources = [f"{where}:{row}" for row in range(1, len(pixels) + 1)]
    unread = [array.key for array in arrays if array.is_images and array is not images]
    notes = [f"{where} was read, and not {', '.join(unread)}."] if unread else []

    def cells(column: int) -> list[str]:
        return [as_text(value).strip() for value in per_image[column].load().ravel()]

    others = [column for column, array in enumerate(per_image) if array is not labels]
    dataset = build(node, "npz", pixels, texts, sources=sources, notes=notes)
    return with_columns(
        dataset, Table(header, cells, lambda row: f"{where}, row {row + 1}"), others, grouping
    )


def _column_name(key: str) -> str:
    """`train_groups` and `test_groups` are one column."""
    return key if columns.is_split(key) or part_within(key) is None else family(key) or key


def _image_rank(array: _Array) -> tuple[bool, int, int]:
    return family(array.key) in _IMAGE_KEYS, len(array.shape), math.prod(array.shape)


def _label_array(arrays: list[_Array], images: _Array, where: str, options: ReadOptions) -> _Array | None:
    keys = [array.key for array in arrays]
    if options.label_column is not None:
        asked = str(options.label_column)
        keys = [key if key == asked else family(key) for key in keys]
        chosen = columns.chosen_column(options, keys, len(keys), where)
        return None if chosen is None else arrays[chosen]
    known = columns.label_column([re.sub(r"(?<=ss)es$|(?<!s)s$", "", family(key)) for key in keys])
    if known is not None:
        return arrays[known]
    fitting = [array for array in arrays if array.shape[0] == images.shape[0]]
    fitting = [array for array in fitting if columns.may_hold_labels(array.key.removesuffix("s"))]
    if len(fitting) > 1:
        raise columns.undecided(where, [array.key for array in fitting])
    return fitting[0] if fitting else None


def _arrays(node: Node) -> list[_Array]:
    store = Store.of(node)
    if store.read(0, 2) != b"PK":
        with reasons(node.source):
            return [_describe(node, node.name.split(".")[0], store.open(), store.size, lambda: (store, 0))]
    archive = open_zip(store, node.source)
    with reasons(node.source):
        return [
            _describe(
                node,
                member.filename[:-4],
                archive.open(member),
                member.file_size,
                partial(_unpacked, store, archive, member),
            )
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        ]


def _describe(
    node: Node, key: str, file: IO[bytes], size: int, content: Callable[[], tuple[Store, int]]
) -> _Array:
    with file:
        first_version = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
            file
        )
        header_bytes = file.tell()
    if dtype.hasobject:
        raise DataError(
            f'the array "{key}" holds Python objects, and unpickling those could run any code. '
            "Save numbers or text, with images of one size"
        )
    if (
        min(shape, default=0) < 0
        or not dtype.itemsize
        or header_bytes + math.prod(shape) * dtype.itemsize > size
    ):
        raise EOFError(f'the array "{key}" promises more than it holds')

    def load() -> NDArray[Any]:
        with reasons(node.source):
            store, start = content()
            array = store.array(start + header_bytes, dtype, shape[::-1] if fortran else shape)
        return array.T if fortran else array

    return _Array(key, shape, dtype, load)


def _unpacked(store: Store, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[Store, int]:
    """Where a member's bytes are. One that is left in place is still read through, for its checksum."""
    with archive.open(member) as file:
        pieces = iter(partial(file.read, 2**20), b"")
        if member.compress_type != zipfile.ZIP_STORED or member.file_size <= MAPPED_BYTES:
            return Store.holding(pieces), 0
        sum(map(len, pieces))
    name_bytes, extra_bytes = struct.unpack("<HH", store.read(member.header_offset + 26, 4))
    return store, member.header_offset + 30 + name_bytes + extra_bytes


def write(export: Export, path: Path) -> None:
    dataset = export.dataset
    named = export.names(export.numbers) is not None or UNLABELLED in dataset.labels[export.rows]
    numbers = np.array([*(range(len(dataset.classes)) if named else export.numbers), UNLABELLED], np.int64)
    height, width, channels = export.shape
    shape = (height, width) if channels == 1 else export.shape
    with zipfile.ZipFile(path, "w") as archive:

        def member(key: str) -> IO[bytes]:
            return archive.open(f"{key}.npy", "w", force_zip64=True)

        for part in export.parts:
            start = f"{PART_NAMES[part]}_" * (len(export.parts) > 1)
            rows, pieces = export.gathered(export.rows_of(part))
            with member(start + "images") as file:
                npy.write_array_header_1_0(
                    file, {"descr": "|u1", "fortran_order": False, "shape": (len(rows), *shape)}
                )
                file.writelines(pieces)
            if dataset.classes:
                with member(start + "labels") as file:
                    np.save(file, numbers[dataset.labels[rows]])
            if export.group_names:
                with member(start + "groups") as file:
                    np.save(file, np.array([export.group_names[row] for row in rows], str))
        if named and dataset.classes:
            with member("classes") as file:
                np.save(file, np.array(dataset.classes))
