"""Writing a label list, and the folder of its images."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tellapart.core.dataset import UNLABELLED
from tellapart.core.files import readable
from tellapart.formats.parts import PART_NAMES
from tellapart.formats.tables.text_rows import is_image_name
from tellapart.formats.writing.export import Export
from tellapart.formats.writing.file_names import Namer, safe_name
from tellapart.formats.writing.folder_files import save_files

_PLAIN_LABEL = re.compile(r"\w([\w .()+'-]*[\w.)+])?|-\d+")


def companions(path: Path) -> list[Path]:
    return [path.with_name(os.fsdecode(f"{_plain_name(path.stem)}_images".encode()))]


def write(export: Export, path: Path) -> None:
    export.note_lost_groups()
    dataset, namer, (images,) = export.dataset, Namer(), companions(path)
    stored = export.label_cells(lambda name: _PLAIN_LABEL.fullmatch(name) and not is_image_name(name))
    pairs = []

    def files() -> Iterator[tuple[str, bytes]]:
        for row, data, suffix in export.files():
            folder = f"{PART_NAMES[dataset.parts[row]]}/" if len(export.parts) > 1 else ""
            name = namer.image(folder, dataset, row, suffix, _plain_name)
            label = dataset.labels[row]
            pairs.append((f"{readable(images.name)}/{name}", "" if label == UNLABELLED else stored[label]))
            yield name, data

    save_files(images, files())
    # A tab stands between the file and its label if a space would be unclear to other programs.
    gap = "\t" if any(" " in name + label for name, label in pairs) else " "
    lines = (f"{name}{gap}{label}\n" if label else f"{name}\n" for name, label in pairs)
    path.write_bytes("".join(lines).encode())
    export.save_names(path, stored)


def _plain_name(name: str) -> str:
    """Without what could be taken for the end of the name on a line."""
    return re.sub(r"[,;'.#=+@\u2028\u2029\x85，：]|^-", "_", safe_name(name))
