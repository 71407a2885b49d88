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


def set_upright(dataset: Dataset, node: Node, options: ReadOptions) -> Dataset:
    """Transpose pixels if asked to, or if they are EMNIST's. A side file shows that `convert` wrote them."""
    pixels = dataset.originals
    assert isinstance(pixels, np.ndarray)
    emnist = is_emnist_name(node.name) and pixels.shape[1:] == (28, 28, 1) and side_file(node) is None
    if emnist and options.classes is None:
        characters = next((each for kind, each in _CHARACTERS.items() if kind in node.name.lower()), "")
        names = {str(number): character for number, character in enumerate(characters) if character != "?"}
        dataset = rename(dataset, names) if set(dataset.classes) <= names.keys() else dataset
    if not (emnist if options.transpose is None else options.transpose):
        return dataset
    note = ("EMNIST is stored transposed, and was set upright. --no-transpose leaves it.",) * emnist
    return replace(dataset, originals=pixels.swapaxes(1, 2), notes=dataset.notes + note)
