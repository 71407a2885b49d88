"""Tar files, compressed or not."""

import io
import posixpath
import tarfile
import time
from functools import partial
from pathlib import Path
from typing import IO

from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.archives import Entry, decode_paths, tree
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import StoredBytes, open_packed
from tellapart.formats.writing.export import Export
from tellapart.formats.writing.folder_files import folder_files

_LINKS_FOLLOWED = 8


def unpack(node: Node, options: ReadOptions) -> tuple[Node, list[str]]:
    store = StoredBytes.of(node)
    with reasons(node.source), tarfile.open(fileobj=store.open(), mode="r:", encoding="utf-8") as archive:
        members = [member for member in archive if not member.isdir()]
        if store.read(archive.offset, tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("its end mark is missing")  # tarfile stops at a damaged header without a word
    raw = [member.name.encode(errors="surrogateescape") for member in members]
    names, notes = decode_paths(raw, node, options.encoding)
    by_name = {posixpath.normpath(member.name): member for member in members}
    targets = (_target(member, by_name) for member in members)
    named = zip(names, targets, strict=True)
    entries = (Entry(name, target.size, partial(_open, store, target)) for name, target in named)
    return tree(node, entries), notes


def _target(member: tarfile.TarInfo, by_name: dict[str, tarfile.TarInfo]) -> tarfile.TarInfo:
    """Follow links, but only to other members."""
    for _ in range(_LINKS_FOLLOWED):
        if member.issym() or member.islnk():
            start = posixpath.dirname(member.name) if member.issym() else ""
            member = by_name.get(posixpath.normpath(posixpath.join(start, member.linkname)), member)
    return member


def _open(store: StoredBytes, member: tarfile.TarInfo) -> IO[bytes]:
    if not member.isreg() or member.issparse():
        raise DataError("not a plain file, nor a link to one in the archive")
    return store.open(member.offset_data, member.size)


def write(export: Export, path: Path) -> None:
    with open_packed(path) as file, tarfile.open(fileobj=file, mode="w|", encoding="utf-8") as archive:
        for name, data in folder_files(export):
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(data), int(time.time())
            archive.addfile(member, io.BytesIO(data))
