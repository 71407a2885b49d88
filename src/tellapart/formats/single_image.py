"""One image file."""

from tellapart.core.dataset import Dataset
from tellapart.formats.building import build
from tellapart.formats.nodes import Node
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage import OnDemand


def read(node: Node, options: ReadOptions) -> Dataset:
    return build(node, "image", OnDemand([node]), sources=[node.source])
