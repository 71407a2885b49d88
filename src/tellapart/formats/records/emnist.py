"""EMNIST, whose files do not say that their images are transposed or that their numbers mean letters."""

import re
from dataclasses import replace
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np

from tellapart.core.dataset import Dataset
from tellapart.formats.class_names import rename, side_file
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import Node

_MERGED = digits + ascii_uppercase + "abdefghnqrt"
_CHARACTERS = {
    "letters": "?" + ascii_uppercase,  # these count from 1
    "balanced": _MERGED,
    "bymerge": _MERGED,
    "byclass": digits + ascii_uppercase + ascii_lowercase,
}


def is_emnist_name(name: str) -> bool:
    return re.search(r"(?<![a-z])emnist", name.lower()) is not None


def set_upright(dataset: Dataset, node: Node, options: ReadOptions, may_be_emnist: bool = True) -> Dataset:
    """Transpose stored pixels if asked to, or if they are EMNIST's, whose labels then become characters."""
    pixels, transpose = dataset.originals, options.transpose
    if not isinstance(pixels, np.ndarray):
        options.refuse(["transpose"], node.source, "it holds no raw pixels of one size")
        return dataset
    is_emnist = may_be_emnist and is_emnist_name(node.name) and pixels.shape[1:] == (28, 28, 1)
    if is_emnist and not side_file(node):  # which shows that `convert` wrote the images, upright
        if options.classes is None:
            dataset = _with_characters(dataset, node.name.lower())
        if transpose is not False:
            note = "EMNIST is stored transposed, and was set upright. --no-transpose leaves it."
            dataset, transpose = replace(dataset, notes=(*dataset.notes, note)), True
    return replace(dataset, originals=pixels.swapaxes(1, 2)) if transpose else dataset


def _with_characters(dataset: Dataset, file_name: str) -> Dataset:
    characters = next((each for kind, each in _CHARACTERS.items() if kind in file_name), "")
    names = {str(number): character for number, character in enumerate(characters) if character != "?"}
    return rename(dataset, names) if set(dataset.classes) <= names.keys() else dataset
