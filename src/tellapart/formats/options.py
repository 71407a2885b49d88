"""What a user can say about their data where the files do not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tellapart.core.errors import DataError, UsageError

COLUMN_OPTIONS = ("label_column", "group_column", "split_column")
_PART_NAMES = ("train", "val", "validation", "test", "exclude")


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None  # of text files, and of names in archives
    images: str | Path | None = None  # the folder or archive that holds the files which a list names
    classes: str | Path | Sequence[str] | None = None  # names for numbered classes, or a file of them
    shape: str | Sequence[int] | None = None  # of flat pixels: HxW, HxWxC, or CxHxW for colour planes
    label_column: str | int | None = None  # a name, a number from 1, "first", "last" or "none"
    multi_label: bool = False  # an image may have several labels or none, even where the files leave it open
    by_folder: bool = False  # take classes from folder names, whatever a list beside them says
    transpose: bool | None = None  # swap the rows and columns of stored pixels; by default only EMNIST's
    group_column: str | int | None = None  # says which images belong together; given as `label_column` is
    split_column: str | int | None = None  # says which rows are held out; given as `label_column` is
    split_values: str | None = None  # what that column's values mean: "1=train,0=test"
    pattern: str | Sequence[str] | None = None  # of paths, with {label}, {group}, {split}, * and **
    exclude: str | Sequence[str] | None = None  # globs of files and folders to leave out

    # The commands set these.
    # "label" expects unsorted images. "predict" needs no labels, parts or groups, and keeps every row.
    purpose: Literal["learn", "label", "predict"] = "learn"
    shared: bool = False  # the options are for other data too, so they need not all fit this
    known_labels: tuple[str, ...] = ()  # of the model or the other data that several labels must match

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"--encoding {self.encoding} is not known. Try utf-8, utf-16, gbk, cp1252 or shift_jis."
            ) from None
        self.dimensions()
        self.part_names()
        if [self.by_folder, self.labels_from_pattern, names_a_column(self.label_column)].count(True) > 1:
            raise UsageError(
                "--by-folder, --label-column and {label} in --pattern each say where the labels are. "
                "Give only one of them."
            )

    @property
    def asks_for_groups(self) -> bool:
        return names_a_column(self.group_column)

    @property
    def asks_for_groups_or_parts(self) -> bool:
        return self.asks_for_groups or names_a_column(self.split_column)

    @property
    def patterns(self) -> list[str]:
        return _as_list(self.pattern)

    @property
    def exclusions(self) -> list[str]:
        return _as_list(self.exclude)

    @property
    def labels_from_pattern(self) -> bool:
        return any("{label}" in pattern for pattern in self.patterns)

    def for_test_data(self) -> ReadOptions:
        """For data that is given beside the training data, and is never split."""
        split_column = None if names_a_column(self.split_column) else self.split_column
        return replace(self, group_column="none", split_column=split_column, shared=True)

    def expecting(self, labels: Sequence[str]) -> ReadOptions:
        """For data that is known to have any number of these labels for each image."""
        return replace(self, multi_label=True, known_labels=tuple(labels))

    def refuse(self, names: Sequence[str], source: str, since: str) -> None:
        """Raise if any of these options was given, though it is of no use for `source`."""
        for name in names:
            value = getattr(self, name)
            given = names_a_column(value) if name.endswith("_column") else bool(value)
            if given and not self.shared:
                flag = "--" + name.replace("_", "-")
                raise DataError(f"{flag} cannot be used with {source}, since {since}. Leave it out.")

    def part_names(self) -> dict[str, str]:
        """`split_values` as a name of a part for each value."""
        pairs = [pair.rpartition("=") for pair in self.split_values.split(",")] if self.split_values else []
        if not all(sign and part.strip() in _PART_NAMES for _, sign, part in pairs):
            raise UsageError(
                f"--split-values {self.split_values} is not of the form 0=train,1=val,2=test,9=exclude."
            )
        return {value.strip(): part.strip() for value, _, part in pairs}

    def dimensions(self) -> tuple[int, ...] | None:
        """`shape` as three numbers."""
        if self.shape is None:
            return None
        text = self.shape if isinstance(self.shape, str) else "x".join(map(str, self.shape))
        sizes = [int(size) if size.isdecimal() else 0 for size in re.split(r"\s*[xX×*,]\s*", text.strip())]
        if len(sizes) == 2:
            sizes.append(1)
        if len(sizes) != 3 or 0 in sizes or not {sizes[0], sizes[2]} & {1, 3, 4}:
            raise UsageError(
                f"--shape {text} is not height x width x channels. Write it as 28x28 or 32x48x3."
            )
        return tuple(sizes)


def names_a_column(choice: str | int | None) -> bool:
    return choice is not None and str(choice).strip().casefold() != "none"


def _as_list(given: str | Sequence[str] | None) -> list[str]:
    return [str(given)] if isinstance(given, str | Path) else list(map(str, given or ()))


DEFAULTS = ReadOptions()
