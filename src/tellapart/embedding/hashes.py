"""Checking downloaded files against the hashes that the hub gave for them."""

import hashlib
import os
import re
from functools import lru_cache
from pathlib import Path

from tellapart.embedding.backbone import FILES, HASHES, REVISIONS, TENSORS

_SHA256_DIGITS = 64  # the hub gives a large file's SHA-256, and a small file's SHA-1 as git computes it
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def is_intact(folder: Path, repository: str) -> bool:
    """Whether the files in this folder of the hub's cache are the ones that were published."""
    pinned = HASHES[repository] if folder.name == REVISIONS.get(repository) else {}
    for name in FILES:
        expected = pinned.get(name) or _hash_in_link(folder / name)
        if expected and not _has_hash(folder / name, expected):
            return False
    return True


def is_pinned_copy(tensors: Path) -> bool:
    """Whether this file, wherever it lies, holds the weights of a default backbone."""
    return any(_has_hash(tensors, hashes[TENSORS]) for hashes in HASHES.values())


def _hash_in_link(path: Path) -> str | None:
    """The hub's cache links each file to one that is named for its hash, where the system has links."""
    name = path.readlink().name if path.is_symlink() else ""
    return name if _HASH.fullmatch(name) else None


def _has_hash(path: Path, expected: str) -> bool:
    try:
        status = path.stat()
        version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return _hash_of(path.absolute(), version, large=len(expected) == _SHA256_DIGITS) == expected
    except OSError:
        return False


@lru_cache
def _hash_of(path: Path, version: tuple[int, ...], *, large: bool) -> str:
    """A run asks for its backbone several times. The file is read again only if `version` has changed."""
    with path.open("rb") as file:
        git_header = b"blob %d\0" % os.fstat(file.fileno()).st_size
        digest = hashlib.sha256() if large else hashlib.sha1(git_header, usedforsecurity=False)
        return hashlib.file_digest(file, lambda: digest).hexdigest()
