"""JSON, JSON Lines and CVAT's XML as a table, in the shapes that people and labelling tools write."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from tellapart.core.errors import DataError
from tellapart.formats.labels import column_texts
from tellapart.formats.parts import is_plain_part
from tellapart.formats.storage.nodes import reasons
from tellapart.formats.storage.stores import StoredBytes
from tellapart.formats.tables.columns import file_columns, gives_parts_or_groups
from tellapart.formats.tables.list_text import check_cells, list_text
from tellapart.formats.tables.table import Record
from tellapart.formats.tables.text_rows import IMAGE_SUFFIX, is_image_name
from tellapart.formats.tables.typed_columns import TypedColumns

_IMAGE = re.compile(IMAGE_SUFFIX)
_FILLED = re.compile(r"\S")


def record_columns(store: StoredBytes, where: str) -> TypedColumns:
    text = list_text(store, where)
    records = _cvat_records(text, where) if text.lstrip().startswith("<") else _json_records(text, where)
    names = list(dict.fromkeys(name for record in records for name in record))
    check_cells(len(names) * len(records), where)
    with reasons(where):
        table = pa.table({name: _array([record.get(name) for record in records]) for name in names})
    return TypedColumns(
        where, table.schema, len(table), lambda chosen, rows: iter(table.select(chosen).to_batches(rows))
    )


def _cvat_records(text: str, where: str) -> list[Record]:
    """An image's tags are its labels. One without tags takes the labels of its boxes and other shapes."""
    try:
        images = ElementTree.fromstring(text).findall("image")
    except ElementTree.ParseError as error:
        raise DataError(f"{where} is not valid XML ({error}). Export it again.") from error
    if not images:
        raise DataError(f'{where} names no images. Export it as "CVAT for images".')
    records = []
    for image in images:
        labels = dict.fromkeys(mark.get("label") for mark in image.findall("tag") or image)
        record: Record = {"file": image.get("name"), "label": list(filter(None, labels))}
        if subset := image.get("subset"):  # its files lie in a folder of that name
            record["file"] = f"{subset}/{record['file']}"
            record["split"] = "train" if subset == "default" else subset
        records.append(record)
    return records


def _json_records(text: str, where: str) -> list[Record]:
    values = _parse(text, where)
    with suppress(KeyError, TypeError, AttributeError, RecursionError):  # it only looked like a tool's export
        if records := _records(values[0] if len(values) == 1 else values):
            return records
    raise DataError(f'{where} is JSON, but no table. Write a list of {{"file": "1.jpg", "label": "cat"}}.')


def _parse(text: str, where: str) -> list[Any]:
    """The one value of a JSON file, or the value on each line."""
    decoder, values, place = json.JSONDecoder(), [], 0
    try:
        while start := _FILLED.search(text, place):
            value, place = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{where} is not valid JSON ({error}). Mend it there.") from error
    return values


def _array(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except pa.ArrowException, OverflowError:  # the types are mixed, as in "cat" and 7
        return pa.array(column_texts(values))


def _records(value: Any) -> list[Record]:
    if isinstance(value, list):
        return [_record(item) for item in value]
    if "images" in value and "categories" in value:
        return _coco_records(value)
    lists = {key: items for key, items in value.items() if isinstance(items, list) and items}
    if lists and all(map(is_plain_part, lists)):  # {"train": [...], "test": [...]}
        return [_record(item) | {"split": key} for key, items in lists.items() for item in items]
    if tables := [items for items in lists.values() if isinstance(items[0], dict | list)]:
        return _records(max(tables, key=len))  # {"version": 1, "samples": [...]}
    if file_columns(list(value)):  # a column under each key, as pandas writes them; or a single row
        by_column = [list(cells.values()) if isinstance(cells, dict) else cells for cells in value.values()]
        if not all(isinstance(cells, list) for cells in by_column):
            return [_record(value)]
        return [dict(zip(value, row, strict=True)) for row in zip(*by_column, strict=False)]
    if len(lists) == len(value) and not any(map(is_image_name, value)):  # {"cat": ["1.jpg", "2.jpg"]}
        return [{"file": file, "label": label} for label, files in lists.items() for file in files]
    # {"1.jpg": "cat"} or {"1.jpg": {"label": "cat"}}
    facts = {file: item if isinstance(item, dict) else {"label": item} for file, item in value.items()}
    return [{"file": file} | item for file, item in facts.items()]


def _record(item: Any) -> Record:
    if isinstance(item, str):
        return {"file": item}
    if isinstance(item, list):  # ["1.jpg", "cat"]
        return {str(number): cell for number, cell in enumerate(item, 1)}
    if isinstance(item.get("data"), dict) and ("annotations" in item or "completions" in item):
        return _label_studio_record(item)
    return _flattened(item)


def _flattened(record: Record) -> Record:
    """With the values of nested objects as columns. {"label": {"name": "cat"}} has the label "cat"."""
    flat = {key: value for key, value in record.items() if not isinstance(value, dict)}
    for key, inner in record.items():
        if isinstance(inner, dict):
            for name, value in _flattened(inner).items():
                flat.setdefault(key if name in ("name", "choices") else name, value)
    return flat


def _label_studio_record(task: Record) -> Record:
    """The task's file, and a column for each question. A model's predictions are not labels."""
    answers: dict[str, dict[str, None]] = defaultdict(dict)
    for annotation in task.get("annotations") or task.get("completions") or ():
        for result in () if annotation.get("was_cancelled") else annotation.get("result") or ():
            leaves = [way[-1] for way in result["value"].get("taxonomy", ())]
            chosen = result["value"].get("choices") or leaves
            answers[result.get("from_name", "label")] |= dict.fromkeys(chosen)
    # Whatever else was imported with the file must not pass for the answer.
    imported = task["data"].items()
    data = {key: cell for key, cell in imported if _IMAGE.search(str(cell)) or gives_parts_or_groups(key)}
    return data | {name: list(chosen) for name, chosen in answers.items() if chosen}


def _coco_records(coco: Record) -> list[Record]:
    names = {category["id"]: category["name"] for category in coco["categories"]}
    labels: dict[Any, dict[str, None]] = defaultdict(dict)
    for annotation in coco.get("annotations", ()):
        labels[annotation["image_id"]][names[annotation["category_id"]]] = None
    return [{"file": image["file_name"], "label": list(labels[image["id"]])} for image in coco["images"]]
