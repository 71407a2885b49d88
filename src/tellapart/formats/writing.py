"""Putting a written dataset in place: whole or not at all, and over nothing that should stay."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from tellapart.core.errors import DataError, OutputError, UsageError
from tellapart.core.files import partial_beside, unwritable
from tellapart.formats.class_names import SIDE_SUFFIX
from tellapart.formats.export import Export
from tellapart.formats.nodes import DiskNode
from tellapart.formats.table import FOLDER, FORMATS, IDX, Format
from tellapart.formats.walking import walk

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
    beside = format.module.companions(path) if hasattr(format.module, "companions") else []
    return [*beside, path.with_name(path.name + SIDE_SUFFIX), path]


def check_targets(paths: list[Path], overwrite: bool) -> None:
    if os.path.realpath(paths[-1]) == os.path.realpath(os.curdir):
        raise OutputError(f"{paths[-1]} is the current folder, which cannot be replaced. Name a new folder.")
    for path in reversed(paths):
        if not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir())):
            continue
        if not overwrite:
            raise OutputError(f"{path} exists. Choose another name, or replace it with --overwrite.")
        if path.is_dir() and _holds_more_than_data(path):
            raise OutputError(
                f"{path} holds more than a dataset, so it is not replaced. Choose another name."
            )


def _holds_more_than_data(folder: Path) -> bool:
    if any(not path.name.startswith((".DS_Store", "._")) for path in folder.rglob(".*")):
        return True
    return any(kind is not IDX for _, kind in walk(DiskNode(str(folder))).others)


def write(export: Export, path: Path, format: Format) -> list[Path]:
    """Write in a hidden folder, then move everything into place. Gives what was made."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        (stage := partial_beside(path)).mkdir()
        try:
            (stage / "new").mkdir()
            format.module.write(export, stage / "new" / path.name)
            if not export.written:
                first = export.skipped[0]
                raise DataError(f"None of the images can be read. {first.source}: {first.reason}.")
            return _swap(targets(path, format), stage)
        finally:
            shutil.rmtree(stage, ignore_errors=True)
    except OSError as error:
        raise unwritable(path, error) from error


def _swap(paths: list[Path], stage: Path) -> list[Path]:
    """The output itself leaves first and arrives last, so it never stands beside another's files."""
    made = [path for path in paths if (stage / "new" / path.name).exists()]
    moves = [
        (path, stage / f"old-{place}") for place, path in enumerate(reversed(paths)) if os.path.lexists(path)
    ]
    moves += [(stage / "new" / path.name, path) for path in made]
    for path in made:
        if (stage / "new" / path.name).is_file():
            with (stage / "new" / path.name).open("r+b") as file:
                os.fsync(file.fileno())
    done = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            with suppress(OSError):
                target.rename(source)
        raise
    return made[::-1]
