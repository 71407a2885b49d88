"""Writing outputs so that a file is complete or absent, and replaces no input."""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import BinaryIO

from tellapart.core.errors import OutputError, UsageError
from tellapart.core.partials import partial_file, remove_abandoned

ESCAPES = re.compile("[\udc80-\udcff]+")  # the bytes of a file name that the system could not decode
_REMEDIES = {
    errno.ENOSPC: "Free some space, or choose another place.",
    errno.EACCES: "Close it if another program has it open, or choose another place.",
}


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only once the block has ended without an error."""
    target = path.resolve()
    try:
        with partial_file(target.parent) as (partial, file):
            yield file
            _close_on_disk(file)
            partial.replace(target)
    except OSError as error:
        raise unwritable(path, error) from error


@dataclass(frozen=True)
class NewName:
    """A default output: `stem` and `suffix`, with a number between them if that name is taken."""

    stem: str  # may begin with a folder
    suffix: str

    def paths(self) -> Iterator[Path]:
        yield Path(self.stem + self.suffix)
        for number in count(2):
            yield Path(f"{self.stem}-{number}{self.suffix}")

    def first_free(self) -> Path:
        """For messages and checks. Another program may take it at any moment."""
        return next(path for path in self.paths() if not os.path.lexists(path))


def write_output(output: Path | NewName, content: bytes) -> Path:
    """Write a whole file, and tell where it went. A `NewName` never replaces anything."""
    if isinstance(output, NewName):
        return write_new(output.paths(), content)
    with atomic_write(output) as file:
        file.write(content)
    return output


@contextmanager
def claimed(name: NewName) -> Iterator[Path]:
    """Hold a name, as an empty file, for a quick writer that needs a path. It is given up if that fails."""
    check_writable(name.first_free())
    path = write_new(name.paths(), b"")
    try:
        yield path
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def write_new(paths: Iterator[Path], content: bytes) -> Path:
    """Write under the first of `paths` that is free at the moment when the file is complete."""
    path = next(paths)
    try:
        with partial_file(path.parent) as (partial, file):
            file.write(content)
            _close_on_disk(file)
            while not move_if_free(partial, path):
                path = next(paths)
    except OSError as error:
        raise unwritable(path, error) from error
    return path


def move_if_free(file: Path, target: Path) -> bool:
    """Rename a file unless `target` exists. Of two programs that try at once, one succeeds."""
    try:
        os.link(file, target)
    except FileExistsError:
        return False
    except OSError:  # USB sticks and some network drives have no hard links
        try:
            target.touch(exist_ok=False)
        except FileExistsError:
            return False
        file.replace(target)
    file.unlink(missing_ok=True)
    return True


def _close_on_disk(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
    file.close()


def check_writable(path: Path) -> None:
    """Refuse now an output that `atomic_write` would fail on after the work is done.

    It tries, because on Windows `os.access` knows neither a folder's rights nor that a file is open.
    On the way it removes what killed runs left in the folder.
    """
    try:
        if path.is_dir():
            raise OutputError(f"Cannot write {path}: it is a folder. Give a file name.")
        if path.is_file():
            path.open("r+b").close()
        elif path.exists():
            raise OutputError(f"Cannot write {path}: it is not a plain file. Choose another.")
        folder = path.resolve().parent
        remove_abandoned(folder)
        with partial_file(folder):
            pass
    except OSError as error:
        raise unwritable(path, error) from error


def is_writable(path: Path) -> bool:
    with suppress(OutputError):
        check_writable(path)
        return True
    return False


def unwritable(path: Path, error: OSError) -> OutputError:
    remedy = _REMEDIES.get(error.errno or 0, "Choose another place.")
    return OutputError(f"Cannot write {path}: {error.strerror or error}. {remedy}")


def protect_inputs(output: Path, inputs: Iterable[str | os.PathLike[str]], mark: bytes | None = None) -> None:
    """Refuse to replace an input, a folder that holds one, or anything in an input folder.

    Of the last kind, an earlier output may go. It is known by `mark`.
    """
    if not os.path.lexists(output):
        return
    target = output.resolve()
    for path in map(Path, inputs):
        real, link = path.resolve(), path.parent.resolve() / path.name
        same = path.exists() and output.exists() and output.samefile(path)
        if same or (real in target.parents and not has_mark(output, mark)):
            raise UsageError(f"{output} is part of this command's input. Choose another name for the output.")
        if real.is_relative_to(target) or (path.name != os.pardir and link.is_relative_to(target)):
            raise UsageError(
                f"Writing {output} would replace {path}, which is being read. Choose another name."
            )


def protect_other_kinds(output: Path, suffix: str, mark: bytes) -> None:
    """Refuse to replace a file of another kind. It may be one that an input refers to, such as its labels."""
    if output.is_file() and output.suffix.lower() != suffix and not has_mark(output, mark):
        raise UsageError(
            f"{output} exists and may be an input. Give the output a name that ends in {suffix}."
        )


def has_mark(path: Path, mark: bytes | None) -> bool:
    """Whether this is an earlier output, of the kind that has `mark` near its start, or an empty file."""
    return mark is not None and path.is_file() and mark in (_opening(path) or mark)


def readable(text: str) -> str:
    """Undo the escapes with which UTF-8 file names arrive where the locale has another encoding."""
    return ESCAPES.sub(lambda run: os.fsencode(run[0]).decode(errors="surrogateescape"), text)


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)
