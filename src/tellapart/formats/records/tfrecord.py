"""TFRecord files of `tf.train.Example`, without TensorFlow."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from tellapart.core.dataset import UNLABELLED, Dataset
from tellapart.core.errors import DataError
from tellapart.formats.building import build
from tellapart.formats.class_names import minus_one_as_none
from tellapart.formats.labels import cell_text
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.emnist import set_upright
from tellapart.formats.records.tfrecord_bytes import example_bytes, framed, records, unpacked
from tellapart.formats.records.tfrecord_images import SIZE_KEYS, RecordImages, length
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import open_packed
from tellapart.formats.tables import columns
from tellapart.formats.tables.annotations import annotate, describe_labels, find_roles
from tellapart.formats.tables.table import from_records
from tellapart.formats.writing.export import Export

_LABEL_WORDS = re.compile("label|class|categor|lbl", re.IGNORECASE)
_LONGEST_CELL = 1000  # bytes or numbers; a longer feature, such as a mask, must be named a label to be kept


def read(node: Node, options: ReadOptions) -> Dataset:
    store = unpacked(node)
    stream = records(store, node.source)
    first = next(stream)
    images = RecordImages(store, first, options)
    no_cells = {images.key}
    for name, values in first.features().items():
        if name.endswith(SIZE_KEYS) or (length(values) > _LONGEST_CELL and not _LABEL_WORDS.search(name)):
            no_cells.add(name)
    rows = []
    for record in chain([first], stream):
        features = record.features()
        images.add(record, features)
        rows.append({name: _cell(values) for name, values in features.items() if name not in no_cells})
    table = from_records(node.source, rows, lambda row: f"{node.source}, record {row + 1}")
    free = [column for column, name in enumerate(table.header) if columns.gives_parts_or_groups(name)]
    roles = find_roles(table, free, options, _label_columns(table.header))
    originals, form = images.finish()
    notes = [f'TFRecord: {form} in "{images.key}", {describe_labels(table, roles)}.', *_missing_shards(node)]
    dataset = annotate(build(node, "TFRecord", originals, notes=notes), table, roles, node, options)
    if re.search(r"[\0-\x08]", "".join(dataset.classes)):
        raise DataError(
            f"{node.source} has labels of raw bytes. Store them as integers, one-hot lists or text."
        )
    return set_upright(minus_one_as_none(dataset), node, options, may_be_emnist=False)


def _cell(values: Any) -> Any:
    if len(values) == 2:  # only the whole column shows what [0, 1] means
        return list(values)
    return values[0] if len(values) == 1 else cell_text(list(values))


def _label_columns(header: Sequence[str]) -> list[int]:
    """The one that is named like `image/class/label`, or else all that mention labels."""
    names = sorted(header, key=len)  # image/object/class/label is about a box
    known = columns.label_column([re.sub(r".*/|_raw$", "", name) for name in names])
    if known is not None:
        return [header.index(names[known])]
    return [column for column, name in enumerate(header) if _LABEL_WORDS.search(name)]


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
    labels, numbers, texts = export.dataset.labels, export.numbers, export.text_columns()
    places = range(max([1, *numbers]) + 1)  # of a one-hot list
    with open_packed(path) as file:
        for rows, pixels in export.batches():
            for row, image in zip(rows, pixels, strict=True):
                features = {"img_raw": image.tobytes(), **sizes}
                if labels[row] != UNLABELLED:
                    number = numbers[labels[row]]
                    features["label"] = [int(n == number) for n in places] if export.one_hot else [number]
                features |= {name: cells[row].encode() for name, cells in texts.items()}
                file.write(framed(example_bytes(features)))
    export.save_names(path, numbers)
