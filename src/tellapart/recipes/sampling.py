"""Which images a step sees. It depends on the seed and the step alone, so a resumed run sees the same."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Rows


class Sampler:
    """Passes over `rows`, each in a new order. A row comes up in proportion to its weight."""

    def __init__(
        self, rows: Rows, seed: int, weights: NDArray[np.floating] | None = None, shuffle: bool = True
    ) -> None:
        self._rows, self._seed, self._shuffle = rows, seed, shuffle
        edges = np.cumsum(np.ones(len(rows)) if weights is None else weights, dtype=np.float64)
        self._edges = edges * (len(rows) / edges[-1])
        self._order = lru_cache(2)(self._make_order)

    def batch(self, step: int, size: int) -> Rows:
        count, start, stop = len(self._rows), step * size, (step + 1) * size
        passes = range(start // count, (stop - 1) // count + 1)
        return np.concatenate([self._order(n)[max(0, start - n * count) : stop - n * count] for n in passes])

    def _make_order(self, number: int) -> Rows:
        if not self._shuffle:
            return self._rows
        random = np.random.default_rng([self._seed, number])
        # Evenly spaced picks, so a row's count is within one of its due: exactly one, if weights are equal.
        picks = np.searchsorted(self._edges[:-1], np.arange(len(self._rows)) + random.random())
        return random.permutation(self._rows[picks])
