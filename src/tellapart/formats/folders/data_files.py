"""A folder whose pixels lie in data files, such as MNIST's four, or train.csv and test.csv."""

import re
from collections.abc import Callable
from dataclasses import replace

from tellapart.core.dataset import Dataset, Part
from tellapart.core.errors import DataError
from tellapart.formats.building import in_part, join
from tellapart.formats.folders.walking import Contents, Found
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import family, part_named, part_within
from tellapart.formats.registry import UNREAD, Format, labels_file_of
from tellapart.formats.storage.nodes import Node
from tellapart.formats.tables.columns import NoColumnError

Reader = Callable[[Node, ReadOptions], Dataset]

_DATA_NAME = re.compile(r"ubyte|\.(idx\d?|tfrec\w*|np[yz]|parquet|csv|gz|zip|tar|tgz)\b|label", re.IGNORECASE)


def read_data_files(
    top: Node, contents: Contents, options: ReadOptions, read_file: Reader
) -> tuple[Dataset, list[Node]] | None:
    """The dataset and the files that went into it; None if there are none, or more loose images."""
    if len(contents.images) > len(contents.others):
        return None
    formats = {found: kind for found, kind in contents.others if kind and _holds_pixels(found, kind, options)}
    if contents.images and len(formats) <= len(contents.images):
        return None
    sources = {found.node.source for found in formats}
    packed_copies = {source for source in sources if _bare(source) != source and _bare(source) in sources}
    formats = {found: format for found, format in formats.items() if found.node.source not in packed_copies}
    labels = list(filter(None, (labels_file_of(found.node, options) for found in formats)))
    label_sources = {node.source for node in labels}  # wide one-hot rows can pass for pixels
    formats = {found: format for found, format in formats.items() if found.node.source not in label_sources}
    _check_one_dataset(top, formats)
    files = sorted([*formats, *_doubtful(contents, formats)], key=lambda found: _part(found) or Part.TRAIN)
    if not files:
        return None
    dataset = join(top, [in_part(_read(found, options, read_file), _part(found)) for found in files])
    return dataset, [*(found.node for found in files), *labels]


def _read(found: Found, options: ReadOptions, read_file: Reader) -> Dataset:
    try:
        return read_file(found.node, options)
    except NoColumnError:
        if _part(found) != Part.TEST:  # a test file is never split, so it needs no groups or parts
            raise
        return read_file(found.node, replace(options, group_column="none", split_column=None))


def _holds_pixels(found: Found, format: Format, options: ReadOptions) -> bool:
    test = format.function("holds_pixels")
    try:
        return test(found.node, options) if test else format is not UNREAD
    except DataError:
        return False


def _doubtful(contents: Contents, good: dict[Found, Format]) -> list[Found]:
    """Files that are named like the data, but do not look like it. Reading them will say what is wrong."""
    others = [each for each, _ in contents.others if each not in good and _DATA_NAME.search(each.node.name)]
    if not good:
        return sorted(others, key=lambda found: "label" in found.node.name.lower())[:1]
    patterns, names = {_pattern(found) for found in good}, {_bare(found.node.name) for found in good}
    return [found for found in others if _pattern(found) in patterns and _bare(found.node.name) not in names]


def _bare(name: str) -> str:
    return re.sub(r"\.(gz|bz2|xz|zip)$", "", name)


def _pattern(found: Found) -> tuple[str, str]:
    return family(found.node.name), re.sub(r"\d", "", _bare(found.node.name).partition(".")[2])


def _check_one_dataset(top: Node, formats: dict[Found, Format]) -> None:
    """Files belong together if their names differ only in part and number, or if each part has just one."""
    names = [found.node.name for found in formats]
    # CIFAR has data_batch_1 beside test_batch.
    families = {family(re.sub(r"-\w*\d\w*-of-\d+.*|^data(?=_batch)", "", name)) for name in names}
    parts = [_part(found) for found in formats]
    one_each = None not in parts and len(set(parts)) == len(parts)
    mixed = len(set(formats.values())) > 1 or (None in parts and Part.TRAIN in parts)
    if mixed or (len(families) > 1 and not one_each):
        raise DataError(
            f"{top.source} holds data files that may not belong together: {', '.join(names[:6])}. "
            "Give the file that you mean, and any test data with --test."
        )


def _part(found: Found) -> Part | None:
    named = [part_within(found.node.name), *map(part_named, reversed(found.folders))]
    return next((part for part in named if part is not None), None)
