"""An archive's members as a tree of folders. Nothing is ever extracted to disk by name."""

from collections.abc import Callable, Iterable
from typing import IO, NamedTuple

from tellapart.core.limits import MAX_DEPTH
from tellapart.formats.building import stem
from tellapart.formats.storage.nodes import Member, Node
from tellapart.formats.text import decode_names


class Entry(NamedTuple):
    path: str
    size: int
    opener: Callable[[], IO[bytes]]


def decode_paths(
    paths: list[bytes], archive: Node, asked: str | None, in_zip: bool = False
) -> tuple[list[str], list[str]]:
    """The paths as text, and a note that shows one of them if their encoding was a guess."""
    texts, encoding = decode_names(paths, asked, f"A file name in {archive.source}", in_zip)
    if encoding in ("utf-8", asked):
        return texts, []
    example = next((text for text in texts if not text.isascii()), "")
    note = f'Names in {archive.name} were read as {encoding}, as in "{example}".'
    return texts, [f"{note} If that is wrong, give --encoding."]


def tree(archive: Node, entries: Iterable[Entry]) -> Node:
    root = Member(stem(archive), archive.source)
    folders = {"": root}

    def folder(path: str) -> Member:
        if path not in folders:
            parent, steps = root, path.split("/", MAX_DEPTH + 1)
            for depth, name in enumerate(steps, 1):
                inner = "/".join(steps[:depth])
                parent = folders.get(inner) or folders.setdefault(
                    inner, Member(name, f"{archive.source}:{inner}", parent)
                )
        return folders[path]

    for entry in entries:
        steps = [step for step in entry.path.replace("\\", "/").split("/") if step not in ("", ".", "..")]
        if steps and not entry.path.endswith(("/", "\\")):
            source = f"{archive.source}:{'/'.join(steps)}"
            Member(steps[-1], source, folder("/".join(steps[:-1])), entry.opener, entry.size)
    inside = root.children()
    wrapped = len(inside) == 1 and inside[0].is_folder and inside[0].name == root.name
    return inside[0] if wrapped else root
