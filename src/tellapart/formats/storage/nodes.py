"""Files and folders, alike whether they lie on disk or in an archive."""

# os.path is several times quicker than pathlib, which shows on a folder of many thousands of files.
# ruff: noqa: PTH100, PTH112, PTH113, PTH114, PTH116, PTH118, PTH119, PTH120, PTH123

import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from tellapart.core.errors import DataError, TellapartError
from tellapart.core.limits import MAX_RECORD_BYTES
from tellapart.imaging.signatures import SIGNATURE_BYTES, image_kind

# What operating systems and editors leave behind.
_CLUTTER = re.compile(
    r"\.|~\$|(__MACOSX|__pycache__|(eh)?thumbs\.db|desktop\.ini|@eaDir|\$RECYCLE\.BIN|lost\+found"
    r"|System Volume Information|Icon\r|.*:Zone\.Identifier)$",
    re.IGNORECASE,
)
_LARGE_BYTES = 2**25
_DIGITS = re.compile(r"[0-9]+")


def natural_order(name: str) -> tuple[str, str]:
    """A sort key that puts 2 before 10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), name), name


def is_clutter(name: str) -> bool:
    return _CLUTTER.match(name) is not None


class Node(ABC):
    """A file or a folder. Its errors give only the reason; the caller adds `source`."""

    __slots__ = ("is_folder", "name", "source")
    name: str
    source: str
    is_folder: bool

    @property
    @abstractmethod
    def parent(self) -> Node: ...

    @abstractmethod
    def children(self) -> list[Node]:
        """In natural order, without clutter."""

    @abstractmethod
    def find(self, relative: str) -> Node | None:
        """The file or folder at this path, which has forward slashes."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def open(self) -> IO[bytes]: ...

    def real_place(self) -> Path | None:
        """Where this is once links are followed, if links can lead here."""
        return None

    def read(self, count: int = -1) -> bytes:
        """Only an image or a small file can be read whole."""
        with reasons():
            size = self.size()
            if count < 0 and size > MAX_RECORD_BYTES:
                raise DataError(f"the file is over the limit of {MAX_RECORD_BYTES >> 20} MB")
            if count < 0 and size > _LARGE_BYTES and not image_kind(self.read(SIGNATURE_BYTES)):
                raise DataError("not an image of a known kind")
            with self.open() as file:
                return file.read(count)


@contextmanager
def reasons(source: str = "") -> Iterator[None]:
    """Explain a failure to get a file's bytes. With `source`, the message names the file as well."""
    try:
        yield
    except Exception as error:  # every archive and compression library has errors of its own
        if isinstance(error, TellapartError) and not (source and isinstance(error, DataError)):
            raise
        if isinstance(error, DataError):
            reason = str(error)
        elif isinstance(error, OSError) and error.strerror:
            reason = f"it cannot be opened ({error.strerror.lower()})"
        elif isinstance(error, NotImplementedError):
            reason = f"it uses a feature that is not supported ({error}); save it with standard settings"
        elif isinstance(error, MemoryError):
            reason = "there is not enough memory for it; split it into smaller files"
        else:
            reason = f"it is damaged or cut short ({error}); copy or download it again"
        raise DataError(f"Cannot read {source}: {reason}." if source else reason) from error


class DiskNode(Node):
    __slots__ = ()

    def __init__(self, path: str, name: str = "", is_folder: bool | None = None) -> None:
        self.source = path
        self.name = name or os.path.basename(path if is_folder is False else os.path.abspath(path))
        self.is_folder = os.path.isdir(path) if is_folder is None else is_folder

    @property
    def parent(self) -> Node:
        return DiskNode(os.path.dirname(self.source) or os.curdir)

    def children(self) -> list[Node]:
        with reasons(), os.scandir(self.source) as entries:
            found = {entry.name: _holds_files(entry) for entry in entries if not is_clutter(entry.name)}
        start = self._start()
        return [DiskNode(start + name, name, found[name]) for name in sorted(found, key=natural_order)]

    def find(self, relative: str) -> Node | None:
        path = os.path.join(self._start(), relative.replace("/", os.sep))
        if os.path.isfile(path):  # as is usual; it spares asking the system again
            return DiskNode(path, is_folder=False)
        return DiskNode(path) if os.path.lexists(path) else None

    def size(self) -> int:
        try:
            status = os.stat(self.source)
        except OSError as error:
            if os.path.islink(self.source):
                raise DataError("the link is broken") from error
            raise
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            raise DataError("a folder, not a file" if stat.S_ISDIR(status.st_mode) else "not a plain file")
        return status.st_size

    def open(self) -> IO[bytes]:
        return open(self.source, "rb", buffering=0)

    def real_place(self) -> Path:
        return Path(os.path.realpath(self.source))

    def _start(self) -> str:
        return "" if self.source == os.curdir else os.path.join(self.source, "")


def _holds_files(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


class Member(Node):
    """A file or a folder in an archive. One without an opener is a folder."""

    __slots__ = ("_inside", "_opener", "_parent", "_size")

    def __init__(
        self,
        name: str,
        source: str,
        parent: Member | None = None,
        opener: Callable[[], IO[bytes]] | None = None,
        size: int = 0,
    ) -> None:
        self.name, self.source, self.is_folder = name, source, opener is None
        self._parent, self._opener, self._size = parent, opener, size
        self._inside: dict[str, list[Member]] = {}  # an archive may hold one name twice
        if parent is not None:
            parent._inside.setdefault(name, []).append(self)

    @property
    def parent(self) -> Node:
        return self._parent or self

    def children(self) -> list[Node]:
        names = sorted((name for name in self._inside if not is_clutter(name)), key=natural_order)
        return [member for name in names for member in self._inside[name]]

    def find(self, relative: str) -> Node | None:
        node = self
        for step in relative.split("/"):
            if step == "..":
                node = node._parent or node
            elif step in node._inside:
                node = node._inside[step][-1]
            elif step not in ("", "."):
                return None
        return node

    def size(self) -> int:
        return self._size

    def open(self) -> IO[bytes]:
        if self._opener is None:
            raise DataError("a folder, not a file")
        return self._opener()
