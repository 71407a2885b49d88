"""A dataset as the files of class folders, for a folder or an archive."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tellapart.core.dataset import UNLABELLED, Part
from tellapart.formats.class_names import SIDE_NAME
from tellapart.formats.folders.folder_roles import Place, interpret, is_storage_folder
from tellapart.formats.parts import PART_NAMES
from tellapart.formats.writing.export import Export
from tellapart.formats.writing.file_names import Namer, safe_name


def write(export: Export, path: Path) -> None:
    save_files(path, folder_files(export))


def folder_files(export: Export) -> Iterator[tuple[str, bytes]]:
    """Each file's path, with forward slashes, and its content."""
    export.note_lost_groups()
    dataset, namer = export.dataset, Namer()
    folders = [namer.unique(safe_name(name)) for name in dataset.classes]
    ways = _ways(export, folders)
    meant = {way: Place([*folders, ""][label], Part(part)) for (label, part), way in ways.items()}
    if len(export.parts) == 1:
        meant = {way: Place(place.label) for way, place in meant.items()}
    # Classes named train and test would be read as parts, and images or part_1 would be doubted.
    if interpret(meant)[0] != meant or any(map(is_storage_folder, folders)):
        folders = [f"class{number}" for number in range(len(folders))]
        ways = _ways(export, folders)
    for row, data, suffix in export.files():
        way = ways[int(dataset.labels[row]), int(dataset.parts[row])]
        yield namer.image("".join(f"{step}/" for step in way), dataset, row, suffix), data
    if names := export.names(folders):
        yield SIDE_NAME, names


def _ways(export: Export, folders: list[str]) -> dict[tuple[int, int], tuple[str, ...]]:
    """The folders that lead to the images of each label and part."""
    labels, parts = export.dataset.labels[export.rows].tolist(), export.dataset.parts[export.rows].tolist()
    ways = {}
    for label, part in set(zip(labels, parts, strict=True)):
        way = () if label == UNLABELLED else (folders[label],)
        ways[label, part] = (PART_NAMES[part], *way) if len(export.parts) > 1 else way
    return ways


def save_files(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    made = set()
    for name, data in files:
        file = folder / os.fsdecode(name.encode())  # UTF-8 on disk, whatever the locale
        if file.parent not in made:
            file.parent.mkdir(parents=True, exist_ok=True)
            made.add(file.parent)
        with file.open("xb") as output:
            output.write(data)
