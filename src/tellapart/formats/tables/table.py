"""The one type that every kind of table becomes."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tellapart.formats.labels import SEPARATOR, as_text

if TYPE_CHECKING:
    import pyarrow as pa


class Table(NamedTuple):
    header: Sequence[str]  # a name for each column; "" where it has none
    cells: Callable[[int], Sequence[str]]  # a column as text, which is made when it is first asked for
    place: Callable[[int], str]  # of a row, for a message: "labels.csv, line 3"

    def name(self, column: int) -> str:
        """The column's name, or else its number, as an option would give it."""
        return self.header[column] or str(column + 1)


def from_arrow(
    header: Sequence[str],
    load: Callable[[int], pa.Array],
    place: Callable[[int], str],
    class_names: Mapping[str, Sequence[str]] | None = None,
) -> Table:
    """`class_names` gives the names that the numbers in some columns stand for."""

    @cache
    def cells(column: int) -> list[str]:
        values = load(column).to_pylist()
        if names := (class_names or {}).get(header[column]):
            by_number = dict(enumerate(names))
            lists = (value if isinstance(value, list) else [value] for value in values)
            return [
                SEPARATOR.join(by_number.get(each) or as_text(each) for each in numbers if each != -1)
                for numbers in lists
            ]
        return [value.strip() if isinstance(value, str) else _cell_text(value) for value in values]

    return Table(header, cells, place)


def _cell_text(value: Any) -> str:
    if not isinstance(value, list):
        return as_text(value).strip()
    if len(value) > 1 and all(item in (0, 1) for item in value):  # one-hot
        value = np.flatnonzero(value).tolist()
    return SEPARATOR.join(map(as_text, value))
