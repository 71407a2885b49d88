"""One image file."""

from tellapart.core.dataset import Dataset
from tellapart.formats.building import build
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import OnDemand


def read(node: Node, options: ReadOptions) -> Dataset:
    return build(node, "image", OnDemand([node]), sources=[node.source])
