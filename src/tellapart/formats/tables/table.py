"""The one type that every kind of table becomes."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from tellapart.formats.labels import column_texts

Record = dict[str, Any]  # a row, with a value under the name of each column that it has


class Table(NamedTuple):
    source: str
    header: Sequence[str]  # a name for each column; "" where it has none
    cells: Callable[[int], Sequence[str]]  # a column as text, which is made when it is first asked for
    place: Callable[[int], str]  # of a row, for a message: "labels.csv, line 3"

    def name(self, column: int) -> str:
        """The column's name, or else its number, as an option would give it."""
        return self.header[column] or str(column + 1)


def from_records(source: str, records: Sequence[Record], place: Callable[[int], str]) -> Table:
    header = list(dict.fromkeys(name for record in records for name in record))
    cells = cache(lambda column: column_texts([record.get(header[column]) for record in records]))
    return Table(source, header, cells, place)
