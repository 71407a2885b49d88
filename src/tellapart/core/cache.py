"""The user's cache folder. Whatever tellapart keeps in it can be made again; anything else is left alone."""

import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import xxhash
from platformdirs import user_cache_path

from tellapart.core.errors import OutputError
from tellapart.core.files import atomic_write
from tellapart.core.partials import remove_abandoned

_DIGEST_BYTES = 16
_NAME = re.compile(r"([0-9a-f]{16}[\w:]*-)?[0-9a-f]{32}(\.log)?")  # cached files are named for hashes


def cache_folder(name: str) -> Path:
    """The folder for one kind of cached file. It may not exist yet."""
    return Path(os.environ.get("TELLAPART_CACHE") or user_cache_path("tellapart")) / name


def recall(path: Path) -> bytes | None:
    """What `keep` wrote, unless it is gone or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    body = content[_DIGEST_BYTES:]
    return body if xxhash.xxh3_128_digest(body) == content[:_DIGEST_BYTES] else None


def keep(path: Path, content: bytes, limit_bytes: int) -> bool:
    """Write a file with its checksum, and trim its folder. Tells whether it could be written."""
    if written := try_writing(path, xxhash.xxh3_128_digest(content), content):
        trim(path.parent, limit_bytes, lambda file: recall(file) is not None)
    return written


def try_writing(path: Path, *pieces: bytes) -> bool:
    """A cache that cannot be written costs time in the next run, not this run."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.writelines(pieces)
    except OSError, OutputError:
        return False
    return True


def trim(folder: Path, limit_bytes: int, is_ours: Callable[[Path], bool]) -> None:
    """Delete the cached files that were written longest ago until the rest fit. The newest stays.

    The folder may hold the user's files too. So a file goes only if it is named as cached files are, and
    `is_ours` knows it by its content.
    """
    remove_abandoned(folder)
    files = []
    for path in folder.glob("*"):
        with suppress(OSError):  # another process may be trimming too
            if _NAME.fullmatch(path.name) and stat.S_ISREG((status := path.lstat()).st_mode):
                files.append((status.st_mtime, status.st_size, path))
    total = 0
    for rank, (_, size, path) in enumerate(sorted(files, reverse=True)):
        total += size
        with suppress(OSError):
            if rank and total > limit_bytes and is_ours(path):
                path.unlink()
