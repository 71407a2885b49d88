"""A sound file of a kind that is not read. `imaging/unread_files.py` has the table of them."""

from tellapart.core.dataset import Dataset
from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.registry import head_of
from tellapart.formats.storage.nodes import Node
from tellapart.imaging.unread_files import unread_kind


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    return False


def read(node: Node, options: ReadOptions) -> Dataset:
    raise DataError(f"{node.source} is {unread_kind(head_of(node))}.")
