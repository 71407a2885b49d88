"""One image file."""

from tellapart.core.dataset import Dataset
from tellapart.formats.building import build
from tellapart.formats.options import COLUMN_OPTIONS, ReadOptions
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import OnDemand


def read(node: Node, options: ReadOptions) -> Dataset:
    options.refuse([*COLUMN_OPTIONS, "images", "shape", "transpose"], node.source, "it is one image")
    return build(node, "image", OnDemand([node]), sources=[node.source])
