"""A list of image files and their labels."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Skipped
from tellapart.core.errors import DataError
from tellapart.core.files import readable
from tellapart.core.limits import MAX_RECORD_BYTES
from tellapart.formats.building import build
from tellapart.formats.columns import tidy_labels
from tellapart.formats.export import Export
from tellapart.formats.file_names import Namer, safe_name
from tellapart.formats.folder_writing import save_files
from tellapart.formats.list_cells import is_image_name
from tellapart.formats.list_paths import resolve
from tellapart.formats.list_rows import Row, label_first, parse_list
from tellapart.formats.nodes import Node
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import PART_NAMES, part_named
from tellapart.formats.storage import OnDemand, Store
from tellapart.formats.text import decode_text
from tellapart.formats.walking import Found


def read_list(
    node: Node, store: Store, options: ReadOptions, known: Sequence[Found] | None = None
) -> Dataset:
    where = node.source
    if store.size > MAX_RECORD_BYTES:
        raise DataError(
            f"{where} is no table of pixels, and over the limit of {MAX_RECORD_BYTES >> 20} MB for a list."
        )
    text = decode_text(store.read(0, store.size), options.encoding, where)
    rows, parts, remarks = parse_list(text, where, options)
    if (turned := label_first(rows)) and not node.parent.find(rows[0].name):
        rows = turned if any(resolve([row.name for row in turned], node, options, known)[0]) else rows
    files, folder = resolve([row.name for row in rows], node, options, known)
    if not any(files):
        raise DataError(_nothing_found(where, rows[0], options))
    parts = parts or _parts_in_paths(rows)
    kept = [(place, file) for place, file in enumerate(files) if file]
    missing = [row for row, file in zip(rows, files, strict=True) if not file]
    remarks += [f"the images are in {folder}/"] * bool(folder)
    return build(
        node,
        "label list",
        OnDemand([file for _, file in kept]),
        [rows[place].label for place, _ in kept],
        sources=[file.source for _, file in kept],
        parts=[parts[place] for place, _ in kept] if parts else None,
        skipped=[Skipped(row.name, f"no such file (line {row.line} of {where})") for row in missing],
        notes=[f"{node.name}: {'; '.join(remarks)}."] if remarks else [],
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


def _parts_in_paths(rows: Sequence[Row]) -> list[Part] | None:
    """The parts, if every path leads through a folder such as train/ that is not simply its class."""
    ways = [(tuple(row.name.replace("\\", "/").split("/")[:-1]), row.label) for row in rows]
    found = {}
    for way, label in set(ways):
        steps = way[:-1] if way[-1:] == (label,) else way
        named = [part for step in steps if (part := part_named(step)) is not None]
        if not named:
            return None
        found[way, label] = named[-1]
    return [found[way] for way in ways] if len(set(found.values())) > 1 else None


def list_bytes(pairs: Iterable[tuple[str, str]]) -> bytes:
    """`file label` lines, with a tab between them if a space would be unclear to other programs."""
    pairs = list(pairs)
    gap = "\t" if any(" " in name or " " in label for name, label in pairs) else " "
    return "".join(f"{name}{gap}{label}\n" if label else f"{name}\n" for name, label in pairs).encode()


def companions(path: Path) -> list[Path]:
    return [path.with_name(os.fsdecode(f"{_plain_name(path.stem)}_images".encode()))]


def write(export: Export, path: Path) -> None:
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
