"""The file of labels that lies beside a file of images, and is found by its name."""

import re
from dataclasses import replace
from pathlib import Path

from tellapart.core.dataset import Dataset
from tellapart.core.errors import DataError
from tellapart.formats.format import Format
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.array_labels import with_labels
from tellapart.formats.records.stored_array import Array
from tellapart.formats.registry import head_of, recognise
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.imaging.signatures import is_web_page

_X_OR_Y = r"(?<![a-z]){0}(?![a-z])|^{0}(?=train|test|val)|(?:(?<=train)|(?<=test)|(?<=val)){0}(?![a-z])"
_IMAGE_WORDS = re.compile(r"images?|imgs?|pixels|features|data(?!set)|" + _X_OR_Y.format("x"))
_LABEL_WORDS = re.compile(r"labels?|lbls?|targets?|" + _X_OR_Y.format("y"))
_FORM_WORDS = re.compile(r"\d+x\d+|idx\d?|ubyte|\.(gz|np[yz]|h5|hdf5?|mat|[ct]sv|txt|xlsx)\b")


def format_of(node: Node) -> Format:
    format = recognise(head_of(node))
    assert format is not None
    return format


def arrays_in(node: Node, options: ReadOptions) -> list[Array]:
    return format_of(node).module.arrays(node, options)


def file_beside(images: Node, options: ReadOptions) -> Node | None:
    """The file whose name differs from that of the images as `y_train.csv` does from `x_train.npy`."""
    if options.label_column == "none":
        return None
    for node in _named_alike(images):
        with reasons(node.source):
            head = head_of(node)
        format = recognise(head)
        if format is format_of(images) and hasattr(format.module, "arrays"):
            if not any(array.may_be_images for array in arrays_in(node, options)):
                return node
        elif "label" in node.name.lower() and format is None:
            what = "a web page, not data" if is_web_page(head) else "not a file of labels"
            raise DataError(f"{node.source} is {what}. Copy or download it again.")
    return None


def with_labels_beside(dataset: Dataset, images: Node, options: ReadOptions) -> Dataset:
    """The dataset of a file that holds only images, with what its labels file says, row by row."""
    file = file_beside(images, options)
    if file is None and options.label_column is None:
        note = f"No labels file with a matching name lies beside {images.source}."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    arrays = arrays_in(file, options) if file else []
    return with_labels(dataset, arrays, options, images.source, (file or images).source)


def _named_alike(images: Node) -> list[Node]:
    """The other files with the same key, the likeliest first."""
    folder, key = images.parent, _key(images.name)
    if key and _key(folder.name) == key:  # Windows unpacks each file into a folder of its own name
        folder = folder.parent
    with reasons(folder.source):
        alike = [node for node in folder.children() if _key(node.name) == key]
        inside = [inner for node in alike if node.is_folder and key for inner in node.children()]
    files = [node for node in [*alike, *inside] if not node.is_folder and _key(node.name) == key]

    usual = _usual_name(images).lower()
    files.sort(key=lambda node: (node.name.lower() != usual, "label" not in node.name.lower()))
    return [node for node in files if node.name != images.name]


def _usual_name(images: Node) -> str:
    """The name that `convert` gives a labels file, or else `y` for `x`."""
    if companions := getattr(format_of(images).module, "companions", None):
        return companions(Path(images.name))[0].name
    return re.sub(_X_OR_Y.format("x"), "y", images.name.lower())


def _key(name: str) -> str:
    """What the names of an images file and its labels file share."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    for words in (_FORM_WORDS, _IMAGE_WORDS, _LABEL_WORDS):
        name = words.sub(" ", name)
    return re.sub(r"[\W_]", "", name)
