"""Groups: the images of one object, patient or batch, which a split must keep together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tellapart.core.dataset import Dataset, Rows
from tellapart.core.errors import DataError


def with_groups(dataset: Dataset, groups: Any) -> Dataset:
    """The dataset with these groups: any hashable value for each image, or None for one that stands alone."""
    if isinstance(groups, str | bytes | Mapping | set | frozenset) or not isinstance(groups, Iterable):
        raise DataError(
            f"groups must be a list or an array with a value for each image, not {type(groups).__name__}. "
            "To take them from a table's column, give group_column."
        )
    if hasattr(groups, "__array__"):  # tensors and data frames too
        array = np.asarray(groups)
        groups = array.ravel() if array.shape[1:] in ((), (1,)) else map(tuple, array)
    values = list(groups)
    if len(values) != len(dataset):
        raise DataError(f"There are {len(dataset):,} images but {len(values):,} groups. Give one for each.")
    names: dict[Any, str] = {}
    cells = []
    for row, value in enumerate(values):
        try:
            cells.append("" if _is_missing(value) else names.setdefault(value, str(len(names))))
        except TypeError:
            raise DataError(
                f"groups[{row}] is a {type(value).__name__}. Give a number, a text or a tuple."
            ) from None
    return replace(dataset, groups=number_groups([cells]))


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def number_groups(columns: Sequence[Sequence[str]]) -> Rows:
    """A number from 0 for each row. Rows that share a name in any column share it; "" is no name."""
    leaders = list(range(len(columns[0])))  # each row points to an earlier row of its group, or to itself

    def first_of_group(row: int) -> int:
        while leaders[row] != row:
            leaders[row] = leaders[leaders[row]]
            row = leaders[row]
        return row

    for names in columns:
        first_rows: dict[str, int] = {}
        for row, name in enumerate(names):
            if name:
                earlier, later = sorted(
                    [first_of_group(first_rows.setdefault(name, row)), first_of_group(row)]
                )
                leaders[later] = earlier
    firsts = np.fromiter(map(first_of_group, range(len(leaders))), np.intp, len(leaders))
    return np.unique(firsts, return_inverse=True)[1]
