"""Zip files."""

import os
import zipfile
from functools import partial
from pathlib import Path

from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.archives import Entry, decode_paths, tree
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import StoredBytes, check_expansion
from tellapart.formats.writing.export import Export
from tellapart.formats.writing.folder_files import folder_files

_ENCRYPTED, _UTF8_NAMES = 0x1, 0x800
_READ_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}
_OTHER_METHODS = {9: "Deflate64", 93: "Zstandard", 95: "XZ", 96: "WinZip's JPEG method", 98: "PPMd"}


def open_zip(store: StoredBytes, source: str) -> zipfile.ZipFile:
    """zipfile never gives more of a member than its stated size, so the sizes can be checked first."""
    with reasons(source):
        archive = zipfile.ZipFile(store.open())
        check_expansion(sum(member.file_size for member in archive.infolist()), store.size)
        if any(member.flag_bits & _ENCRYPTED for member in archive.infolist()):
            raise DataError("it has a password. Unpack it and give the folder")
        if unread := {member.compress_type for member in archive.infolist()} - _READ_METHODS:
            method = min(unread)
            raise DataError(
                f"it is compressed with {_OTHER_METHODS.get(method, f'method {method}')}, which tellapart "
                "does not read. Unpack it, with 7-Zip for example, and give the folder"
            )
    return archive


def unpack(node: Node, options: ReadOptions) -> tuple[Node, list[str]]:
    archive = open_zip(StoredBytes.of(node), node.source)
    names = {member: member.filename for member in archive.infolist()}
    unmarked = [member for member in names if not _has_unicode_name(member)]
    # zipfile takes an unmarked name for CP437, which gives back any bytes unharmed.
    stored = [member.orig_filename.encode("cp437") for member in unmarked]
    texts, notes = decode_paths(stored, node, options.encoding, in_zip=True)
    names.update(zip(unmarked, texts, strict=True))
    entries = (Entry(name, member.file_size, partial(archive.open, member)) for member, name in names.items())
    return tree(node, entries), notes


def _has_unicode_name(member: zipfile.ZipInfo) -> bool:
    """Whether the name is marked as UTF-8, or zipfile has taken it from the Unicode Path field."""
    is_marked = bool(member.flag_bits & _UTF8_NAMES)
    return is_marked or member.filename != member.orig_filename.replace(os.sep, "/")


def write(export: Export, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:  # stored, because most images are compressed already
        for name, data in folder_files(export):
            archive.writestr(name, data)
