"""Hidden files that hold unfinished work, and the removal of those whose writer was killed.

A writer keeps its partial file open and locked. The system lets go of it when the process ends, however it
ends. So a partial file that nobody holds is litter, and the next command that writes there removes it.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_NAME = re.compile(r"\.tellapart-[0-9a-f]{12}\.partial")
_FOLDER_SUFFIX = ".folder"  # a partial folder belongs to the partial file of the same stem
_RENAMING_SECONDS = 10  # Windows cannot rename an open file, so a closed one may still be wanted this long


@contextmanager
def partial_file(folder: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """Yield a new hidden file, open for writing. Close and rename it to keep it; otherwise it is removed."""
    path, file = _create(folder)
    # The copy keeps the lock between closing and renaming.
    lock = None if sys.platform == "win32" else os.dup(file.fileno())
    try:
        with file:
            yield path, file
    finally:
        with suppress(OSError):
            path.unlink()
        if lock is not None:
            os.close(lock)


@contextmanager
def partial_folder(parent: Path) -> Iterator[Path]:
    """Yield a new hidden folder, which is removed with whatever is left in it."""
    with partial_file(parent) as (owner, _):
        folder = owner.with_suffix(_FOLDER_SUFFIX)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(folder: Path) -> None:
    """Remove what killed runs left in `folder`. The work of runs that are still going stays."""
    with suppress(OSError):
        for name in filter(_NAME.fullmatch, os.listdir(folder)):  # noqa: PTH208 (quicker on a large folder)
            with suppress(OSError):  # it is in use, another user's, or gone already
                _remove_unless_held(folder / name)


def _create(folder: Path) -> tuple[Path, BinaryIO]:
    """On Windows, `tempfile` would retry a read-only folder for hours."""
    while True:
        path = folder / f".tellapart-{os.urandom(6).hex()}.partial"
        file = path.open("xb")
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # on a drive without locks, nothing is ever taken for abandoned
                fcntl.flock(file, fcntl.LOCK_EX)
        if path.exists():  # another run may have removed it just before it was locked
            return path, file
        file.close()


def _remove_unless_held(path: Path) -> None:
    """Raises OSError if a writer holds the file."""
    if sys.platform == "win32":
        if time.time() - path.stat().st_mtime > _RENAMING_SECONDS:
            path.unlink()  # fails while the file is open
            shutil.rmtree(path.with_suffix(_FOLDER_SUFFIX), ignore_errors=True)
    else:
        import fcntl

        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(path.with_suffix(_FOLDER_SUFFIX), ignore_errors=True)
            path.unlink()
