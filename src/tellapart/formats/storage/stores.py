"""Getting at stored bytes: unpacking within limits, and reading images only when they are wanted."""

import io
import math
import re
import tempfile
import threading
import weakref
import zlib
from collections.abc import Generator, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Original
from tellapart.core.errors import DataError
from tellapart.core.limits import FREE_EXPANSION_BYTES, MAX_EXPANSION, MAX_RECORD_BYTES
from tellapart.core.scratch import scratch_space
from tellapart.formats.storage.nodes import DiskNode, Node, reasons

MAPPED_BYTES = 2**26  # above this, a stored array is mapped, and unpacked data goes to a temporary file
_STEP = 2**20
_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b\x08",
    "bz2": rb"BZh[1-9]1AY",
    "lzma": rb"\xfd7zXZ\0",
    "zlib": rb"x[\x01\x9c\xda]",
}


def compression_of(head: bytes) -> str | None:
    if is_record_header(head):  # a record's length can look like any of the marks
        return None
    return next((name for name, start in _COMPRESSIONS.items() if re.match(start, head)), None)


def is_record_header(head: bytes) -> bool:
    """Whether a TFRecord's length and its checksum stand here."""
    is_length = len(head) >= 12 and head[5:8] == bytes(3)
    return is_length and masked_crc(head[:8]) == int.from_bytes(head[8:12], "little")


def masked_crc(data: bytes) -> int:
    import google_crc32c

    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def check_expansion(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise DataError(
            f"it unpacks to over {FREE_EXPANSION_BYTES >> 20} MB and over {MAX_EXPANSION} times its size, "
            "which is the limit. If you trust it, unpack it and give the result"
        )


def pieces(node: Node, step: int = _STEP) -> Generator[bytes]:
    """The file's bytes, decompressed if need be."""
    compression = compression_of(node.read(16))
    with reasons(), node.open() as raw:
        if compression == "zlib":
            stream = _inflate(raw, step)
        else:
            # `read1` gives what comes before a fault, where `read` would drop it.
            read = import_module(compression).open(raw).read1 if compression else raw.read
            stream = iter(lambda: read(step), b"")
        unpacked = 0
        for piece in stream:
            unpacked += len(piece)
            check_expansion(unpacked, raw.tell())
            yield piece


def _inflate(raw: IO[bytes], step: int) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    while not inflater.eof:
        packed = inflater.unconsumed_tail or raw.read(step)
        piece = inflater.decompress(packed, step)
        if piece:
            yield piece
        elif not packed:
            raise EOFError("the compressed data ends early")


def open_packed(path: Path) -> IO[bytes]:
    """A new file to write, through gzip if its name says so."""
    if path.name.lower().endswith((".gz", ".tgz")):
        return import_module("gzip").open(path, "xb", compresslevel=3)
    return path.open("xb")


class StoredBytes:
    """Bytes that any thread can read at any place: a file on disk, or a temporary file that can grow."""

    def __init__(self, path: str | None = None, size: int = 0) -> None:
        self.path, self.size = path, size
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._unwritten = bytearray()

    @classmethod
    def of(cls, node: Node) -> StoredBytes:
        """A file's content: where it lies if it can be, or else unpacked."""
        with reasons(node.source):
            if isinstance(node, DiskNode) and not compression_of(node.read(16)):
                return cls(node.source, node.size())
            return cls.holding(pieces(node))

    @classmethod
    def holding(cls, content: Iterator[bytes]) -> StoredBytes:
        store = cls()
        for piece in content:
            store.add(piece)
        return store

    def add(self, data: bytes) -> Span:
        self._unwritten += data
        self.size += len(data)
        if len(self._unwritten) > (_STEP if self._file else MAPPED_BYTES):
            self._write()
        return Span(self, self.size - len(data), len(data))

    def _write(self) -> IO[bytes]:
        if self._unwritten or self._file is None:
            with scratch_space() as folder:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                self._file.seek(0, io.SEEK_END)
                self._file.write(self._unwritten)
                self._file.flush()
            self._unwritten = bytearray()
        return self._file

    def read(self, start: int, count: int) -> bytes:
        count = max(0, min(count, self.size - start))
        if self.path:  # opened each time, because a dataset may have more shards than a process has handles
            with reasons(), open(self.path, "rb") as file:  # noqa: PTH123
                file.seek(start)
                return file.read(count)
        if self._file is None:
            return bytes(memoryview(self._unwritten)[start : start + count])
        with self._lock:
            self._write().seek(start)
            return self._file.read(count)

    def chunks(self) -> Iterator[bytes]:
        return (self.read(start, _STEP) for start in range(0, self.size, _STEP))

    def open(self, start: int = 0, size: int | None = None) -> IO[bytes]:
        """A stretch of the bytes as a file of its own."""
        return io.BufferedReader(_Window(self, start, self.size - start if size is None else size), 2**16)

    def array(self, start: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        size = math.prod(shape) * dtype.itemsize
        if size > MAPPED_BYTES:
            return np.asarray(np.memmap(self.path or self._write(), dtype, "r", start, shape))
        data = self.read(start, size) if self.path or self._file else memoryview(self._unwritten)[start:]
        return np.frombuffer(data, dtype, math.prod(shape)).reshape(shape)


class _Window(io.RawIOBase):
    def __init__(self, store: StoredBytes, start: int, size: int) -> None:
        self._store, self._start, self._size, self._place = store, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = max(0, (0, self._place, self._size)[whence] + offset)
        return self._place

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._place
        data = self._store.read(self._start + self._place, left if size < 0 else min(size, left))
        self._place += len(data)
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class Span(NamedTuple):
    store: StoredBytes
    start: int
    size: int

    def read(self) -> bytes:
        if self.size > MAX_RECORD_BYTES:
            raise DataError(f"the image is over the limit of {MAX_RECORD_BYTES >> 20} MB")
        return self.store.read(self.start, self.size)


class OnDemand(Sequence[Original]):
    """Originals, of which files and spans are read each time they are asked for. That may raise DataError."""

    def __init__(self, items: Sequence[Node | Span | Original]) -> None:
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return OnDemand(self.items[row])
        item = self.items[row]
        return item.read() if isinstance(item, Node | Span) else item
