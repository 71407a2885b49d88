"""What a user can say about their data where the files do not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tellapart.core.errors import UsageError


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None  # of text files, and of names in archives
    images: str | Path | None = None  # the folder or archive that holds the files which a list names
    classes: str | Path | Sequence[str] | None = None  # names for numbered classes, or a file of them
    shape: str | Sequence[int] | None = (
        None  # of flat pixels: HxW, HxWxC, or CxHxW for one plane after another
    )
    label_column: str | int | None = None  # a name, a number from 1, "first", "last" or "none"
    by_folder: bool = False  # take classes from folder names, whatever a list beside them says
    transpose: bool | None = None  # swap the rows and columns of stored pixels; by default only EMNIST's
    group_column: str | int | None = None  # says which images belong together; given as `label_column` is

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"--encoding {self.encoding} is not known. Try utf-8, utf-16, gbk, cp1252 or shift_jis."
            ) from None
        self.dimensions()

    @property
    def asks_for_groups(self) -> bool:
        return self.group_column is not None and str(self.group_column).strip().casefold() != "none"

    def dimensions(self) -> tuple[int, ...] | None:
        """`shape` as three numbers."""
        if self.shape is None:
            return None
        text = self.shape if isinstance(self.shape, str) else "x".join(map(str, self.shape))
        sizes = [int(size) if size.isdecimal() else 0 for size in re.split(r"\s*[xX×*,]\s*", text.strip())]
        sizes += [1] * (len(sizes) == 2)
        if len(sizes) != 3 or 0 in sizes or not {sizes[0], sizes[2]} & {1, 3, 4}:
            raise UsageError(
                f"--shape {text} is not height x width x channels. Write it as 28x28 or 32x48x3."
            )
        return tuple(sizes)


DEFAULTS = ReadOptions()
