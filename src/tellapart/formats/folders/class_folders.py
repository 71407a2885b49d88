"""Images in folders that are named for their classes."""

from collections.abc import Sequence
from pathlib import Path

from tellapart.core.dataset import Dataset
from tellapart.formats.building import build
from tellapart.formats.folders.folder_roles import interpret
from tellapart.formats.folders.walking import Found
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import OnDemand
from tellapart.formats.text import mend_names
from tellapart.formats.writing.export import Export
from tellapart.formats.writing.folder_files import folder_files, save_files


def from_images(top: Node, images: Sequence[Found], options: ReadOptions) -> Dataset:
    places, notes = interpret({found.folders for found in images})
    names = (label for label, _ in places.values())
    mended = mend_names(names, options.encoding, f"A folder name in {top.source}")
    labels = [places[found.folders].label for found in images]
    return build(
        top,
        "class folders" if any(labels) else "loose images",
        OnDemand([found.node for found in images]),
        [mended.get(label, label) for label in labels],
        sources=[found.node.source for found in images],
        parts=[places[found.folders].part for found in images],
        notes=notes,
    )


def write(export: Export, path: Path) -> None:
    export.note_lost_groups()
    save_files(path, folder_files(export))
