"""A folder or an archive: does it hold images, images with lists of their labels, or data files?"""

from dataclasses import replace

from tellapart.core.dataset import Dataset, Skipped
from tellapart.formats.folders.class_folders import from_images
from tellapart.formats.folders.data_files import Reader, read_data_files
from tellapart.formats.folders.walking import walk
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import Node, reasons


def read_folder(top: Node, options: ReadOptions, read_file: Reader) -> Dataset:
    with reasons(top.source):
        contents = walk(top)
    dataset = from_images(top, contents.images, options)
    others, reason = [found.node for found, _ in contents.others], "not an image"
    used: list[Node] = []
    if others and (options.asks_for_groups or not options.by_folder):
        if len(dataset.classes) < 2 and (files := read_data_files(top, contents, options, read_file)):
            dataset, used = files
            others += [found.node for found in contents.images]
            reason = f"not part of the {dataset.format} data"
        elif contents.images:
            from tellapart.formats.folders.side_tables import apply_lists

            dataset, used = apply_lists(dataset, contents, options)
    sources = {node.source for node in used}
    unused = [Skipped(node.source, reason) for node in others if node.source not in sources]
    return replace(dataset, skipped=(*dataset.skipped, *contents.skipped, *unused))
