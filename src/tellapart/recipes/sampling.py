"""Which images a step sees. It depends on the seed and the step alone, so a resumed run sees the same."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, Rows


def rarity_of(labels: Labels, weights: Floats) -> NDArray[np.floating]:
    """How much more often to draw each row, so as to even out half of the imbalance between the classes."""
    return np.bincount(labels, weights)[labels].clip(min=1) ** -0.5


class Sampler:
    """Passes over `rows`, in which a row comes up in proportion to its weight.

    `weights` has a number for each of `rows`. With `shuffle`, each pass is in a new order.
    """

    def __init__(
        self, rows: Rows, seed: int, weights: NDArray[np.floating] | None = None, shuffle: bool = True
    ) -> None:
        self._rows, self._seed, self._shuffle = rows, seed, shuffle
        # Each row owns a stretch of the line from 0 to len(rows), as long as its share of the weight.
        ends = np.cumsum(np.ones(len(rows)) if weights is None else weights, dtype=np.float64)
        self._ends = ends * (len(rows) / ends[-1])
        self._order = lru_cache(2)(self._make_order)

    def batch(self, step: int, size: int) -> Rows:
        """The `size` rows of this step. A batch may run on from one pass into the next."""
        count, start, stop = len(self._rows), step * size, (step + 1) * size
        parts = []
        for number in range(start // count, (stop - 1) // count + 1):
            earlier = number * count
            parts.append(self._order(number)[max(0, start - earlier) : stop - earlier])
        return np.concatenate(parts)

    def _make_order(self, number: int) -> Rows:
        random = np.random.default_rng([self._seed, number])
        # Evenly spaced picks, so a row's count is within one of its due: exactly one, if weights are equal.
        picks = np.searchsorted(self._ends[:-1], np.arange(len(self._rows)) + random.random())
        rows = self._rows[picks]
        return random.permutation(rows) if self._shuffle else rows
