"""A folder or an archive: does it hold images, images with lists of their labels, or data files?"""

import re
from collections.abc import Callable
from dataclasses import replace

from tellapart.core.dataset import Dataset, Part, Skipped
from tellapart.core.errors import DataError
from tellapart.formats.building import in_part, join
from tellapart.formats.class_folders import from_images
from tellapart.formats.nodes import Node, reasons
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import family, part_named, part_within
from tellapart.formats.table import IDX, Format
from tellapart.formats.walking import Contents, Found, walk

Reader = Callable[[Node, ReadOptions], Dataset]


def read_folder(top: Node, options: ReadOptions, read_file: Reader) -> Dataset:
    with reasons(top.source):
        contents = walk(top)
    dataset = from_images(top, contents.images, options)
    files = _data_files(top, contents, options) if len(dataset.classes) < 2 and not options.by_folder else []
    used = [found.node for found in files]
    unused, reason = [found.node for found, _ in contents.others], "not an image"
    if files:
        dataset = _read_files(top, files, options, read_file)
        unused, reason = (
            unused + [found.node for found in contents.images],
            f"not part of the {dataset.format} data",
        )
        if dataset.format == IDX.name:
            used += [labels for found in files if (labels := IDX.module.labels_file(found.node, options))]
    elif contents.images and contents.others and not options.by_folder:
        from tellapart.formats.folder_lists import apply_lists

        dataset, used = apply_lists(dataset, contents, options)
    sources = {node.source for node in used}
    skipped = [Skipped(node.source, reason) for node in unused if node.source not in sources]
    return replace(dataset, skipped=(*dataset.skipped, *contents.skipped, *skipped))


def _data_files(top: Node, contents: Contents, options: ReadOptions) -> list[Found]:
    """The files that hold the pixels, unless loose images outnumber them. They must be one dataset."""
    if len(contents.images) > len(contents.others):
        return []
    files = [
        (found, format)
        for found, format in contents.others
        if format and _holds_pixels(found.node, format, options)
    ]
    if len(files) <= len(contents.images):
        return []
    sources = {found.node.source for found, _ in files}
    files = [(found, format) for found, format in files if not _is_packed_copy(found.node.source, sources)]
    kinds = {(format.name, _family(found.node.name)): found.node.name for found, format in files}
    parts = [_part(found) for found, _ in files]
    one_each = (
        None not in parts and len(set(parts)) == len(parts) and len({format for _, format in files}) == 1
    )
    if (len(kinds) > 1 and not one_each) or (None in parts and Part.TRAIN in parts):
        names = ", ".join(found.node.name for found, _ in files[:6])
        raise DataError(
            f"{top.source} holds data files that may not belong together: {names}. "
            "Give the file that you mean, and any test data with --test."
        )
    return [found for found, _ in files]


def _holds_pixels(node: Node, format: Format, options: ReadOptions) -> bool:
    check = getattr(format.module, "holds_pixels", None)
    return check is None or check(node, options)


def _is_packed_copy(source: str, sources: set[str]) -> bool:
    unpacked = re.sub(r"\.(gz|bz2|xz|zip)$", "", source)
    return unpacked != source and unpacked in sources


def _family(name: str) -> str:
    return family(re.sub(r"(-\w*\d\w*-of-\d+.*)|images|labels", "", name))


def _part(found: Found) -> Part | None:
    named = [part_within(found.node.name), *map(part_named, reversed(found.folders))]
    return next((part for part in named if part is not None), None)


def _read_files(top: Node, files: list[Found], options: ReadOptions, read_file: Reader) -> Dataset:
    ordered = sorted(files, key=lambda found: _part(found) or Part.TRAIN)
    return join(top, [in_part(read_file(found.node, options), _part(found)) for found in ordered])
