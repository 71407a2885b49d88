"""The user's cache folder. Everything in it can be made again."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """The folder for one kind of cached file. It may not exist yet."""
    return Path(os.environ.get("TELLAPART_CACHE") or user_cache_path("tellapart")) / name


def trim(folder: Path, limit_bytes: int) -> None:
    """Delete the files under `folder` that were written longest ago until the rest fit. The newest stays."""
    files = []
    for path in folder.rglob("*"):
        with suppress(OSError):  # another process may be trimming too
            if path.is_file():
                status = path.stat()
                files.append((status.st_mtime, status.st_size, path))
    total = 0
    for rank, (_, size, path) in enumerate(sorted(files, reverse=True)):
        total += size
        if rank and total > limit_bytes:
            with suppress(OSError):
                path.unlink()
