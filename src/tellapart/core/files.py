"""Writing outputs so that a file is complete or absent."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO

from tellapart.core.errors import OutputError, UsageError


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only once the block has ended without an error."""
    target = path.resolve()
    partial = target.with_name(f".tellapart-{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        if partial.exists():
            partial.unlink()


def check_writable(path: Path) -> None:
    """Refuse now an output that `atomic_write` would fail on after the work is done."""
    try:
        if path.is_dir():
            raise OutputError(f"Cannot write {path}: it is a folder. Give a file name.")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise OutputError(f"Cannot write {path}: it is read-only or not a plain file. Choose another.")
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: Path, error: OSError) -> OutputError:
    return OutputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.")


def protect_inputs(output: Path, inputs: Iterable[str | os.PathLike[str]], mark: bytes) -> None:
    """Refuse to write over an input. In an input folder, only an earlier output, known by `mark`, may go."""
    if not output.is_file():
        return
    for path in map(Path, inputs):
        inside = path.resolve() in output.resolve().parents
        if (path.exists() and output.samefile(path)) or (inside and mark not in _opening(output)):
            raise UsageError(f"{output} is part of this command's input. Choose another name for the output.")


def protect_other_kinds(output: Path, suffix: str, mark: bytes) -> None:
    """Refuse to replace a file of another kind. It may be one that an input refers to, such as its labels."""
    if output.is_file() and output.suffix.lower() != suffix and mark not in (_opening(output) or mark):
        raise UsageError(
            f"{output} exists and may be an input. Give the output a name that ends in {suffix}."
        )


def unused_path(stem: str, suffix: str) -> Path:
    """`stem.suffix` in the current folder, numbered if that is taken."""
    paths = (Path(f"{stem}-{number}{suffix}" if number > 1 else stem + suffix) for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)
