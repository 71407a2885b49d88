"""Finding the files that a table names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from urllib.parse import unquote

from tellapart.core.errors import DataError
from tellapart.formats.ambiguity import AmbiguousDataError, Remedy
from tellapart.formats.folders.walking import Found
from tellapart.formats.parts import part_within
from tellapart.formats.storage.nodes import DiskNode, Node
from tellapart.formats.tables.text_rows import IMAGE_SUFFIX
from tellapart.formats.text import mend_names

Steps = tuple[str, ...]  # of a path, in lower case

_SAMPLE = 200  # if none of so many names is a path, the others are not tried as paths
_ESCAPE = re.compile(r"\\u(dc[89a-f][0-9a-f])")
_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]+$)")  # Label Studio puts one on each file's name


class UnclearFileError(AmbiguousDataError):
    """A listed name fits several files."""


class FileFinder:
    """Looks files up by the end of their path, with or without its suffix."""

    def __init__(self, list_images: Callable[[], Sequence[Found]], encoding: str | None) -> None:
        """`list_images` is called only if a name is not simply a path."""
        self._list_images, self._encoding = list_images, encoding
        self._indexes: dict[int, dict[Steps, list[Found]]] = {}

    def find(self, names: Sequence[str], home: Node, hints: Callable[[int], list[str]]) -> list[Node | None]:
        """Each name's file, or None. `hints` gives words for a row that its file's folder may be named by."""
        direct: list[Node | None] = [None] * len(names)
        if any(_file_at(home, name) for name in names[:: 1 + len(names) // _SAMPLE]):
            direct = [_file_at(home, name) for name in names]
        if all(direct):
            return direct
        candidates = self._search(names, shorten=not any(direct))
        # A name that is missing beside the list is not filled in from a folder of other files of those names.
        placed = [(node, found) for node, found in zip(direct, candidates, strict=True) if node]
        rivals = {each.folders for node, found in placed for each in found if each.node.source != node.source}
        files = []
        for row, (node, found) in enumerate(zip(direct, candidates, strict=True)):
            found = [] if node else [each for each in found if each.folders not in rivals]
            if len(found) > 1:
                found = [_likeliest(found, names[row], home, hints(row))]
            files.append(found[0].node if found else node)
        return files

    def _search(self, names: Sequence[str], shorten: bool) -> list[Sequence[Found]]:
        """With `shorten`, paths that are not found whole lose their first folders, as after a move."""
        for paths in _spellings(names):
            whole = [
                tuple(step for step in _fold(path).split("/") if step not in ("", ".")) for path in paths
            ]
            for dropped in range(max(map(len, whole)) if shorten else 1):
                ends = [steps[min(dropped, len(steps) - 1) :] for steps in whole]
                found: list[Sequence[Found]] = [self._index(len(end)).get(end, ()) for end in ends]
                if any(found):
                    if dropped and len(set(ends)) < len(set(whole)):
                        break  # cat/1.png and dog/1.png have become one
                    return found
        return [()] * len(names)

    def _index(self, length: int) -> dict[Steps, list[Found]]:
        """The images by the last `length` steps of their paths."""
        if length not in self._indexes:
            index = self._indexes[length] = defaultdict(list)
            for image, (*folders, name) in self._images:
                if 0 < length <= len(folders) + 1:
                    way, stem = folders[len(folders) + 1 - length :], name.rpartition(".")[0] or name
                    number = stem.lstrip("0") or "0" if stem.isdecimal() else stem  # spreadsheets drop zeros
                    for spelling in {name, stem, number}:
                        index[(*way, spelling)].append(image)
        return self._indexes[length]

    @cached_property
    def _images(self) -> list[tuple[Found, list[str]]]:
        """Each with the steps of its path. On disk, that may be in another encoding than the system's."""
        images = self._list_images()
        mended: dict[str, str] = {}
        # chardet doubts a few short GBK names, such as 狗狗1.png. Trying GBK then does no harm, since a name
        # counts only if the list has it too.
        for encoding in (self._encoding, "gb18030"):
            with suppress(DataError):  # they may be files that the list does not name
                mended = mended or mend_names((image.path for image in images), encoding, "")
        return [(image, _fold(mended.get(path := image.path, path)).split("/")) for image in images]


def _file_at(home: Node, name: str) -> Node | None:
    """A backslash is part of a name, or Windows' separator, or starts a byte that a written table escaped."""
    spellings = [name]
    if "\\" in name:
        spellings += [name.replace("\\", "/"), _ESCAPE.sub(lambda code: chr(int(code[1], 16)), name)]
    return next((node for node in map(home.find, spellings) if node and not node.is_folder), None)


def _spellings(names: Sequence[str]) -> Iterator[list[str]]:
    """The names as paths; as the addresses that labelling tools write; with 7 for 7.0; without a suffix."""
    yield (paths := [name.replace("\\", "/") for name in names])
    addresses = [unquote(path.replace("?d=", "/").partition("?")[0]) for path in paths]
    if addresses != paths:
        yield addresses
    plain = [re.sub(r"^(\d+)\.0$", r"\1", _UPLOAD_PREFIX.sub("", address)) for address in addresses]
    if plain != addresses:
        yield plain
    bare = [re.sub(rf"{IMAGE_SUFFIX}$", "", path) for path in plain]
    if bare != plain:
        yield bare


def _fold(name: str) -> str:
    """Windows and macOS ignore case, so a list that was made there may not match it. Cells lose spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _likeliest(found: Sequence[Found], name: str, home: Node, hints: list[str]) -> Found:
    """Of files with one name, the one that lies below the list, in a folder that a hint points to."""
    words, parts = set(map(_fold, hints)), set(map(part_within, hints)) - {None}

    def score(image: Found) -> tuple[bool, int, bool]:
        fitting = sum(_fold(folder) in words or part_within(folder) in parts for folder in image.folders)
        return image.node.source.startswith(home.source), fitting, image.node.name.startswith(name)

    best, second, *_ = sorted(found, key=score, reverse=True)
    if score(best) > score(second):
        return best
    remedies = []
    for one, other in ((best, second), (second, best)):
        if one.folders == other.folders:
            suffix = "*." + other.node.name.rpartition(".")[2]
            remedies.append(Remedy(f"leave out {suffix}", ["--exclude", suffix]))
        elif isinstance(one.node, DiskNode):
            folder = one.node.source[: -len(one.path)] + _way_apart(one, other)
            remedies.append(Remedy(f"take those in {folder}", ["--images", folder or "."]))
        elif way := _way_apart(other, one):
            remedies.append(Remedy(f"leave out {way}/", ["--exclude", way]))
    cause = f"The listed name {name} is ambiguous: it could be {best.node.source} or {second.node.source}."
    raise UnclearFileError(cause, remedies)


def _way_apart(one: Found, other: Found) -> str:
    """The folders that lead to `one`, as far as the first that does not lead to `other` as well."""
    ends = range(1, len(one.folders) + 1)
    end = next((end for end in ends if one.folders[:end] != other.folders[:end]), None)
    return "/".join(one.folders[:end])
