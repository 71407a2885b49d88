"""Room on disk for what is too large for memory. The system removes these files however the process ends."""

import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np

from tellapart.core.cache import cache_folder
from tellapart.core.dataset import Pixels
from tellapart.core.errors import OutputError

IN_MEMORY_BYTES = 2**30  # a larger array is mapped, so that the system can page it out


@contextmanager
def scratch_space() -> Iterator[str]:
    """Yield the folder for temporary files, and explain a failure to write there."""
    folder = cache_folder("scratch")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield str(folder)
    except OSError as error:
        raise OutputError(
            f"Cannot keep temporary data in {folder}: {error.strerror or error}. "
            "Free some space, or set TELLAPART_CACHE to a folder on a larger disk."
        ) from error


def allocate(shape: tuple[int, ...]) -> Pixels:
    """An array to fill: in memory, or in a mapped temporary file if it is large."""
    size = math.prod(shape)
    if size <= IN_MEMORY_BYTES:
        return np.empty(shape, np.uint8)
    with scratch_space() as folder, tempfile.TemporaryFile(dir=folder) as file:
        _reserve(file, size, folder)
        return np.asarray(np.memmap(file, np.uint8, "r+", shape=shape))


def _reserve(file: IO[bytes], size: int, folder: str) -> None:
    """Claim the space now: a disk that fills under a mapped file kills the process without a message."""
    free = shutil.disk_usage(folder).free
    if free < size:
        raise OSError(f"the images need {size / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free")
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size)
    else:
        file.truncate(size)
