"""CIFAR's binary batches. Each record is one or two label bytes, then 32x32 red, green and blue values."""

import numpy as np

from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.stored_array import Array
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import StoredBytes
from tellapart.formats.text import decode_text

_PIXEL_BYTES = 3 * 32 * 32
# For CIFAR-10 and CIFAR-100: the name of each label byte, and its number of classes.
_LAYOUTS = ({"label": 10}, {"coarse_label": 20, "fine_label": 100})


def arrays(node: Node, options: ReadOptions) -> list[Array]:
    store = StoredBytes.of(node)
    for layout in _LAYOUTS:
        count, rest = divmod(store.size, len(layout) + _PIXEL_BYTES)
        if rest:
            continue
        records = store.array(0, np.dtype(np.uint8), (count, len(layout) + _PIXEL_BYTES))
        labels, pixels = np.split(records, [len(layout)], axis=1)
        if (labels < list(layout.values())).all():
            images = Array.holding("", pixels.reshape(count, 3, 32, 32))
            return [images, *map(Array.holding, layout, labels.T, strict=True), *_class_list(node, options)]
    raise DataError(
        f"{node.source} is not in a known format. If it is a CIFAR batch, it is damaged or cut short, since "
        f"its {store.size:,} bytes are not whole records. Copy or download it again."
    )


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    """In a folder, the name decides. So a batch that is cut short is refused, and not passed over."""
    return ".bin" in node.name.lower()


def labels_file(node: Node, options: ReadOptions) -> Node | None:
    """The file that names the classes."""
    is_coarse = str(options.label_column).startswith("coarse") or options.label_column in (1, "1", "first")
    cifar_100_names = "coarse_label_names.txt" if is_coarse else "fine_label_names.txt"
    return node.parent.find("batches.meta.txt") or node.parent.find(cifar_100_names)


def _class_list(node: Node, options: ReadOptions) -> list[Array]:
    file = labels_file(node, options)
    if file is None:
        return []
    with reasons(file.source):
        text = decode_text(file.read(), options.encoding, file.source)
    return [Array.holding("classes", np.array([line for line in text.splitlines() if line.strip()], str))]
