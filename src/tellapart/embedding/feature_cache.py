"""Feature vectors on disk, found by the content of the image that they came from.

A file holds a few seconds of work: its images' keys, then their vectors. It is written once, under its own
checksum as a name. So processes need no locks, and a damaged file is noticed and made again.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from tellapart.core.cache import cache_folder, trim, try_writing
from tellapart.core.dataset import Floats
from tellapart.core.events import Listener, Note

INTERVAL_SECONDS = 2.0  # the most work that a kill can lose, against the number of files
LIMIT_BYTES = 1 << 31  # for all backbones together
KEY_BYTES = 16
FLOAT_BYTES = 4
_CHECKSUM = "[0-9a-f]" * 32  # as a pattern for names


class FeatureCache:
    """The vectors of one backbone, each of `width` numbers. Use it in `with` blocks."""

    def __init__(self, name: str, width: int, listener: Listener) -> None:
        self._root = cache_folder("embeddings")
        self._name = name
        self._width = width
        self._listener = listener
        self._keys: list[bytes] = []
        self._vectors: list[bytes] = []
        self._saved_at = time.monotonic()
        self._writable = True
        self._places: dict[bytes, tuple[Path, int]] = {}  # each known key's file, and its place there
        self._indexed: set[str] = set()  # the names of the files whose keys are known

    def __enter__(self) -> FeatureCache:
        self._saved_at = time.monotonic()
        return self

    def __exit__(self, *error: object) -> None:
        self._save()
        trim(self._root, LIMIT_BYTES, _is_named_for_its_content)

    def fill(self, rows: dict[bytes, int], features: Floats) -> NDArray[np.bool_]:
        """Copy each key's stored vector, if any, to its row of `features`. Gives the rows filled."""
        self._index_new_files()
        by_file = defaultdict(list)
        for key in rows.keys() & self._places.keys():
            path, place = self._places[key]
            by_file[path].append((place, rows[key]))
        filled = np.zeros(len(features), bool)
        for path, pairs in by_file.items():
            places, wanted = map(list, zip(*pairs, strict=True))
            with suppress(OSError):  # another process may have trimmed it
                if (vectors := self._read(path)) is not None:
                    features[wanted] = vectors[places]
                    filled[wanted] = True
                    path.touch()  # what is in use is trimmed last
        return filled

    def add(self, keys: Sequence[bytes], vectors: Floats) -> None:
        """Keep a vector for each key. They reach the disk within `INTERVAL_SECONDS`, or on leaving."""
        self._keys += keys
        self._vectors.append(vectors.astype("<f4").tobytes())
        if time.monotonic() - self._saved_at >= INTERVAL_SECONDS:
            self._save()

    def _count(self, file_bytes: int) -> int:
        """How many vectors a file of this size holds."""
        return file_bytes // (KEY_BYTES + FLOAT_BYTES * self._width)

    def _index_new_files(self) -> None:
        """Read the keys of each file that has appeared since the last look."""
        for path in self._root.glob(f"{self._name}-{_CHECKSUM}"):
            if path.name in self._indexed:
                continue
            with suppress(OSError), path.open("rb") as file:
                for place in range(self._count(path.stat().st_size)):
                    self._places[file.read(KEY_BYTES)] = path, place
                self._indexed.add(path.name)

    def _read(self, path: Path) -> Floats | None:
        """A file's vectors. A damaged file is deleted, and gives None."""
        content = path.read_bytes()
        if path != self._path(content):
            path.unlink()
            return None
        after_keys = KEY_BYTES * self._count(len(content))
        return np.frombuffer(content, "<f4", offset=after_keys).reshape(-1, self._width)

    def _path(self, content: bytes) -> Path:
        return self._root / f"{self._name}-{xxhash.xxh3_128_hexdigest(content)}"

    def _save(self) -> None:
        content = b"".join(self._keys + self._vectors)
        self._keys, self._vectors, self._saved_at = [], [], time.monotonic()
        if content and self._writable and not try_writing(self._path(content), content):
            self._writable = False
            self._listener(Note(f"Cannot write to {self._root}, so nothing is cached. See TELLAPART_CACHE."))


def _is_named_for_its_content(path: Path) -> bool:
    return path.name.endswith(f"-{xxhash.xxh3_128_hexdigest(path.read_bytes())}")
