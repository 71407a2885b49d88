"""Parquet as Hugging Face writes it: a column of image files, and class names in the schema's metadata."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from tellapart.core.dataset import UNLABELLED, Dataset, Original, Pixels
from tellapart.core.errors import DataError
from tellapart.formats.building import array_labels, as_text, build, minus_one_as_none, with_columns
from tellapart.formats.class_names import rename
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import PART_NAMES
from tellapart.formats.records.shapes import array_images
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import OnDemand, Span, Store, check_expansion
from tellapart.formats.tables import columns
from tellapart.formats.tables.split_columns import Table
from tellapart.formats.tables.text_file import read_store
from tellapart.formats.writing.export import Encoded, Export
from tellapart.formats.writing.file_names import Namer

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
    grouping = columns.group_columns(options, others, len(others), node.source)
    label = _label_column(others, grouping, classes, node.source, options)
    with reasons(node.source):
        values = _column(file, label) if label else None
    labels = None if values is None else _labels(values, classes.get(label), node.source)
    dataset = build(node, "Parquet", _images(node, file, image, store.size, options), labels)

    @cache
    def cells(column: int) -> list[str]:
        with reasons(node.source):
            texts = [as_text(value).strip() for value in _column(file, others[column])]
        named = {str(number): name for number, name in enumerate(classes.get(others[column], ()))}
        return [named.get(text, text) for text in texts]

    plain_columns = [
        column
        for column, name in enumerate(others)
        if name != label and _is_plain(file.schema_arrow.field(name).type)
    ]
    table = Table(others, cells, lambda row: f"{node.source}, row {row + 1}")
    dataset = with_columns(dataset, table, plain_columns, grouping)
    names = {str(number): name for number, name in enumerate(classes.get(label, ()))}
    return rename(dataset, names) if options.classes is None else dataset


def _column(file: Any, name: str) -> list[Any]:
    return file.read([name]).column(0).to_pylist()


def _labels(values: list[Any], names: list[str] | None, where: str) -> list[str]:
    if any(isinstance(value, list) for value in values):
        lists = [value or [] for value in values]
        if _are_marks(lists, names):
            return array_labels(np.array(lists), where)
        values = [_only_label(labels, names, f"{where}, row {row}") for row, labels in enumerate(lists, 1)]
    if names:
        return ["" if value == UNLABELLED else as_text(value) for value in values]
    return minus_one_as_none(list(map(as_text, values)))


def _are_marks(lists: list[list[Any]], names: list[str] | None) -> bool:
    """Whether each list has a place for every class, as one-hot labels do, and does not name classes."""
    lengths = set(map(len, lists))
    return not names and len(lengths) == 1 and lengths.pop() > 1 and not isinstance(lists[0][0], str)


def _only_label(labels: list[Any], names: list[str] | None, place: str) -> Any:
    if len(labels) > 1:
        named = {str(number): name for number, name in enumerate(names or ())}
        found = columns.quoted(named.get(text, text) for text in map(as_text, labels[:6]))
        raise DataError(
            f"{place} has {len(labels)} labels: {found}. Each image can have only one class. "
            "Keep one, or choose another column with --label-column."
        )
    return labels[0] if labels else None


def _is_binary(kind: Any) -> bool:
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)


def _is_plain(kind: Any) -> bool:
    return not (pa.types.is_nested(kind) or _is_binary(kind))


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
        if _is_binary(kind):
            return 2
        return pa.types.is_nested(kind) and columns.label_column([field.name]) is None

    best = max(schema, key=lambda field: (rank(field), field.name in ("image", "img", "pixels")))
    return best.name if rank(best) else None


def _class_names(schema: Any) -> dict[str | None, list[str]]:
    features = (
        json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    )
    found: dict[str | None, list[str]] = {}
    for name, kind in features.items():
        # A list of labels is written as [kind], or as {"feature": kind}.
        kind = kind[0] if isinstance(kind, list) else kind.get("feature", kind)
        if "names" in kind:
            found[name] = list(map(str, kind["names"]))
    return found


def _label_column(
    names: list[str],
    grouping: list[int],
    classes: dict[str | None, list[str]],
    where: str,
    options: ReadOptions,
) -> str | None:
    if options.label_column is not None:
        chosen = columns.chosen_column(options, names, len(names), where)
        return None if chosen is None else names[chosen]
    names = [
        name for column, name in enumerate(names) if column not in grouping and not columns.is_split(name)
    ]
    names = [name for name in names if name in classes] or names
    if (known := columns.label_column(names)) is not None:
        return names[known]
    rest = [name for name in names if columns.may_hold_labels(name)]
    if len(rest) > 1:
        raise columns.undecided(where, rest)
    return rest[0] if rest else None


def _as_csv(file: Any) -> Store:
    store, schema = Store(), file.schema_arrow
    for place, field in enumerate(schema):
        if pa.types.is_string_view(field.type):  # which pyarrow cannot write as CSV
            schema = schema.set(place, field.with_type(pa.large_string()))
    for batch in _batches(file):
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(
            batch.cast(schema), text, pyarrow.csv.WriteOptions(include_header=not store.size)
        )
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
    if export.group_names:
        fields["group"], features["group"] = pa.string(), {"dtype": "string", "_type": "Value"}
    schema = pa.schema(fields, {"huggingface": json.dumps({"info": {"features": features}})})
    with (
        path.open("xb") as file,  # pyarrow takes a path for a URI, and only in UTF-8
        pq.ParquetWriter(
            file, schema, compression="none", use_dictionary=False, write_statistics=False
        ) as writer,
    ):
        for batch in _file_batches(export.files()):
            rows = [row for row, _, _ in batch]
            table = {
                "image": [
                    {"bytes": data, "path": namer.image("", dataset, row, suffix)}
                    for row, data, suffix in batch
                ],
                "label": dataset.labels[rows].tolist(),
                "split": [PART_NAMES[part] for part in dataset.parts[rows].tolist()],
            }
            if export.group_names:
                table["group"] = [export.group_names[row] for row in rows]
            writer.write_table(pa.Table.from_pydict(table, schema))


def _file_batches(files: Iterator[Encoded]) -> Iterator[list[Encoded]]:
    batch, size = [], 0
    for file in files:
        batch.append(file)
        size += len(file.data)
        if size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
