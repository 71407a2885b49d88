"""Finding the file of labels that goes with a file of images, by its name."""

import re
from collections.abc import Callable

from tellapart.core.errors import DataError
from tellapart.formats.format import Format
from tellapart.formats.registry import head_of, recognise
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.imaging.signatures import is_web_page

_ROLE = r"images?|imgs?|labels?|lbls?|data|targets?|idx\d?|ubyte|\.gz$|(?<![a-z])[xy](?![a-z])"


def labels_beside(
    images: Node, format: Format, usual: str, holds_pixels: Callable[[Node], bool]
) -> Node | None:
    """The file named `usual`, or else one that differs from the images as `labels` does from `data`."""
    folder, key = images.parent, _key(images.name)
    if _key(folder.name) == key != "":  # Windows unpacks each file into a folder of its own name
        folder = folder.parent
    with reasons(folder.source):
        alike = [node for node in folder.children() if _key(node.name) == key]
        alike.sort(key=lambda node: (node.is_folder, node.name.lower() != usual.lower()))
        alike = [inner for node in alike for inner in (node.children() if node.is_folder and key else [node])]
    for node in alike:
        if node.is_folder or node.name == images.name or _key(node.name) != key:
            continue
        with reasons(node.source):
            head = head_of(node)
        if recognise(head) is format and not holds_pixels(node):
            return node
        if "label" in node.name.lower():
            what = "a web page, not data" if is_web_page(head) else f"not an {format.name} file of labels"
            raise DataError(f"{node.source} is {what}. Copy or download it again.")
    return None


def check_pair(images: str, count: int, labels: str, label_count: int) -> None:
    if count != label_count:
        raise DataError(
            f"{images} has {count:,} images, but {labels} has {label_count:,} labels. They are not a pair."
        )


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", re.sub(_ROLE, "", name.lower()))
