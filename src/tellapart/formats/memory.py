"""Images that a Python caller already holds: arrays, PIL images, encoded bytes and paths."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from tellapart.core.dataset import Dataset, Original, Pixels
from tellapart.core.errors import DataError
from tellapart.formats.building import array_labels, build
from tellapart.formats.class_names import name_classes, rename
from tellapart.formats.label_sets import has_several, settle_empty_sets, split_cells, with_multi_hot
from tellapart.formats.labels import as_text, column_texts
from tellapart.formats.options import DEFAULTS, ReadOptions
from tellapart.formats.records.shapes import array_images, square_shape
from tellapart.formats.storage.nodes import DiskNode, Node
from tellapart.formats.storage.stores import OnDemand
from tellapart.imaging.batches import Shape

_FOR_FILES = ("label_column", "split_column", "images", "pattern", "exclude", "by_folder", "split_values")


def from_memory(
    images: Any, labels: Any = None, options: ReadOptions = DEFAULTS, usual: Shape | None = None
) -> Dataset:
    """An array of images, or a list that mixes paths, PIL images, encoded bytes and arrays.

    Without labels, an array that is plainly one image (H x W x C, or H x W that is not rows of
    flat images) is a dataset of one. `usual` is the shape that flat images would have, if a model knows it.
    """
    if options.asks_for_groups:
        raise DataError("group_column names a column of a table. For images in memory, give groups instead.")
    options.refuse(_FOR_FILES, "these images", "they are given one by one")
    if isinstance(images, str | os.PathLike | bytes | Image):
        images = [images]
    if hasattr(images, "__array__"):  # tensors and data frames too
        images = np.asarray(images)
    originals: Pixels | OnDemand
    if isinstance(images, np.ndarray) and images.dtype.kind not in "OU":
        one = labels is None and options.shape is None and _is_one_image(images, usual)
        shape = options.dimensions() or _oblong(images, usual)
        originals = array_images(images[None] if one else images, shape, "images")
        sources = [f"images[{row}]" for row in range(len(originals))]
    elif isinstance(images, Iterable):
        listed = images.ravel() if isinstance(images, np.ndarray) and images.shape[1:] == (1,) else images
        items = [_item(image, f"images[{row}]", options) for row, image in enumerate(listed)]
        originals = OnDemand(items)
        sources = [
            item.source if isinstance(item, Node) else f"images[{row}]" for row, item in enumerate(items)
        ]
    else:
        raise DataError(f"The images must be an array or a list, not {type(images).__name__}.")
    texts = None if labels is None else settle_empty_sets(_texts(labels, options), options)
    if texts is not None and len(texts) != len(originals):
        raise DataError(f"There are {len(originals):,} images but {len(texts):,} labels. Give one for each.")
    dataset = build(None, "Python objects", originals, texts, sources=sources)
    several = options.multi_label or has_several(dataset.classes)
    if several and len(getattr(labels, "columns", ())) > 1:  # a data frame names its labels
        dataset = rename(dataset, {str(place): str(name) for place, name in enumerate(labels.columns)})
    return with_multi_hot(name_classes(dataset, None, options), options, "labels")


def _is_one_image(array: NDArray[Any], usual: Shape | None) -> bool:
    if array.ndim != 2:
        return array.ndim == 1 or (array.ndim == 3 and array.shape[2] <= 4)
    if usual:
        return array.shape[1] not in (math.prod(usual), math.prod(usual[:2]))
    return len(array) == array.shape[1] or square_shape(array.shape[1]) is None


def _oblong(array: NDArray[Any], usual: Shape | None) -> Shape | None:
    """The usual shape, if flat rows have it and it is no square, which would be found without it."""
    return usual if usual and usual[0] != usual[1] and array.shape[-1:] == (math.prod(usual),) else None


def _item(image: Any, where: str, options: ReadOptions) -> Node | Original:
    if isinstance(image, str | os.PathLike):
        path = os.fsdecode(image)
        return DiskNode(path, is_folder=False)
    if isinstance(image, bytes | Image):
        return image
    if not hasattr(image, "__array__") and not isinstance(image, list | tuple):
        raise DataError(f"{where} is of type {type(image).__name__}. Give a path, a PIL image or an array.")
    try:
        array = np.asarray(image)
    except ValueError as error:
        raise DataError(f"{where} is not an image: its rows differ in length.") from error
    return array_images(array[None], options.dimensions(), where)[0]


def _texts(labels: Any, options: ReadOptions) -> list[str]:
    if isinstance(labels, str) or not (isinstance(labels, Iterable) or hasattr(labels, "__array__")):
        raise DataError("The labels must be a list or an array, with one label for each image.")
    if hasattr(labels, "toarray"):  # SciPy's sparse matrices
        labels = labels.toarray()
    if hasattr(labels, "__array__"):
        labels = np.asarray(labels)
        if labels.ndim != 1 and labels.dtype.kind != "O":
            return array_labels(labels, "labels")
    values = list(map(_plain, labels))
    if not any(isinstance(value, list) for value in values):
        texts = list(map(as_text, values))
        return split_cells(texts, options.known_labels) if options.multi_label else texts
    if any(isinstance(value, list) and len(value) > 1 and _has_fractions(value) for value in values):
        raise DataError(
            "The labels are probabilities. Give 1 for each label of an image, and 0 for the others."
        )
    return column_texts(values)


def _has_fractions(values: list[Any]) -> bool:
    return any(isinstance(value, float) and not value.is_integer() for value in values)


def _plain(label: Any) -> Any:
    """A list for any collection of labels, and a NumPy scalar for a tensor's."""
    if isinstance(label, set | frozenset):
        return sorted(map(as_text, label))
    if isinstance(label, tuple):
        return list(label)
    if hasattr(label, "__array__") and not isinstance(label, np.generic):
        array = np.asarray(label)
        return array.tolist() if array.ndim else array[()]
    return label
