"""Finding the files that a label list names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from tellapart.core.errors import DataError
from tellapart.formats.building import stem
from tellapart.formats.folders.walking import Found, walk
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import part_within
from tellapart.formats.registry import head_of, recognise
from tellapart.formats.storage.formats import TAR, ZIP
from tellapart.formats.storage.nodes import DiskNode, Node, reasons
from tellapart.formats.text import mend_names

_DEEPEST = 4  # a list may lie in a home folder, which is too much to search through
_ESCAPE = re.compile(r"\\u(dc[89a-f][0-9a-f])")

Fold = Callable[[str], str]
Holders = dict[tuple[str, ...], Node]  # for one name: each folder that it resolves in, and the file


def resolve(
    names: Sequence[str], file: Node, options: ReadOptions, known: Sequence[Found] | None = None
) -> tuple[list[Node | None], str]:
    """Each name's file, or None; and the subfolder that holds them, if it had to be searched for.

    `known` are the images to search among, if the caller has walked a folder already.
    """
    home = file.parent if options.images is None else _images_folder(file, os.fspath(options.images), options)
    direct = [_file_at(home, name) for name in names]
    if all(direct):
        return direct, ""
    paths = [name.replace("\\", "/") for name in names]
    if known is None or options.images is not None:
        with reasons(home.source):
            known = walk(home, _DEEPEST + max(path.count("/") for path in paths)).images
    holders = _search(paths, known, _folding(known, options), shorten=not any(direct))
    if any(direct):
        # A name that is missing beside the list is not filled in from a folder of other files of those names.
        rivals = {
            place
            for node, found in zip(direct, holders, strict=True)
            if node
            for place, other in found.items()
            if other.source != node.source
        }
        holders = [{place: node for place, node in found.items() if place not in rivals} for found in holders]
    holders = [{} if node else found for node, found in zip(direct, holders, strict=True)]
    holders = _one_each(holders, names, file)
    places = {place for found in holders for place in found}
    nodes = [node or next(iter(found.values()), None) for node, found in zip(direct, holders, strict=True)]
    return nodes, "/".join(places.pop()) if len(places) == 1 else ""


def _file_at(home: Node, name: str) -> Node | None:
    """A backslash is part of a name, or Windows' separator, or starts a byte that a written table escaped."""
    spellings = [name]
    if "\\" in name:
        spellings += [name.replace("\\", "/"), _ESCAPE.sub(lambda code: chr(int(code[1], 16)), name)]
    return next((node for node in map(home.find, spellings) if node and not node.is_folder), None)


def _images_folder(file: Node, path: str, options: ReadOptions) -> Node:
    for node in filter(None, (DiskNode(os.curdir).find(path), file.parent.find(path))):
        if node.is_folder:
            return node
        with reasons(node.source):
            format = recognise(head_of(node))
        if format in (ZIP, TAR) and isinstance(node, DiskNode):
            return format.module.unpack(node, options).top
    raise DataError(
        f"--images {path} is not a folder, a zip or a tar. Give the one that holds the images in {file.name}."
    )


def _fold(name: str) -> str:
    """Windows and macOS ignore case, so a list that was made there may not match it. Cells lose spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _folding(images: Sequence[Found], options: ReadOptions) -> Fold:
    """How to fold names on disk, which may be in another encoding than the system's."""
    names = {step for node, way in images for step in (*way, node.name)}
    mended: dict[str, str] = {}
    # A doubtful guess does no harm here, since a name counts only if the list has it too.
    for encoding in (options.encoding, "gb18030"):
        with suppress(DataError):  # they may be files that the list does not name
            mended = mended or mend_names(names, encoding, "")
    return lambda name: _fold(mended.get(name, name))


def _search(paths: Sequence[str], images: Sequence[Found], fold: Fold, shorten: bool) -> list[Holders]:
    """With `shorten`, paths that are not found whole lose their first folders, as after a move."""
    steps = [tuple(_fold(step) for step in path.split("/") if step not in ("", ".")) for path in paths]
    for dropped in range(max(map(len, steps)) if shorten else 1):
        ends = [each[min(dropped, len(each) - 1) :] for each in steps]
        index = _index(images, fold, {len(end) for end in ends})
        holders = [index.get(end, {}) for end in ends]
        if any(holders):
            if dropped and len(set(ends)) < len(set(steps)):  # cat/1.png and dog/1.png have become one
                break
            return holders
    return [{} for _ in paths]


def _index(images: Sequence[Found], fold: Fold, lengths: set[int]) -> dict[tuple[str, ...], Holders]:
    """Each image by the last steps of its path, with and without its suffix."""
    index: dict[tuple[str, ...], Holders] = defaultdict(dict)
    for node, folders in images:
        name = fold(node.name)
        for cut in (len(folders) + 1 - length for length in lengths if 0 < length <= len(folders) + 1):
            way = tuple(map(fold, folders[cut:]))
            for key in {(*way, name), (*way, name.rpartition(".")[0] or name)}:
                place = folders[:cut]
                index[key][(*place, node.name) if place in index[key] else place] = node
    return index


def _one_each(holders: list[Holders], names: Sequence[str], file: Node) -> list[Holders]:
    """Refuse a name that is in several folders, unless one of them is named as the list is."""
    twice = next((row for row, found in enumerate(holders) if len(found) > 1), None)
    if twice is None:
        return holders
    part = part_within(file.name)
    fitting = [
        place
        for place in holders[twice]
        if any(step == stem(file) or (part is not None and part_within(step) == part) for step in place)
    ]
    if len(fitting) == 1:
        return [{place: node for place, node in found.items() if place == fitting[0]} for found in holders]
    one, other, *_ = (node.source for node in holders[twice].values())
    raise DataError(
        f"{file.source} is ambiguous: {names[twice]} could be {one} or {other}. "
        "Say which folder holds its images with --images."
    )
