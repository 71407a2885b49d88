"""Parquet. Hugging Face writes a column of image files, and class names in the schema's metadata."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tellapart.core.dataset import UNLABELLED, Dataset
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import StoredBytes, check_expansion
from tellapart.formats.tables.table import Record, Table
from tellapart.formats.tables.typed_columns import TypedColumns
from tellapart.formats.writing.export import Encoded, Export
from tellapart.formats.writing.file_names import Namer

_BATCH_BYTES = 2**24
_ROW_BYTES = 64  # repeats are stored once, so a file's stated sizes say little about what it unpacks to


def read(node: Node, options: ReadOptions) -> Dataset:
    return replace(_open(node).read(node, options), format="Parquet")


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    return _open(node).hold_pixels(options)


def list_table(node: Node, options: ReadOptions) -> Table:
    return _open(node).table()


def _open(node: Node) -> TypedColumns:
    store = StoredBytes.of(node)
    with reasons(node.source):
        file = pq.ParquetFile(store.open(), buffer_size=2**16, pre_buffer=False)
        count = file.metadata.num_rows
        unpacked = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        check_expansion(unpacked + _ROW_BYTES * count, store.size)
        class_names = _class_names(file.schema_arrow)

    def batches(names: list[str], most_rows: int) -> Iterator[pa.RecordBatch]:
        rows = min(max(1, _BATCH_BYTES * count // max(1, unpacked)), most_rows)
        with reasons(node.source):
            yield from file.iter_batches(rows, columns=names, use_threads=False)

    return TypedColumns(node.source, file.schema_arrow, count, batches, class_names)


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    found: dict[str, list[str]] = {}
    for name, kind in metadata.get("info", {}).get("features", {}).items():
        # A list of labels is written as [kind], or as {"feature": kind}.
        kind = kind[0] if isinstance(kind, list) else kind.get("feature", kind)
        if "names" in kind:
            found[name] = list(map(str, kind["names"]))
    return found


def write(export: Export, path: Path) -> None:
    dataset, namer, texts = export.dataset, Namer(), export.text_columns()
    fields = {"image": pa.struct([("bytes", pa.binary()), ("path", pa.string())])}
    features: dict[str, object] = {"image": {"_type": "Image"}}
    class_label = {"names": list(dataset.classes), "_type": "ClassLabel"}
    if dataset.multi_hot is not None:
        fields["labels"] = pa.list_(pa.int64())
        features["labels"] = {"feature": class_label, "_type": "Sequence"}
    elif dataset.classes:
        fields["label"], features["label"] = pa.int64(), class_label
    for name in texts:
        fields[name], features[name] = pa.string(), {"dtype": "string", "_type": "Value"}
    schema = pa.schema(fields, {"huggingface": json.dumps({"info": {"features": features}})})
    settings = {"compression": "none", "use_dictionary": False, "write_statistics": False}

    def record(file: Encoded) -> Record:
        image = {"bytes": file.data, "path": namer.image("", dataset, file.row, file.suffix)}
        cells = {name: column[file.row] for name, column in texts.items()}
        label = int(dataset.labels[file.row])
        if dataset.multi_hot is None or label == UNLABELLED:
            return {"image": image, "label": label, **cells}  # the schema leaves out what it does not name
        return {"image": image, "labels": np.flatnonzero(dataset.multi_hot[file.row]).tolist(), **cells}

    # pyarrow takes a path for a URI, and only in UTF-8, so it gets an open file.
    with path.open("xb") as file, pq.ParquetWriter(file, schema, **settings) as writer:
        for batch in _file_batches(export.files()):
            writer.write_table(pa.Table.from_pylist(list(map(record, batch)), schema))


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
