"""Everything under a folder, sorted into images and other files."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tellapart.core.dataset import Skipped
from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_DEPTH
from tellapart.formats.class_names import SIDE_SUFFIX
from tellapart.formats.options import ReadOptions
from tellapart.formats.registry import IMAGE, Format, head_of, recognise
from tellapart.formats.storage.nodes import DiskNode, Node, reasons
from tellapart.imaging.signatures import IMAGE_SUFFIXES


class Found(NamedTuple):
    node: Node
    folders: tuple[str, ...]  # the way to it from the top

    @property
    def path(self) -> str:
        return "/".join((*self.folders, self.node.name))

    @property
    def stem(self) -> str:
        return self.node.name.rpartition(".")[0] or self.node.name


@dataclass
class Contents:
    images: list[Found] = field(default_factory=list)
    others: list[tuple[Found, Format | None]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def walk(top: Node, deepest: int = MAX_DEPTH, leave_out: Callable[[str], bool] | None = None) -> Contents:
    """A file with an image's suffix is not opened here; if it is something else, decoding says so."""
    contents = Contents()

    def visit(node: Node, folders: tuple[str, ...], above: tuple[Path, ...]) -> None:
        place = node.real_place()
        if place and any(each.is_relative_to(place) for each in above):
            raise DataError("the link leads back to a folder above it")
        if len(folders) > deepest:
            raise DataError(f"it is more than {deepest} folders deep")
        for child in node.children():
            try:
                if child.is_folder:
                    visit(child, (*folders, child.name), (*above, place) if place else above)
                elif leave_out and leave_out(Found(child, folders).path):
                    continue
                elif child.name.lower().endswith(IMAGE_SUFFIXES):
                    contents.images.append(Found(child, folders))
                elif not child.name.endswith(SIDE_SUFFIX):
                    _sort(Found(child, folders), contents)
            except DataError as error:
                contents.skipped.append(Skipped(child.source, str(error)))

    with reasons(top.source):
        visit(top, (), ())
    return contents


def images_folder(data: Node, options: ReadOptions) -> Node:
    """What `--images` names, from the current folder or from that of the data."""
    path = os.path.expanduser(options.images or "")  # noqa: PTH111
    beside = data if data.is_folder else data.parent
    for node in filter(None, (DiskNode(os.curdir).find(path), beside.find(path))):
        if node.is_folder:
            return node
        with reasons(node.source):
            format = recognise(head_of(node))
        if format and isinstance(node, DiskNode) and (unpack := format.function("unpack")):
            return unpack(node, options)[0]
    raise DataError(
        f"--images {path} is not a folder, a zip or a tar. Give the one that holds the images in {data.name}."
    )


def _sort(found: Found, contents: Contents) -> None:
    found.node.read(1)  # a file that cannot be opened is skipped with that reason
    try:
        format = recognise(head_of(found.node))
    except DataError:  # it is compressed, and damaged
        format = None
    if format is IMAGE:
        contents.images.append(found)
    else:
        contents.others.append((found, format))
