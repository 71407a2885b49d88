"""The labels that a folder itself gives its images, by its subfolders or by a list."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from tellapart import formats
from tellapart.core.dataset import UNLABELLED, Dataset, Part
from tellapart.formats.building import label_texts
from tellapart.formats.options import ReadOptions


@dataclass(frozen=True, eq=False)
class Filing:
    """How a folder is sorted at one moment. Images are known by their keys."""

    classes: tuple[str, ...] = ()
    labels: dict[str, list[str]] = field(default_factory=dict)  # several, if an image's copies disagree
    subfolders: dict[str, str] = field(default_factory=dict)  # the one that each unlabelled image lies in
    lone: str | None = None  # the name of a subfolder that holds everything, and so is hardly a class

    def place(self, key: str) -> list[str]:
        """What changes when this image is sorted anew: its labels or, if it has none, its subfolder.

        The subfolder tells a move from a change in the rest of the folder, which can turn it into a class.
        """
        return self.labels.get(key) or [self.subfolders[key]]

    def __contains__(self, key: str) -> bool:
        return key in self.labels or key in self.subfolders


def read_sorted(folder: str | Path, options: ReadOptions, accepted: Collection[str]) -> Dataset:
    """Read a folder for labelling. Subfolders that may not be classes give no labels, and are no obstacle.

    Those that were `accepted` as classes before stay so, whatever doubt new images have cast on them.
    """
    dataset = formats.read(folder, replace(options, purpose="label"))
    is_in_doubt = dataset.format == "class folders" and not dataset.classes
    if is_in_doubt and len(accepted) > 1:
        by_folder = formats.read(folder, replace(options, by_folder=True))
        if set(accepted) <= set(by_folder.classes):
            return by_folder
    return dataset


def filing_of(folder: str | os.PathLike[str], dataset: Dataset, keys: Mapping[str, str]) -> Filing:
    """`dataset` is the folder as it was read, and `keys` has each file's key by its source."""

    @cache
    def subfolder(parent: str) -> str:
        way = os.path.relpath(parent or os.curdir, folder)
        return "" if way == os.curdir else os.path.basename(way)  # noqa: PTH119

    in_test = (dataset.parts == Part.TEST).tolist()
    learnable = {keys.get(source) for source, test in zip(dataset.sources, in_test, strict=True) if not test}
    labels: dict[str, list[str]] = {}
    subfolders: dict[str, str] = {}
    for source, label, test in zip(dataset.sources, label_texts(dataset), in_test, strict=True):
        key = keys.get(source)
        if key is None or (test and key in learnable):  # the labeller never sees a copy in the test part
            continue
        if label:
            labels[key] = sorted({label, *labels.get(key, ())})
        else:
            subfolders.setdefault(key, subfolder(os.path.dirname(source)))  # noqa: PTH120 (quicker)

    holds_everything = len(dataset.classes) == 1 and UNLABELLED not in dataset.labels
    return Filing(dataset.classes, labels, subfolders, dataset.classes[0] if holds_everything else None)
