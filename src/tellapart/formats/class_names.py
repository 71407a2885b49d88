"""Names for classes that a format stores as numbers, or under other names than their own."""

import json
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset
from tellapart.core.errors import DataError
from tellapart.core.files import atomic_write
from tellapart.formats.labels import (
    NO_LABELS,
    as_text,
    joined,
    label_names,
    names_in,
    survive_a_table,
    tidy_labels,
)
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import part_named
from tellapart.formats.storage.nodes import DiskNode, Node, reasons
from tellapart.formats.text import decode_text

# `convert` writes these: a JSON object from each stored label to its class, or to "" for no label.
SIDE_SUFFIX = ".classes.json"  # beside a file
SIDE_NAME = "tellapart" + SIDE_SUFFIX  # inside a folder


def side_file(node: Node) -> Node | None:
    if node.is_folder:
        # It may lie in the one folder that wraps the data, or above the one part that was given.
        near, inside = [node], [child for child in node.children() if child.is_folder]
        if len(inside) == 1:
            near += inside
        if part_named(node.name) is not None:
            near.append(node.parent)
        return next(filter(None, (folder.find(SIDE_NAME) for folder in near)), None)
    other = node.name.removesuffix(".gz") if node.name.endswith(".gz") else f"{node.name}.gz"
    find = node.parent.find
    # If the file was packed or unpacked since it was written, its side file has the former name.
    return find(node.name + SIDE_SUFFIX) or (None if find(other) else find(other + SIDE_SUFFIX))


def side_file_content(stored: Sequence[str], names: Sequence[str]) -> bytes:
    return json.dumps(dict(zip(stored, names, strict=True)), ensure_ascii=False, indent=1).encode()


def keep_spellings(table: Path, classes: Sequence[str]) -> None:
    """Give a table a side file if its labels, such as 1.0 and 2.0, would come back in another spelling."""
    side, read_as = table.with_name(table.name + SIDE_SUFFIX), tidy_labels(list(classes))
    if not survive_a_table(classes) or side.exists():
        with atomic_write(side) as file:
            file.write(side_file_content(read_as, classes))


def name_classes(dataset: Dataset, node: Node | None, options: ReadOptions) -> Dataset:
    """Apply the names from `--classes`, or else those in the side file of `node`."""
    labels = label_names(dataset.classes)
    if options.classes is None:
        side = side_file(node) if node and dataset.classes else None
        return rename(dataset, _load(side, labels, None)) if side else dataset
    if node is not None:  # the names are applied once, to the whole
        return dataset
    if isinstance(options.classes, str | Path):
        where = os.fspath(options.classes)
        names = _load(DiskNode(where), labels, options.encoding)
    else:
        where, names = "classes", numbered(list(map(str, options.classes)), labels)
    missing = [label for label in labels if label not in names]
    if missing and not set(labels) <= set(names.values()):
        raise DataError(
            f'{where} has {len(names):,} names, and none for the label "{missing[0]}". '
            "List one name on each line, starting with class 0."
        )
    return dataset if missing else rename(dataset, names)


def rename(dataset: Dataset, names: Mapping[str, str]) -> Dataset:
    """The classes keep their order. One that is named "" loses its label, and two with one name merge."""

    def new_name(label: str) -> str:
        if label == NO_LABELS:
            return label
        own = dict.fromkeys(names.get(name, name) for name in names_in(label))
        return unicodedata.normalize("NFC", joined(own)) if any(own) else ""

    renamed = list(map(new_name, dataset.classes))
    classes = tuple(name for name in dict.fromkeys(renamed) if name)
    places = {name: place for place, name in enumerate(classes)}
    moves = np.array([*(places.get(name, UNLABELLED) for name in renamed), UNLABELLED], np.intp)
    return replace(dataset, classes=classes, labels=moves[dataset.labels])


def minus_one_as_none(dataset: Dataset) -> Dataset:
    """TensorFlow and Hugging Face write -1 for no label. Beside 1 alone, it is the other class."""
    is_signed = set(dataset.classes) == {"-1", "1"} and UNLABELLED not in dataset.labels
    return dataset if is_signed else rename(dataset, {"-1": ""})


def _load(file: Node, labels: Sequence[str], encoding: str | None) -> dict[str, str]:
    with reasons(file.source):
        data = file.read()
    text = decode_text(data, encoding, file.source).strip()
    if not file.name.lower().endswith(".json"):
        return _from_lines([line.strip() for line in text.splitlines() if line.strip(" \t,;")], labels)
    try:
        names = json.loads(text)
    except json.JSONDecodeError as error:
        raise DataError(f"{file.source} is not valid JSON ({error}). Mend it there.") from error
    with reasons(file.source):
        if isinstance(names, list):
            return numbered(list(map(str, names)), labels)
        if all(isinstance(number, int) for number in names.values()):  # as Keras and torchvision give them
            return {str(number): name for name, number in names.items()}
        return {label: as_text(name[-1] if isinstance(name, list) else name) for label, name in names.items()}


def _from_lines(lines: list[str], labels: Sequence[str]) -> dict[str, str]:
    """Lines of `0 cat`, of `cat 0`, or of names alone."""
    for form in (r"(?P<label>\d+)[\s,;:=.]+(?P<name>.+)", r"(?P<name>.+?)[\s,;:=]+(?P<label>\d+)"):
        matches = [match for line in lines if (match := re.fullmatch(form, line))]
        names = {match["label"]: match["name"].strip('"') for match in matches}
        from_one = len(matches) == len(lines) and "0" in labels and "0" not in names and "1" in names
        # "digit 0" and "digit 1" are whole names. One line may be a header.
        if len(set(names.values())) == len(matches) >= max(2, len(lines) - 1):
            if set(labels) <= names.keys():
                return names
            if from_one:
                return numbered(list(names.values()), labels)
    if len(lines) == 1 < len(labels):
        lines = re.split(r"\s*[,;\t]\s*" if re.search(r"[,;\t]", lines[0]) else r"\s+", lines[0])
    return numbered([line.strip('"') for line in lines], labels)


def numbered(names: list[str], labels: Sequence[str]) -> dict[str, str]:
    first = int("0" not in labels and str(len(names)) in labels)  # some datasets count from 1
    return {str(number): name for number, name in enumerate(names, first)}
