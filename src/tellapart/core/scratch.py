"""Room on disk for what is too large for memory. The system removes these files however the process ends."""

import math
import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tellapart.core.cache import cache_folder
from tellapart.core.dataset import Rows
from tellapart.core.errors import OutputError

IN_MEMORY_BYTES = 2**28  # a larger array is mapped, so that the system can page it out
STRETCH_BYTES = 2**24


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


def allocate(shape: tuple[int, ...], kind: DTypeLike = np.uint8) -> NDArray[Any]:
    """An array to fill: in memory, or in a mapped temporary file if it is large."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    if size <= IN_MEMORY_BYTES:
        return np.empty(shape, kind)
    with scratch_space() as folder, tempfile.TemporaryFile(dir=folder) as file:
        _reserve(file, size, folder)
        return np.asarray(np.memmap(file, kind, "r+", shape=shape))


def stretches(count: int, row_bytes: int) -> list[slice]:
    """`count` rows, in parts that are small enough to work on in memory."""
    step = max(1, STRETCH_BYTES // max(1, row_bytes))
    return [slice(start, start + step) for start in range(0, count, step)]


def take(array: NDArray[Any], rows: Rows) -> NDArray[Any]:
    """`array[rows]`, of any size. It may share the array's memory, so never write to it."""
    if len(rows) and array.flags.c_contiguous and (np.diff(rows) == 1).all():
        return array[rows[0] : rows[-1] + 1]
    taken = allocate((len(rows), *array.shape[1:]), array.dtype)
    for part in stretches(len(rows), array[:1].nbytes):
        taken[part] = array[rows[part]]
    return taken


def mapping_of(array: NDArray[Any]) -> mmap.mmap | None:
    """The pages of the file that an array is mapped from, if this system takes advice on them."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    shared = isinstance(array, np.memmap) and array.mode != "c"  # in that mode, changes are only in the pages
    return (
        array.base
        if shared and isinstance(array.base, mmap.mmap) and hasattr(mmap, "MADV_WILLNEED")
        else None
    )


def fetch(array: NDArray[Any], rows: Rows) -> None:
    """Start reading scattered rows of a mapped array together. One by one, a disk takes ten times as long."""
    if array.flags.c_contiguous and (pages := mapping_of(array)):
        size = array[:1].nbytes
        first = array.ctypes.data - np.frombuffer(pages, np.uint8).ctypes.data
        for start in (first + size * rows).tolist():
            slack = start % mmap.PAGESIZE
            pages.madvise(mmap.MADV_WILLNEED, start - slack, size + slack)


def _reserve(file: IO[bytes], size: int, folder: str) -> None:
    """Claim the space now: a disk that fills under a mapped file kills the process without a message."""
    free = shutil.disk_usage(folder).free
    if free < size:
        raise OSError(f"the job needs {size / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free")
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size)
    else:
        file.truncate(size)
