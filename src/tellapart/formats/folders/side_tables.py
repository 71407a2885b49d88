"""Label lists that lie among the images of a folder, and how they combine with its class folders."""

import os
import re
from dataclasses import replace

from tellapart.core.dataset import Dataset
from tellapart.core.errors import DataError
from tellapart.formats.building import in_part, index_labels, label_texts
from tellapart.formats.class_names import name_classes
from tellapart.formats.folders.walking import Contents, Found
from tellapart.formats.format import Format
from tellapart.formats.groups import gather_groups
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import EXCLUDED, family, part_within
from tellapart.formats.registry import TEXT, WORKBOOK, head_of
from tellapart.formats.storage.nodes import Node
from tellapart.formats.tables import columns
from tellapart.formats.tables.label_list import read_list
from tellapart.formats.tables.split_columns import UnclearPartError

_MOST_TRIED = 20  # a folder may hold a caption file for every image
_MEANT = re.compile(r"label|annot|class|categor|truth|标签|类别|標籤", re.IGNORECASE)
_ANSWERS = re.compile(r"submission|confidence", re.IGNORECASE)  # a model's answers are not labels


def apply_lists(dataset: Dataset, contents: Contents, options: ReadOptions) -> tuple[Dataset, list[Node]]:
    """The dataset with the labels and parts that its lists give, and the files that were used."""
    sorted_already = len(dataset.classes) > 1
    candidates = [(found, format) for found, format in contents.others if format in (TEXT, WORKBOOK)]
    candidates.sort(key=lambda each: (not _is_meant(each[0].node.name), len(each[0].folders)))
    lists, without_groups = {}, []
    for found, format in candidates[:_MOST_TRIED]:
        assert format is not None
        try:
            listed = _as_list(found, format, contents, options, sorted_already)
        except columns.NoGroupColumnError as error:
            listed = _as_list(found, format, contents, replace(options, group_column="none"), sorted_already)
            if listed or _mentions_images(_start(found.node, format), contents):
                without_groups.append(error)
        if listed:
            lists[found.node] = listed
    if without_groups and not any(listed.group_names for listed in lists.values()):
        raise without_groups[0]
    return (_merge(dataset, lists) if lists else dataset), list(lists)


def _is_meant(text: str) -> bool:
    return _MEANT.search(text) is not None or _part_of(text) is not None


def _part_of(name: str) -> int | None:
    return EXCLUDED if name.lower().startswith("exclude") else part_within(name)


def _start(node: Node, format: Format) -> str:
    head = head_of(node) if format is TEXT else b""
    return head.replace(b"\0", b"").decode(errors="replace")


def _mentions_images(text: str, contents: Contents) -> bool:
    return not {image.node.name for image in contents.images}.isdisjoint(re.split(r'[\s,;|"/\\]+', text))


def _as_list(
    found: Found, format: Format, contents: Contents, options: ReadOptions, sorted_already: bool
) -> Dataset | None:
    """A file whose name or header says that it holds labels, parts or groups must be readable."""
    node = found.node
    start = _start(node, format)
    header = start.strip().partition("\n")[0][:200]
    if _ANSWERS.search(f"{node.name} {header}") or start.startswith(("{", "[")):
        return None
    holds_labels = _is_meant(node.name) or _MEANT.search(header) is not None
    names = re.split(r"[,;|\t]", header) + header.split()
    meant = holds_labels or any(map(columns.gives_parts_or_groups, names))
    only_describes = options.by_folder or (sorted_already and not holds_labels)
    if only_describes:
        if not (meant or options.asks_for_groups or format is WORKBOOK):
            return None
        options = replace(options, label_column="none")
    try:
        store, plain = format.module.plain_store(node, options)
        listed = read_list(node, store, plain, contents.images)
    except columns.NoGroupColumnError:
        raise
    except DataError as error:
        is_list = meant and not node.name.lower().startswith("readme") and _mentions_images(start, contents)
        if is_list or isinstance(error, UnclearPartError):
            raise DataError(f"{error} To ignore that file, give --by-folder.") from error
        return None
    if only_describes and not (listed.group_names or listed.parts.any()):
        return None
    if not meant and (len(listed) <= len(listed.skipped) or len(listed.classes) == len(listed) > 10):
        return None
    return in_part(name_classes(listed, node, options), _part_of(node.name))


def _merge(dataset: Dataset, lists: dict[Node, Dataset]) -> Dataset:
    rows = {_key(source): row for row, source in enumerate(dataset.sources)}
    labels, parts = [""] * len(dataset), dataset.parts.copy()
    for node, listed in lists.items():
        for source, label, part in zip(listed.sources, label_texts(listed), listed.parts, strict=True):
            row = rows.get(_key(source))
            if row is None:
                raise DataError(
                    f"{node.source} lists {source}, which lies elsewhere. Give that list itself as the data."
                )
            if label and labels[row] not in ("", label):
                raise DataError(
                    f'{source} is listed both as "{labels[row]}" and, in {node.source}, as "{label}". '
                    "Keep one label, or give one list itself as the data."
                )
            labels[row], parts[row] = label or labels[row], max(parts[row], part)
    by_folder = label_texts(dataset)
    if _only_hold_files(by_folder, labels):
        by_folder = [""] * len(dataset)
    names = _folder_names(labels, by_folder, dataset, next(iter(lists)))
    merged = [folder or names.get(label, label) for folder, label in zip(by_folder, labels, strict=True)]
    positions, classes = index_labels(merged, dataset.name)
    grouped = [
        ([rows[_key(source)] for source in listed.sources], listed.group_names)
        for listed in lists.values()
        if listed.group_names
    ]
    read = "Labels" if any(labels) else "Parts or groups"
    return replace(
        dataset,
        format=dataset.format if any(by_folder) or not any(labels) else "label list",
        labels=positions,
        classes=classes,
        parts=parts,
        group_names=gather_groups(len(dataset), grouped),
        skipped=tuple(entry for listed in lists.values() for entry in listed.skipped),
        notes=(
            *(dataset.notes if any(by_folder) else ()),
            f"{read} were read from {', '.join(node.name for node in lists)}.",
            *(note for listed in lists.values() for note in listed.notes),
        ),
    )


def _only_hold_files(by_folder: list[str], labels: list[str]) -> bool:
    """Whether the folders are no classes: `images/`, or `batch1/` and `batch2/`, each with mixed labels."""
    pairs = {(folder, label) for folder, label in zip(by_folder, labels, strict=True) if folder and label}
    listed = {folder for folder, _ in pairs}
    if not pairs or not set(by_folder).isdisjoint(set(labels) - {""}):
        return False
    mixed = len(pairs) >= 2 * len(listed) and len(set(map(family, listed))) == 1
    return mixed or len(set(by_folder) - {""}) == 1


def _key(source: str) -> str:
    return os.path.normcase(os.path.normpath(source))


def _folder_names(labels: list[str], by_folder: list[str], dataset: Dataset, file: Node) -> dict[str, str]:
    """The folder for each listed label. The two may name the classes differently, but must agree."""
    folders: dict[str, str] = {}
    listed: dict[str, str] = {}
    for source, label, folder in zip(dataset.sources, labels, by_folder, strict=True):
        if not (label and folder):
            continue
        crossed = label != folder and label in dataset.classes and not label.isdecimal()
        if (
            crossed
            or folders.setdefault(label, folder) != folder
            or listed.setdefault(folder, label) != label
        ):
            raise DataError(
                f'{source} is in the folder "{folder}" but listed as "{label}". To go by the list, give '
                f"{file.source} as the data; to go by the folders, give --by-folder."
            )
    return folders
