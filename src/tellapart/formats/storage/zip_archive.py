"""Zip files."""

import struct
import zipfile
import zlib
from functools import partial
from pathlib import Path

from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.archives import Entry, Unpacked, decode_paths, tree
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import Store, check_expansion
from tellapart.formats.writing.export import Export
from tellapart.formats.writing.folder_files import folder_files

_ENCRYPTED, _UTF8_NAMES = 0x1, 0x800
_UNICODE_PATH = 0x7075  # an extra field: a version, the checksum of the stored name, and the name in UTF-8
_READ_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}
_OTHER_METHODS = {9: "Deflate64", 93: "Zstandard", 95: "XZ", 96: "WinZip's JPEG method", 98: "PPMd"}


def open_zip(store: Store, source: str) -> zipfile.ZipFile:
    """zipfile never gives more of a member than its stated size, so the sizes can be checked first."""
    with reasons(source):
        archive = zipfile.ZipFile(store.open())
        check_expansion(sum(member.file_size for member in archive.infolist()), store.size)
        if any(member.flag_bits & _ENCRYPTED for member in archive.infolist()):
            raise DataError("it has a password. Unpack it and give the folder")
        for method in {member.compress_type for member in archive.infolist()} - _READ_METHODS:
            raise DataError(
                f"it is compressed with {_OTHER_METHODS.get(method, f'method {method}')}, which tellapart "
                "does not read. Unpack it, with 7-Zip for example, and give the folder"
            )
    return archive


def unpack(node: Node, options: ReadOptions) -> Unpacked:
    archive = open_zip(Store.of(node), node.source)
    names = {member: _unicode_name(member) for member in archive.infolist()}
    unmarked = [member for member, name in names.items() if name is None]
    texts, notes = decode_paths(list(map(_stored_name, unmarked)), node, options.encoding, in_zip=True)
    names.update(zip(unmarked, texts, strict=True))
    entries = (
        Entry(name or "", member.file_size, partial(archive.open, member)) for member, name in names.items()
    )
    return Unpacked(tree(node, entries), notes)


def _stored_name(member: zipfile.ZipInfo) -> bytes:
    """zipfile takes a name that is not marked as UTF-8 for CP437, which gives back any bytes unharmed."""
    return member.orig_filename.encode("cp437")


def _unicode_name(member: zipfile.ZipInfo) -> str | None:
    """The member's name, if the archive says what it is in Unicode."""
    if member.flag_bits & _UTF8_NAMES:
        return member.filename
    extra = member.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        # The checksum differs if a program that does not know the field has renamed the member since.
        if kind == _UNICODE_PATH and field[:5] == struct.pack("<BI", 1, zlib.crc32(_stored_name(member))):
            return field[5:].decode(errors="replace") or None
    return None


def write(export: Export, path: Path) -> None:
    export.note_lost_groups()
    with zipfile.ZipFile(path, "w") as archive:  # stored, because most images are compressed already
        for name, data in folder_files(export):
            archive.writestr(name, data)
