"""A list of image files and their labels."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Skipped
from tellapart.core.errors import DataError
from tellapart.core.files import readable
from tellapart.core.limits import MAX_LIST_BYTES, MAX_LIST_LINES
from tellapart.formats.building import build
from tellapart.formats.folders.walking import Found
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import PART_NAMES, is_plain_part, part_meant
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import OnDemand, Store
from tellapart.formats.tables.columns import tidy_labels
from tellapart.formats.tables.list_cells import is_image_name
from tellapart.formats.tables.list_paths import resolve
from tellapart.formats.tables.list_rows import Row, label_first, parse_list
from tellapart.formats.text import decode_text
from tellapart.formats.writing.export import Export
from tellapart.formats.writing.file_names import Namer, safe_name
from tellapart.formats.writing.folder_files import save_files


def read_list(
    node: Node, store: Store, options: ReadOptions, known: Sequence[Found] | None = None
) -> Dataset:
    where = node.source
    _check_size(store, where)
    rows, parts, group_names, remarks, notes = parse_list(
        decode_text(store.read(0, store.size), options.encoding, where), where, options
    )
    if (turned := label_first(rows)) and not node.parent.find(rows[0].name):
        rows = turned if any(resolve([row.name for row in turned], node, options, known)[0]) else rows
    files, folder = resolve([row.name for row in rows], node, options, known)
    if not any(files):
        raise DataError(_nothing_found(where, rows[0], options))
    if parts is None:
        parts = _parts_in_paths(rows, where)
    kept = [place for place, file in enumerate(files) if file]
    missing = [row for row, file in zip(rows, files, strict=True) if not file]
    if folder:
        remarks.append(f"the images are in {folder}/")
    if remarks:
        notes.insert(0, f"{node.name}: {'; '.join(remarks)}.")
    return build(
        node,
        "label list",
        OnDemand([file for file in files if file]),
        [rows[place].label for place in kept],
        sources=[file.source for file in files if file],
        parts=None if parts is None else parts[kept],
        skipped=[Skipped(row.name, f"no such file (line {row.line} of {where})") for row in missing],
        notes=notes,
        group_names={column: [names[place] for place in kept] for column, names in group_names.items()},
    )


def _check_size(store: Store, where: str) -> None:
    if store.size > MAX_LIST_BYTES:
        limit = f"{MAX_LIST_BYTES >> 20} MB"
    elif sum(chunk.count(b"\n") for chunk in store.chunks()) > MAX_LIST_LINES:
        limit = f"{MAX_LIST_LINES:,} lines"
    else:
        return
    raise DataError(
        f"{where} is no table of pixels, and over the limit of {limit} for a label list. "
        "Keep only the rows and columns that you need, or sort the images into class folders."
    )


def _nothing_found(where: str, first: Row, options: ReadOptions) -> str:
    place = f"in {options.images}" if options.images else "beside it or in a folder below"
    if is_image_name(first.name):
        return (
            f"None of the files that {where} lists, such as {first.name} on line {first.line}, is {place}. "
            "Give their folder with --images."
        )
    return (
        f"{where} is neither a table of pixels nor a list of images: line {first.line} starts "
        f'"{first.name[:40]}", and no such image is {place}. '
        "If it is a list, give the images' folder with --images."
    )


def _parts_in_paths(rows: Sequence[Row], where: str) -> NDArray[np.uint8] | None:
    """The parts, if paths lead through folders such as train/ and test/ that are not simply their classes."""
    ways = [(tuple(row.name.replace("\\", "/").split("/")[:-1]), row.label) for row in rows]
    distinct = set(ways)
    shared = len(os.path.commonprefix([way for way, _ in distinct]))  # noqa: RUF071 (by steps)
    folders = {(way, label): _part_folder(way[shared:], label) for way, label in distinct}
    parts = {way: part_meant(folder) for way, folder in folders.items()}
    held_out = {label for (_, label), part in parts.items() if part}
    others = {label for (_, label), part in parts.items() if not part}
    if not held_out:
        return None
    names_train = Part.TRAIN in parts.values()
    if not names_train and others and held_out.isdisjoint({"", *others}):  # the folder is a class after all
        return None
    for row, way in zip(rows, ways, strict=True):
        if names_train and parts[way] is None and row.label:
            raise DataError(
                f"{where}, line {row.line}: {row.name} is in no train, val or test folder, though other "
                'files are. Add a column "split" with train, val, test or exclude.'
            )
    return np.array([parts[way] or Part.TRAIN for way in ways], np.uint8)


def _part_folder(way: Sequence[str], label: str) -> str:
    """The folder on the way to a file that says most plainly which part it is in, or ""."""
    steps = list(way)
    if label in steps:  # the folder of a class, which may be named train
        steps.remove(label)
    meant = [step for step in steps if part_meant(step) is not None]
    return max(meant, key=is_plain_part, default="")


def list_bytes(pairs: Iterable[tuple[str, str]]) -> bytes:
    """`file label` lines, with a tab between them if a space would be unclear to other programs."""
    pairs = list(pairs)
    gap = "\t" if any(" " in name or " " in label for name, label in pairs) else " "
    return "".join(f"{name}{gap}{label}\n" if label else f"{name}\n" for name, label in pairs).encode()


def companions(path: Path) -> list[Path]:
    return [path.with_name(os.fsdecode(f"{_plain_name(path.stem)}_images".encode()))]


def write(export: Export, path: Path) -> None:
    export.note_lost_groups()
    dataset, namer, (images,) = export.dataset, Namer(), companions(path)
    stored = [*dataset.classes] if _survive(dataset.classes) else [str(number) for number in export.numbers]
    pairs = []

    def files() -> Iterator[tuple[str, bytes]]:
        for row, data, suffix in export.files():
            folder = f"{PART_NAMES[dataset.parts[row]]}/" * (len(export.parts) > 1)
            name = namer.image(folder, dataset, row, suffix, _plain_name)
            label = dataset.labels[row]
            pairs.append((f"{readable(images.name)}/{name}", "" if label == UNLABELLED else stored[label]))
            yield name, data

    save_files(images, files())
    path.write_bytes(list_bytes(pairs))
    export.save_names(path, stored)


def _plain_name(name: str) -> str:
    """Without what could be taken for the end of the name on a line."""
    return re.sub(r"[,;'.#=+@\u2028\u2029\x85，：]|^-", "_", safe_name(name))


def _survive(classes: Sequence[str]) -> bool:
    """Whether these names come back from a list as they went in."""
    plain = all(
        re.fullmatch(r"\w([\w .()+'-]*[\w.)+])?|-\d+", name) and not is_image_name(name) for name in classes
    )
    return plain and tidy_labels(list(classes)) == list(classes)
