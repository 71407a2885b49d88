"""IDX, the format of MNIST: one file of images, and one of labels beside it."""

import math
import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Dataset
from tellapart.core.errors import DataError
from tellapart.formats.building import array_labels, build
from tellapart.formats.emnist import set_upright
from tellapart.formats.nodes import Node, reasons
from tellapart.formats.options import ReadOptions
from tellapart.formats.shapes import stored_images, unflatten
from tellapart.formats.storage import Store
from tellapart.formats.table import IDX, head_of
from tellapart.imaging.signatures import is_web_page

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_ROLE = r"images?|imgs?|labels?|lbls?|idx\d?|ubyte|\.gz$|(?<![a-z])[xy](?![a-z])"


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    dimensions = head_of(node)[3]
    return dimensions > 2 or (dimensions == 2 and "label" not in node.name.lower())


def read(node: Node, options: ReadOptions) -> Dataset:
    array = _load(node)
    if not holds_pixels(node, options):
        raise DataError(f"{node.source} holds IDX labels, not images. Give the images file, or the folder.")
    if array.ndim == 2:
        pixels = unflatten(array, options.dimensions(), node.source)[0]
    else:
        pixels = stored_images(array, node.source)
    file = labels_file(node, options)
    labels = array_labels(_first_column(_load(file)), file.source) if file else None
    if file and labels is not None and len(labels) != len(pixels):
        raise DataError(
            f"{node.source} has {len(pixels):,} images, but {file.source} has {len(labels):,} labels. "
            "They are not a pair."
        )
    notes = [] if file else [f"No IDX labels file with a matching name lies beside {node.source}."]
    return set_upright(build(node, "IDX", pixels, labels, notes=notes), node, options)


def labels_file(images: Node, options: ReadOptions) -> Node | None:
    """The file whose name differs only as `labels-idx1` does from `images-idx3`."""
    folder = images.parent
    if _key(folder.name) == _key(images.name):  # Windows unpacks each file into a folder of its own name
        folder = folder.parent
    with reasons(folder.source):
        alike = [node for node in folder.children() if _key(node.name) == _key(images.name)]
        alike = [inner for node in alike for inner in (node.children() if node.is_folder else [node])]
    for node in alike:
        if node.is_folder or node.name == images.name:
            continue
        with reasons(node.source):
            head = head_of(node)
        if IDX.starts(head) and not holds_pixels(node, options):
            return node
        if "label" in node.name.lower():
            what = "a web page, not data" if is_web_page(head) else "not an IDX file of labels"
            raise DataError(f"{node.source} is {what}. Copy or download it again.")
    return None


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", re.sub(_ROLE, "", name.lower()))


def _first_column(labels: NDArray[Any]) -> NDArray[Any]:
    """QMNIST follows each label with seven numbers about its writer."""
    return labels[:, 0] if labels.shape[1:] == (8,) and labels.size and labels.max() > 1 else labels


def _load(node: Node) -> NDArray[Any]:
    store = Store.of(node)
    _, _, code, dimensions = store.read(0, 4)
    start = 4 + 4 * dimensions
    if store.size < start:
        raise DataError(f"{node.source} is cut short inside its IDX header. Copy or download it again.")
    shape = struct.unpack(f">{dimensions}I", store.read(4, 4 * dimensions))
    dtype = np.dtype(_TYPES[code])
    expected = start + math.prod(shape) * dtype.itemsize
    if store.size != expected or 0 in shape:
        fault = (
            "is cut short" if store.size < expected else "is damaged" if store.size > start else "is empty"
        )
        raise DataError(
            f"{node.source} {fault}: its header promises {' x '.join(map(str, shape))} values in "
            f"{expected:,} bytes, and it has {store.size:,}. Copy or download it again."
        )
    return store.array(start, dtype, shape)
