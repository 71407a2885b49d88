"""The `annotations.xml` of CVAT's export "CVAT for images"."""

from xml.etree import ElementTree

from tellapart.core.dataset import Dataset
from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import Store
from tellapart.formats.tables.json_file import Record, record_columns
from tellapart.formats.tables.label_list import read_list
from tellapart.formats.tables.list_text import list_text
from tellapart.formats.tables.table import Table


def read(node: Node, options: ReadOptions) -> Dataset:
    return read_list(node, list_table(node, options), options)


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    return False


def list_table(node: Node, options: ReadOptions) -> Table:
    try:
        root = ElementTree.fromstring(list_text(Store.of(node), node.source))
    except ElementTree.ParseError as error:
        raise DataError(f"{node.source} is not valid XML ({error}). Export it again.") from error
    records = [_record(image) for image in root.findall("image")]
    if not records:
        raise DataError(f'{node.source} names no images. Export it as "CVAT for images".')
    return record_columns(records, node.source).table()


def _record(image: ElementTree.Element) -> Record:
    """An image's tags are its labels. One without tags takes the labels of its boxes and other shapes."""
    labels = dict.fromkeys(mark.get("label") for mark in image.findall("tag") or image)
    record: Record = {"file": image.get("name"), "label": list(filter(None, labels))}
    if subset := image.get("subset"):  # its files lie in a folder of that name
        record["file"] = f"{subset}/{record['file']}"
        record["split"] = "train" if subset == "default" else subset
    return record
