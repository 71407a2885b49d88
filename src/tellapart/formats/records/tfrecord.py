"""TFRecord files of `tf.train.Example`, without TensorFlow."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from tellapart.core.dataset import UNLABELLED, Dataset
from tellapart.core.errors import DataError
from tellapart.formats.building import build, minus_one_as_none, with_columns
from tellapart.formats.labels import as_text
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import PART_NAMES
from tellapart.formats.records.emnist import set_upright
from tellapart.formats.records.tfrecord_example import example_bytes, parse_example
from tellapart.formats.records.tfrecord_framing import Record, framed, records, unpacked
from tellapart.formats.records.tfrecord_images import SIZE_KEYS, RecordImages
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import Store, open_packed
from tellapart.formats.tables import columns
from tellapart.formats.tables.table import Table
from tellapart.formats.writing.export import Export

_PART_KEY = "split"


def read(node: Node, options: ReadOptions) -> Dataset:
    if options.purpose == "predict":
        options = replace(options, label_column="none", group_column="none")
    store = unpacked(node)
    examples = _examples(store, node.source)
    first = next(examples)
    images = RecordImages(store, *first, options)
    header = sorted(name for name in first[1] if name != images.key and not name.endswith(SIZE_KEYS))
    if _PART_KEY not in header:  # later records may have it
        header.append(_PART_KEY)
    grouping = columns.group_columns(options, header, len(header), node.source)
    split = columns.find_column(options.split_column, header, len(header))
    asked = grouping if split is None else [*grouping, split]
    not_labels = {images.key, *(header[column] for column in asked)}
    cells: dict[int, list[str]] = {
        column: []
        for column, name in enumerate(header)
        if column in asked or columns.is_split(name) or columns.may_be_split(name)
    }
    key, labels = None, []
    for record, features in chain([first], examples):
        images.add(record, features)
        if key is None:  # the first records may have no label
            key = _label_key([name for name in features if name not in not_labels], record, options)
        labels.append(_label(features[key], record) if key in features else "")
        for column, texts in cells.items():
            texts.append(as_text((features.get(header[column]) or [""])[0]))
    if key is None and options.label_column not in (None, "none"):
        raise DataError(
            f'{node.source} has no feature "{options.label_column}". It has: {", ".join(first[1])}.'
        )
    originals, form = images.finish()
    found = f'labels in "{key}"' if key else "no labels"
    notes = [f'TFRecord: {form} in "{images.key}", {found}.', *_missing_shards(node)]
    dataset = build(node, "TFRecord", originals, minus_one_as_none(labels), notes=notes)
    dataset = set_upright(dataset, node, options, may_be_emnist=False)
    table = Table(header, cells.__getitem__, lambda row: f"{node.source}, record {row + 1}")
    return with_columns(
        dataset, table, [column for column in cells if header[column] != key], grouping, options
    )


def _examples(store: Store, where: str) -> Iterator[tuple[Record, dict[str, Any]]]:
    for record in records(store, where):
        try:
            yield record, parse_example(record.payload)
        except DecodeError as error:
            raise record.fault("is not a tf.train.Example") from error


def _label_key(keys: list[str], record: Record, options: ReadOptions) -> str | None:
    if options.label_column is not None:
        return str(options.label_column) if options.label_column in keys else None
    keys = sorted(key for key in keys if key != _PART_KEY and not key.endswith(SIZE_KEYS))
    known = columns.label_column([re.sub(r".*/|_raw$", "", key) for key in keys])
    if known is not None:
        return keys[known]
    rest = [key for key in keys if re.search("label|class|categor|lbl", key.lower())]
    if len(rest) > 1:
        raise columns.undecided(record.where, rest)
    return rest[0] if rest else None


def _label(values: Any, record: Record) -> str:
    if len(values) == 1:
        if isinstance(values[0], bytes) and re.search(rb"[\0-\x08]", values[0]):
            raise record.fault("has a label of raw bytes. Store it as an integer, a one-hot list or text")
        return as_text(values[0])
    marks = list(values)
    if marks.count(0) == len(marks):
        return ""
    if marks.count(0) != len(marks) - 1 or 1 not in marks:
        raise record.fault(
            f"has a label of {len(marks)} values that is not one-hot. An image can have only one class"
        )
    return str(marks.index(1))


def _missing_shards(node: Node) -> list[str]:
    match = re.fullmatch(r"(.*\D)(\d+)(-of-(\d+).*)", node.name)
    if match is None or not int(match[4]):
        return []
    following = f"{match[1]}{(int(match[2]) + 1) % int(match[4]):0{len(match[2])}}{match[3]}"
    counts_from_one = node.parent.find(f"{match[1]}{match[4]}{match[3]}")
    return [] if counts_from_one or node.parent.find(following) else [f"The shard {following} is missing."]


def write(export: Export, path: Path) -> None:
    height, width, channels = export.shape
    sizes: dict[str, bytes | list[int]] = {"height": [height], "width": [width], "channels": [channels]}
    labels, parts, numbers = export.dataset.labels, export.dataset.parts, export.numbers
    length = max([1, *numbers]) + 1
    with open_packed(path) as file:
        for rows, pixels in export.batches():
            for row, image in zip(rows, pixels, strict=True):
                features = {"img_raw": image.tobytes(), **sizes}
                if labels[row] != UNLABELLED:
                    number = numbers[labels[row]]
                    features["label"] = (
                        [0] * number + [1] + [0] * (length - number - 1) if export.one_hot else [number]
                    )
                if len(export.parts) > 1:
                    features[_PART_KEY] = PART_NAMES[parts[row]].encode()
                if export.group_names:
                    features["group"] = export.group_names[row].encode()
                file.write(framed(example_bytes(features)))
    export.save_names(path, numbers)
