"""Finding the labels in a pixel table whose columns have no telling names."""

from collections.abc import Callable

import numpy as np

from tellapart.formats.tables import columns
from tellapart.formats.tables.pixel_lines import NUMBER

Sample = list[list[str]]  # rows of cells


def guess_label(
    rows: Sample, free: list[int], fits: Callable[[int], bool], where: str
) -> tuple[int | None, list[int]]:
    """The label's column, and the columns that remain for pixels. `fits` says which counts make an image."""
    if not fits(len(free) - 1) and fits(len(free) - 2) and counts_rows(rows, free[0]):
        free = free[1:]
    if len(free) < 4 or fits(len(free)):
        return None, free
    first, last = _signs(rows, free[0], free[1]), _signs(rows, free[-1], free[-2])
    if not fits(len(free) - 1) or not any(first + last) or first > last:
        return free[0], free[1:]
    if first == last:
        raise columns.undecided(where, [f"{free[0] + 1} (first)", f"{free[-1] + 1} (last)"])
    return free[-1], free[:-1]


def counts_rows(rows: Sample, column: int) -> bool:
    cells = [row[column] for row in rows]
    return len(set(cells)) == len(cells) and all(map(str.isdecimal, cells))


def _signs(rows: Sample, column: int, neighbour: int) -> tuple[bool, ...]:
    """The signs that a column at one end holds labels, the surest first."""
    pairs = [
        (row[column], row[neighbour]) for row in rows if row[column] and NUMBER.fullmatch(row[neighbour])
    ]
    numbers = [
        [float(cell.replace(",", ".")) for cell in pair] for pair in pairs if NUMBER.fullmatch(pair[0])
    ]
    own, beside = np.array(numbers).reshape(-1, 2).T
    no_pixels = len(pairs) - np.count_nonzero((own >= 0) & (own <= 255)) > len(pairs) / 5
    if no_pixels or not len(own) or (own % 1).any():
        return bool(no_pixels), False, False, False
    few_and_small = 0 < own.max() < 2 * len(set(own)) + 10 and (own != beside).any()
    often_differs = (own != beside).mean() > 0.3
    far_from_neighbour = np.abs(own - beside).mean() > 0.5 * own.std()
    return False, bool(few_and_small), bool(often_differs), bool(often_differs and far_from_neighbour)
