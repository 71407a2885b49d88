"""Names for written files and folders that are safe on every system, and that all differ."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable

from tellapart.core.dataset import Dataset
from tellapart.core.files import readable
from tellapart.formats.storage.nodes import Node, is_clutter
from tellapart.formats.storage.stores import OnDemand
from tellapart.imaging.signatures import IMAGE_SUFFIXES, SUFFIXES

_FORBIDDEN = re.compile(r'[\0-\x1f\x7f<>:"/\\|?*\ud800-\udfff]|[. ]$|^\s')
_DEVICES = re.compile(r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$)", re.IGNORECASE)
_LONGEST_BYTES = 160


def safe_name(name: str) -> str:
    """One step of a path, which can lead nowhere else and which the reader will not pass over."""
    name = _FORBIDDEN.sub("_", readable(name))
    name = _FORBIDDEN.sub("_", name.encode()[:_LONGEST_BYTES].decode(errors="ignore"))
    return f"_{name}_" if is_clutter(name) or _DEVICES.match(name) or not name else name


class Namer:
    """Hands out paths that differ even where a file system ignores case."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def unique(self, start: str, suffix: str = "") -> str:
        first = path = start + suffix
        while self._uses[_key(path)]:
            self._uses[_key(first)] += 1
            path = f"{start}-{self._uses[_key(first)]}{suffix}"
        self._uses[_key(path)] += 1
        return path

    def image(
        self, folder: str, dataset: Dataset, row: int, suffix: str, clean: Callable[[str], str] = safe_name
    ) -> str:
        """An image keeps the name of its file, if it had one. Others are numbered."""
        item = dataset.originals.items[row] if isinstance(dataset.originals, OnDemand) else None
        if not isinstance(item, Node):
            return self.unique(f"{folder}{row + 1:0{len(str(len(dataset)))}}", suffix)
        name = item.name
        if name.lower().endswith(IMAGE_SUFFIXES):
            name, dot, end = name.rpartition(".")
            same_kind = any(suffix in ends and dot + end.lower() in ends for ends in SUFFIXES.values())
            suffix = dot + end if same_kind else suffix
        return self.unique(folder + clean(name), suffix)


def _key(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
