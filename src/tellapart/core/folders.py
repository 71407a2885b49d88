"""A folder that gets one new file for each input."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from tellapart.core.errors import OutputError
from tellapart.core.files import write_new
from tellapart.core.partials import remove_abandoned

NAME_CHARACTERS = 50  # kept from a source; file systems allow 255 bytes


class OutputFolder:
    """Names files after their inputs, numbered where need be, so that nothing is ever replaced."""

    def __init__(self, folder: Path, tag: str, suffix: str) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(
                f"Cannot make the folder {folder}: {error.strerror}. Choose another."
            ) from error
        remove_abandoned(folder)
        self._folder, self._tag, self._suffix = folder, tag, suffix
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))

    def made(self, source: str) -> bool:
        """Whether this is an earlier run's output, as happens if the folder lies inside an input."""
        named = re.search(rf"-{self._tag}(-\d+)?{re.escape(self._suffix)}$", source)
        return bool(named) and Path(source).parent.resolve() == self._folder.resolve()

    def write(self, source: str, content: bytes) -> Path:
        """Write the output for `source`, and tell where it went."""
        return write_new(self._paths_for(source), content)

    def _paths_for(self, source: str) -> Iterator[Path]:
        stem = f"{_stem(source)}-{self._tag}"
        for number in self._numbers[stem]:
            yield self._folder / (f"{stem}-{number}{self._suffix}" if number > 1 else stem + self._suffix)


def _stem(source: str) -> str:
    """The source's last part without its suffix, in characters that every file system takes."""
    name = re.sub(r"\.[A-Za-z]+$", "", re.split(r"[\\/]", source)[-1])
    return re.sub(r"[^\w-]+", "_", name)[-NAME_CHARACTERS:].strip("_-") or "image"
