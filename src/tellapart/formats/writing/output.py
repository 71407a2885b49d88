"""Putting a written dataset in place: whole or not at all, and over nothing that should stay."""

import os
import re
from contextlib import suppress
from pathlib import Path

from tellapart.core.errors import DataError, OutputError, UsageError
from tellapart.core.files import move_if_free, unwritable
from tellapart.core.partials import partial_folder, remove_abandoned
from tellapart.formats.class_names import SIDE_SUFFIX
from tellapart.formats.folders.walking import walk
from tellapart.formats.registry import FOLDER, FORMATS, IDX, Format
from tellapart.formats.storage.nodes import DiskNode
from tellapart.formats.writing.export import Export

_ENDINGS = ".zip, .tar, .txt (a label list), .csv, .idx, .tfrecord, .npz or .parquet"


def format_for(output: str) -> Format:
    if output.endswith(("/", os.sep)):
        return FOLDER
    name = Path(output).name.lower()
    format = next((each for each in FORMATS if each.written_as and re.search(each.written_as, name)), None)
    if format is None and not Path(output).is_dir():
        raise UsageError(f"{output} names no format. End it with {_ENDINGS}; or with / for class folders.")
    return format or FOLDER


def targets(path: Path, format: Format) -> list[Path]:
    """The output, and the files beside it that the reader would take as belonging to it."""
    companions = format.function("companions")
    beside = companions(path) if companions else []
    return [*beside, path.with_name(path.name + SIDE_SUFFIX), path]


def check_targets(paths: list[Path], overwrite: bool) -> list[Path]:
    """Refuse what is in the way. Gives the paths that `overwrite` allows to be replaced."""
    if os.path.realpath(paths[-1]) == os.path.realpath(os.curdir):
        raise OutputError(f"{paths[-1]} is the current folder, which cannot be replaced. Name a new folder.")
    remove_abandoned(paths[-1].parent)
    taken = [path for path in reversed(paths) if _is_taken(path)]
    for path in taken:
        if not overwrite:
            raise OutputError(f"{path} exists. Choose another name, or replace it with --overwrite.")
        _check_replaceable(path)
    return taken


def _is_taken(path: Path) -> bool:
    return os.path.lexists(path) and not (path.is_dir() and not any(path.iterdir()))


def _check_replaceable(path: Path) -> None:
    if not path.is_dir():
        return
    holds_hidden_files = any(not each.name.startswith((".DS_Store", "._")) for each in path.rglob(".*"))
    if holds_hidden_files or any(kind is not IDX for _, kind in walk(DiskNode(str(path))).others):
        raise OutputError(f"{path} holds more than a dataset, so it is not replaced. Choose another name.")


def write(export: Export, path: Path, format: Format, replaceable: list[Path]) -> list[Path]:
    """Write in a hidden folder, then move everything into place. Gives what was made.

    Only `replaceable` paths are replaced. Whatever else has appeared in the meantime is someone's work.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial_folder(path.parent) as stage:
            (stage / "new").mkdir()
            format.function("write")(export, stage / "new" / path.name)
            if not export.written:
                first = export.skipped[0]
                raise DataError(f"None of the images can be read. {first.source}: {first.reason}.")
            return _swap(targets(path, format), replaceable, stage)
    except OSError as error:
        raise unwritable(path, error) from error


def _swap(paths: list[Path], replaceable: list[Path], stage: Path) -> list[Path]:
    """The output itself leaves first and arrives last, so it never stands beside another's files."""
    made = {path: stage / "new" / path.name for path in paths if (stage / "new" / path.name).exists()}
    for staged in filter(Path.is_file, made.values()):
        with staged.open("r+b") as file:
            os.fsync(file.fileno())
    moves = []
    for place, path in enumerate(reversed(paths)):
        if path in replaceable and os.path.lexists(path):
            _check_replaceable(path)
            moves.append((path, stage / f"old-{place}"))
        elif _is_taken(path):
            raise _appeared(path)
    moves += [(staged, path) for path, staged in made.items()]
    done = []
    try:
        for source, target in moves:
            _move(source, target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            with suppress(OSError, OutputError):
                _move(target, source)
        raise
    return list(made)[::-1]


def _move(source: Path, target: Path) -> None:
    """Rename, over nothing but an empty folder."""
    if target.is_dir():
        target.rmdir()
    if source.is_dir() or source.is_symlink():
        source.rename(target)  # the system puts a folder over neither a file nor a folder that has any
    elif not move_if_free(source, target):
        raise _appeared(target)


def _appeared(path: Path) -> OutputError:
    return OutputError(f"{path} appeared while the data was being written, and is kept. Choose another name.")
