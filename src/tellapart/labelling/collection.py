"""The images of a folder, known by their content so that an answer follows a renamed file."""

import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import xxhash

from tellapart import formats
from tellapart.core.dataset import UNLABELLED, Dataset, Original, Part, Rows, Skipped
from tellapart.core.errors import DataError, UsageError
from tellapart.formats.building import build
from tellapart.formats.folders.walking import walk
from tellapart.formats.storage.nodes import DiskNode, natural_order
from tellapart.formats.storage.stores import OnDemand
from tellapart.imaging.batches import each_image
from tellapart.labelling.answers import Answers
from tellapart.labelling.filing import filing_of, read_sorted
from tellapart.labelling.history import recorded_classes
from tellapart.labelling.store import AnswerLog


def key_of(content: Original) -> str:
    """What an image is known by: a hash of its file's bytes. Pixels that are in no file have none."""
    return xxhash.xxh3_128_hexdigest(content) if isinstance(content, bytes) else ""


def read_folder(folder: Path, ignore_labels: bool, store: Path | None) -> Dataset:
    """The folder's image files, of which there may be none, with any labels that they have.

    If its labels are to be ignored, a list of them that cannot be read is no obstacle.
    `store` is the file of its answers, which may not exist yet.
    """
    if folder.is_file():
        raise DataError(f"{folder} is not a folder. Unpack it into one with `tellapart convert`.")
    accepted = recorded_classes(AnswerLog(store).since(0)) if store and store.exists() else []
    try:
        dataset = read_sorted(folder, formats.ReadOptions(), accepted)
    except DataError:
        top = DiskNode(str(folder))
        if top.is_folder and not walk(top).images:
            return build(top, "loose images", OnDemand([]))
        if not ignore_labels:
            raise
        dataset = formats.read(folder, formats.ReadOptions(by_folder=True))
    if not os.path.lexists(dataset.sources[0]):
        raise DataError(f"{folder} holds {dataset.format} data. Make image files with `tellapart convert`.")
    inside = os.path.join(folder, "")  # noqa: PTH118 (for its closing slash)
    for source in map(os.path.normpath, dataset.sources):
        if not source.startswith(inside):
            raise DataError(f"A list in {folder} names {source}, outside it. Give the images' own folder.")
    return dataset


class Collection:
    """Exact copies are one image. Rows are in the order of their keys, which is as good as random.

    Call `index` before anything else.
    """

    def __init__(self, folder: Path, files: dict[str, str], skipped: Iterable[Skipped]) -> None:
        """`files` gives each path's key."""
        self.folder, self.files, self.skipped = folder, files, tuple(skipped)
        self.keys = sorted(set(files.values()))
        self.rows = {key: row for row, key in enumerate(self.keys)}
        self.present = np.ones(len(self.keys), bool)  # False once an image is found deleted or edited
        self._paths = {key: path for path, key in reversed(files.items())}
        self._stamps, self._lock = {path: _stamp(path) for path in files}, threading.Lock()

    def index(self, dataset: Dataset, read_again: Callable[[], Dataset]) -> None:
        """Take the labels, parts and groups from `dataset`, which is the folder as last read."""
        self.dataset, self._read_again = dataset, read_again
        self.filing = filing_of(self.folder, dataset, self.files)

    def __len__(self) -> int:
        return len(self.keys)

    def paths(self, rows: Iterable[int]) -> list[str]:
        return [self._paths[self.keys[row]] for row in rows]

    def names(self, rows: Iterable[int]) -> list[str]:
        """The paths within the folder, with forward slashes."""
        start = len(os.path.join(self.folder, ""))  # noqa: PTH118
        return [path[start:].replace(os.sep, "/") for path in self.paths(rows)]

    def unchanged_files(self) -> dict[str, str]:
        """Those of `files` that are still as they were read."""
        return {path: key for path, key in self.files.items() if self._is_unchanged(path)}

    def labelled(self, answers: Answers) -> tuple[Dataset, Rows]:
        """The images that have an answer, and their rows. They are in file order, so that frames adjoin."""
        rows = np.flatnonzero((answers.labels != UNLABELLED) & self.present)
        rows = np.array(sorted(rows, key=lambda row: natural_order(self._paths[self.keys[row]])), np.intp)
        dataset = formats.from_memory(
            self.paths(rows), [answers.classes[label] for label in answers.labels[rows]]
        )
        return replace(dataset, name=self.folder.name, groups=self._groups(dataset.sources)), rows

    def row_of(self, path: str | os.PathLike[str]) -> int:
        """The row of the image at a path, which may be relative to the working folder or to this one."""
        for place in map(str, (Path(path).absolute(), self.folder / path)):
            key = self.files.get(place, "")
            if not self._is_unchanged(place):
                key = _key_at(place) or key
            if key in self.rows:
                return self.rows[key]
        raise UsageError(f"{path} is not one of the images in {self.folder}. Give a path from `ask`.")

    def content(self, row: int) -> bytes:
        """The file's bytes, provided that it is still the image that it was."""
        self.follow_renames([row])
        (path,) = self.paths([row])
        content = DiskNode(path, is_folder=False).read()
        if key_of(content) != self.keys[row]:
            raise DataError(f"{path} has changed. Choose “Look for new files” to take it in.")
        return content

    def follow_renames(self, rows: Iterable[int] | None = None) -> bool:
        """Scan the folder again if any of `rows` (by default, any image) may have moved. True if it did so.

        A name that still exists proves nothing: renumbering gives it to another image.
        """
        with self._lock:
            paths = self.files if rows is None else self.paths(row for row in rows if self.present[row])
            may_be_back = rows is None and not self.present.all()
            if not may_be_back and all(map(self._is_unchanged, paths)):
                return False
            dataset = self._read_again()
            stamps = {source: _stamp(source) for source in dataset.sources}
            new = np.flatnonzero([stamps[path] != self._stamps.get(path, ()) for path in dataset.sources])
            keys = self.files | {dataset.sources[row]: key for row, key in each_image(dataset, new, key_of)}
            learnable = (dataset.sources[row] for row in np.flatnonzero(dataset.parts != Part.TEST).tolist())
            found = ((source, keys[source]) for source in learnable)
            self.files = {source: key for source, key in found if isinstance(key, str) and key in self.rows}
            self._stamps = {path: stamps[path] for path in self.files}
            places = {key: path for path, key in reversed(self.files.items())}
            self._paths |= places
            self.present = np.array([key in places for key in self.keys])
            self.index(dataset, self._read_again)
            return True

    def _groups(self, paths: Iterable[str]) -> Rows | None:
        """The groups that a table in the folder puts these files in."""
        if self.dataset.groups is None:
            return None
        groups = dict(zip(self.dataset.sources, self.dataset.groups.tolist(), strict=True))
        return np.unique([groups[path] for path in paths], return_inverse=True)[1]

    def _is_unchanged(self, path: str) -> bool:
        stamp = self._stamps.get(path)
        return stamp is not None and stamp == _stamp(path)


def _stamp(path: str) -> tuple[int, int, int] | None:
    """Facts about a file that change when it is edited or replaced. None if it has gone."""
    try:
        status = os.stat(path)  # noqa: PTH116 (several times quicker)
    except OSError, ValueError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _key_at(path: str) -> str:
    try:
        return key_of(DiskNode(path, is_folder=False).read())
    except DataError:
        return ""
