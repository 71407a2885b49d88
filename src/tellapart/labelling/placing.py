"""Where in a folder a new image goes, so that the folder's other images are read as before."""

import os
from pathlib import Path

from tellapart.core.dataset import Dataset, Part
from tellapart.formats.ambiguity import AmbiguousDataError
from tellapart.formats.building import label_texts
from tellapart.formats.folders.folder_roles import (
    UNLABELLED_FOLDERS,
    Place,
    Way,
    interpret,
    is_storage_folder,
)
from tellapart.formats.writing.file_names import safe_name


class Layout:
    """The subfolders that hold a folder's images. A `Way` is the steps from the top to one of them."""

    def __init__(self, folder: Path, dataset: Dataset) -> None:
        parents = list(map(os.path.dirname, dataset.sources))
        ways = {parent: Path(os.path.relpath(parent, folder)).parts for parent in set(parents)}
        self._ways = set(ways.values())
        self._places = _places(self._ways)
        self._examples: dict[str, Way] = {}  # for each label, where one of its training images lies
        for parent, label, part in zip(parents, label_texts(dataset), dataset.parts.tolist(), strict=True):
            if part == Part.TRAIN:
                self._examples.setdefault(label, ways[parent])
        self._examples.pop("", None)
        has_class_folders = dataset.format == "class folders" and bool(dataset.classes)
        is_flat_and_unsorted = self._ways <= {()} and not dataset.classes
        self._takes_class_folders = has_class_folders or is_flat_and_unsorted
        if not has_class_folders:
            self._examples = {}

    @property
    def labels(self) -> list[str]:
        """The labels that have a subfolder."""
        return list(self._examples)

    def class_folder(self, label: str) -> Way:
        """The subfolder of one of `labels`: cat/ for cat/2024/, but cat/train/ beside cat/test/."""
        example = self._examples[label]
        outer = (example[:depth] for depth in range(1, len(example)))
        return next((way for way in outer if self._fits(way, self._places[example])), example)

    def new_class_folder(self, label: str) -> Way | None:
        """A subfolder for a new label, beside the others. None if it would not be read as that label."""
        if not self._takes_class_folders or safe_name(label) != label or is_storage_folder(label):
            return None
        if label.casefold() in map(str.casefold, self._examples):  # one folder, on Windows and macOS
            return None
        beside = self.class_folder(self.labels[0])[:-1] if self._examples else ()
        way = (*beside, label)
        if not self._fits(way, Place(label)):
            return None
        self._ways.add(way)
        self._places[way], self._examples[label] = Place(label), way
        return way

    def unsorted_folder(self) -> Way:
        """Where an image gets no label: the top, unless that would change what the subfolders mean."""
        beside_others = [(*way[:-1], UNLABELLED_FOLDERS[0]) for way in sorted(self._ways)[:1]]
        return next((way for way in [(), *beside_others] if self._fits(way, Place(""))), ())

    def _fits(self, way: Way, place: Place) -> bool:
        return _places(self._ways | {way}) == self._places | {way: place}


def _places(ways: set[Way]) -> dict[Way, Place]:
    try:
        return interpret(sorted(ways))[0]
    except AmbiguousDataError:
        return {}
