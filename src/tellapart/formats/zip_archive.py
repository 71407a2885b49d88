"""Zip files."""

import zipfile
from functools import partial
from pathlib import Path

from tellapart.core.errors import DataError
from tellapart.formats.archives import Entry, tree
from tellapart.formats.export import Export
from tellapart.formats.folder_writing import folder_files
from tellapart.formats.nodes import Node, reasons
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage import Store, check_expansion
from tellapart.formats.text import decode_names

_ENCRYPTED, _UTF8_NAMES = 0x1, 0x800


def open_zip(store: Store, source: str) -> zipfile.ZipFile:
    """zipfile never gives more of a member than its stated size, so the sizes can be checked first."""
    with reasons(source):
        archive = zipfile.ZipFile(store.open())
        check_expansion(sum(member.file_size for member in archive.infolist()), store.size)
        if any(member.flag_bits & _ENCRYPTED for member in archive.infolist()):
            raise DataError("it has a password. Unpack it and give the folder")
    return archive


def unpack(node: Node, options: ReadOptions) -> Node:
    archive = open_zip(Store.of(node), node.source)
    members = archive.infolist()
    # zipfile takes a name that is not marked as UTF-8 for cp437, which gives back any bytes unharmed.
    unmarked = [member for member in members if not member.flag_bits & _UTF8_NAMES]
    raw = [member.orig_filename.encode("cp437") for member in unmarked]
    names = dict(
        zip(unmarked, decode_names(raw, options.encoding, f"A file name in {node.source}"), strict=True)
    )
    return tree(
        node,
        (
            Entry(names.get(member, member.filename), member.file_size, partial(archive.open, member))
            for member in members
        ),
    )


def write(export: Export, path: Path) -> None:
    export.note_lost_groups()
    with zipfile.ZipFile(path, "w") as archive:  # stored, because most images are compressed already
        for name, data in folder_files(export):
            archive.writestr(name, data)
