"""Parquet as Hugging Face writes it: a column of image files, and class names in the schema's metadata."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from tellapart.core.dataset import UNLABELLED, Dataset, Original, Pixels
from tellapart.core.errors import DataError
from tellapart.formats import columns
from tellapart.formats.building import array_labels, as_text, build, column_parts, minus_one_as_none
from tellapart.formats.class_names import rename
from tellapart.formats.export import Encoded, Export
from tellapart.formats.file_names import Namer
from tellapart.formats.nodes import Node, reasons
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import PART_NAMES
from tellapart.formats.shapes import array_images
from tellapart.formats.storage import OnDemand, Span, Store, check_expansion
from tellapart.formats.text_file import read_store

_BATCH_BYTES = 2**24
# Repeats are stored once, so the sizes that a file states say little about what they unpack to.
_ROW_BYTES = 64
_IMAGES_AT_ONCE = 32


def read(node: Node, options: ReadOptions) -> Dataset:
    store = Store.of(node)
    with reasons(node.source):
        file = pq.ParquetFile(store.open(), buffer_size=2**20, pre_buffer=False)
        check_expansion(_unpacked_bytes(file) + _ROW_BYTES * file.metadata.num_rows, store.size)
        image, classes = _image_column(file.schema_arrow), _class_names(file.schema_arrow)
        plain = _as_csv(file) if image is None else None
    if plain is not None:  # a column for each pixel, or a list of paths
        return replace(read_store(node, plain, replace(options, encoding="utf-8")), format="Parquet")
    others = [name for name in file.schema_arrow.names if name != image]
    label, part = _label_column(others, classes, node.source, options), columns.part_column(others)
    with reasons(node.source):
        labels = _labels(file, label, classes.get(label), node.source) if label else None
        parts = None if part is None else column_parts(list(map(as_text, _column(file, others[part]))))
    dataset = build(node, "Parquet", _images(node, file, image, store.size, options), labels, parts=parts)
    names = {str(number): name for number, name in enumerate(classes.get(label, ()))}
    return rename(dataset, names) if options.classes is None else dataset


def _column(file: Any, name: str) -> list[Any]:
    return file.read([name]).column(0).to_pylist()


def _labels(file: Any, column: str, names: list[str] | None, where: str) -> list[str]:
    values = _column(file, column)
    if values and isinstance(values[0], list):
        return array_labels(np.array(values), where)
    if names:
        return ["" if value == UNLABELLED else as_text(value) for value in values]
    return minus_one_as_none(list(map(as_text, values)))


def _unpacked_bytes(file: Any) -> int:
    return sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))


def _batches(file: Any, names: list[str] | None = None, most: int = 1024) -> Iterator[Any]:
    rows = _BATCH_BYTES * file.metadata.num_rows // max(1, _unpacked_bytes(file))
    return file.iter_batches(min(max(1, rows), most), columns=names, use_threads=False)


def _image_column(schema: Any) -> str | None:
    def rank(field: Any) -> int:
        kind = field.type
        if pa.types.is_struct(kind):
            return 3 * (kind.get_field_index("bytes") >= 0)
        if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            return 2
        return pa.types.is_nested(kind) and columns.label_column([field.name]) is None

    best = max(schema, key=lambda field: (rank(field), field.name in ("image", "img", "pixels")))
    return best.name if rank(best) else None


def _class_names(schema: Any) -> dict[str | None, list[str]]:
    features = (
        json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    )
    return {name: list(map(str, kind["names"])) for name, kind in features.items() if "names" in kind}


def _label_column(
    names: list[str], classes: dict[str | None, list[str]], where: str, options: ReadOptions
) -> str | None:
    if options.label_column is not None:
        chosen = columns.chosen_column(options, names, len(names), where)
        return None if chosen is None else names[chosen]
    names = [name for name in names if name in classes] or names
    if (known := columns.label_column(names)) is not None:
        return names[known]
    rest = [name for name in names if columns.may_hold_labels(name)]
    if len(rest) > 1:
        raise columns.undecided(where, rest)
    return rest[0] if rest else None


def _as_csv(file: Any) -> Store:
    store = Store()
    for batch in _batches(file):
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=not store.size))
        store.add(text.getvalue().to_pybytes())
    return store


def _images(
    node: Node, file: Any, column: str | None, packed: int, options: ReadOptions
) -> "Pixels | Sequence[Original]":
    """Parquet cannot fetch one row, so the images are copied out once."""
    store = Store()
    items: list[Node | Span] = []
    shapes = set()  # of images that are arrays of numbers
    with reasons(node.source):
        for batch in _batches(file, [column] if column else None, _IMAGES_AT_ONCE):
            for value in batch.column(0).to_pylist():
                if isinstance(value, list):
                    shapes.add(np.shape(value))
                    store.add(np.array(value, np.float32).tobytes())
                else:
                    items.append(_item(value, node, store))
            check_expansion(store.size, packed)
    if not shapes:
        return OnDemand(items)
    if items or len(shapes) > 1:
        raise DataError(f'{node.source}: the arrays in "{column}" differ in size. Store them as image files.')
    array = store.array(0, np.dtype(np.float32), (file.metadata.num_rows, *shapes.pop()))
    return array_images(array, options.dimensions(), node.source)


def _item(value: Any, node: Node, store: Store) -> Node | Span:
    if isinstance(value, dict):
        linked = value["bytes"] is None and value.get("path") and node.parent.find(value["path"])
        return linked or store.add(value["bytes"] or b"")
    return store.add(value or b"")


def write(export: Export, path: Path) -> None:
    dataset, namer = export.dataset, Namer()
    fields = {"image": pa.struct([("bytes", pa.binary()), ("path", pa.string())])}
    features: dict[str, object] = {"image": {"_type": "Image"}}
    if dataset.classes:
        fields["label"], features["label"] = (
            pa.int64(),
            {"names": list(dataset.classes), "_type": "ClassLabel"},
        )
    if len(export.parts) > 1:
        fields["split"], features["split"] = pa.string(), {"dtype": "string", "_type": "Value"}
    schema = pa.schema(fields, {"huggingface": json.dumps({"info": {"features": features}})})
    with (
        path.open("xb") as file,  # pyarrow takes a path for a URI, and only in UTF-8
        pq.ParquetWriter(
            file, schema, compression="none", use_dictionary=False, write_statistics=False
        ) as writer,
    ):
        for group in _groups(export.files()):
            rows = [row for row, _, _ in group]
            table = {
                "image": [
                    {"bytes": data, "path": namer.image("", dataset, row, suffix)}
                    for row, data, suffix in group
                ],
                "label": dataset.labels[rows].tolist(),
                "split": [PART_NAMES[part] for part in dataset.parts[rows].tolist()],
            }
            writer.write_table(pa.Table.from_pydict(table, schema))


def _groups(files: Iterator[Encoded]) -> Iterator[list[Encoded]]:
    group, size = [], 0
    for file in files:
        group.append(file)
        size += len(file.data)
        if size > _BATCH_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
