"""Guessing the other images' labels, by letting each answer flow along the graph of neighbours."""

import numpy as np

from tellapart.core.dataset import UNLABELLED, Floats, Labels, Rows
from tellapart.labelling.likeness import Likeness

FLOW = 0.85  # the share that goes on at each hop
HOPS = 10
BLOCK = 64  # classes that flow at a time, which bounds memory
EVENING = 0.5  # 0 lets a class with more answers flow further; 1 gives each class the same total
TINY = np.float32(1e-30)  # against dividing by zero
FAINT = 1e-6  # what mere resemblance counts for, which decides where no flow arrives


class Spreader:
    """Spreads labels over the graph. After a new answer, only its own class is worked out again."""

    def __init__(self, likeness: Likeness) -> None:
        self._likeness = likeness
        self._flows: dict[bytes, Floats] = {}  # by the rows that they start from

    def shares(self, labels: Labels, classes: int, ruled_out: tuple[Rows, Labels] | None = None) -> Floats:
        """Classes x N, of which each column adds up to 1. A class with no labelled image gets none.

        Without classes there is one row of zeros, so that callers need no special case.
        """
        if not classes:
            return np.zeros((1, len(labels)), np.float32)
        known = np.flatnonzero(labels != UNLABELLED)
        known = known[np.argsort(labels[known], kind="stable")]
        members = np.split(known, np.searchsorted(labels[known], np.arange(1, classes)))
        keys = [rows.tobytes() for rows in members]
        new = [place for place, key in enumerate(keys) if key not in self._flows]
        for start in range(0, len(new), BLOCK):
            block = new[start : start + BLOCK]
            seeds = (labels[:, None] == np.array(block)).astype(np.float32)
            self._flows |= zip((keys[place] for place in block), self._flow(seeds), strict=True)
        self._flows = {key: self._flows[key] for key in keys}
        shares = np.stack([self._flows[key] for key in keys])
        if ruled_out:
            odd_rows, odd_labels = ruled_out
            shares[odd_labels, odd_rows] = 0
        shares /= shares.sum(axis=0) + TINY
        return shares

    def _flow(self, seeds: Floats) -> list[Floats]:
        """What reaches every image from each column of N x classes `seeds`, which mark the answers."""
        graph, points = self._likeness.graph, self._likeness.smoothed
        counts, flow = seeds.sum(axis=0), seeds
        for _ in range(HOPS):
            flow = FLOW * (graph @ flow) + seeds
        mean_cosines = points @ (points.T @ seeds) / counts.clip(1)  # with each class's answers
        resemblance = np.exp(mean_cosines)
        resemblance[:, counts == 0] = 0
        reached = flow / counts.clip(1) ** EVENING + FAINT * resemblance
        return [column.copy() for column in reached.T]
