"""Choosing the images whose labels would teach the most."""

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Rows
from tellapart.labelling.likeness import CELL, SAMPLE, Likeness, nearest

REACH = 200  # the most images that one answer is expected to speak for
SHARPNESS = 6  # an image speaks for another by their cosine to this power
FOCUS = (1, 4)  # the least and the most power that doubt is raised to
LEAST_DOUBT = 0.02  # of any guess, since its true class may not have been named yet
LEAST_CLOSENESS = 1e-3  # between two leading classes; keeps its powers from vanishing
LEAST_COSINE = 0.01  # likewise


class Chooser:
    """Greedy cover: the next image is the one that speaks for the most that is still in doubt.

    With no answers all is in doubt, so typical images of the largest clusters come first. Later the doubt
    lies between classes. A chosen image speaks for its cluster, which keeps the questions varied.
    """

    def __init__(self, likeness: Likeness) -> None:
        self._points = likeness.smoothed
        self._sample = self._points[:SAMPLE]
        self._reach, cosines = nearest(self._sample, self._sample, min(REACH, len(self._sample)))
        self._coverage = _speaks_for(cosines)
        self._asked = np.zeros(len(self._points), bool)
        self._cover = np.zeros(len(self._sample), np.float32)  # how well each is spoken for

    def choose(self, count: int, open_: NDArray[np.bool_], asked: NDArray[np.bool_], doubt: Floats) -> Rows:
        """The best of the `open_` rows to add to those `asked`, best first. `doubt` weighs each row."""
        cover = self._cover_by(asked).copy()
        chosen: list[int] = []
        weights = doubt[:SAMPLE][self._reach]
        gains = np.einsum("nr,nr->n", (self._coverage - cover[self._reach]).clip(0), weights)
        gains[~open_[:SAMPLE]] = -1
        # Gains only fall, so a row that still leads once it is brought up to date is the best.
        while len(chosen) < count and gains.max() >= 0:
            row = int(gains.argmax())
            gains[row] = (self._coverage[row] - cover[self._reach[row]]).clip(0) @ weights[row]
            if gains.argmax() == row:
                chosen.append(row)
                gains[row] = -1
                np.maximum(cover, _speaks_for(self._sample @ self._sample[row]), out=cover)
        if len(chosen) < count:  # the sample is used up, so the rest go by doubt alone
            rest = SAMPLE + np.flatnonzero(open_[SAMPLE:])
            chosen += rest[np.argsort(-doubt[rest])][: count - len(chosen)].tolist()
        return np.array(chosen, np.intp)

    def _cover_by(self, asked: NDArray[np.bool_]) -> Floats:
        """How well the `asked` images speak for each image of the sample."""
        if (self._asked & ~asked).any():  # something was undone
            self._asked[:], self._cover[:] = False, 0
        new = np.flatnonzero(asked & ~self._asked)
        for start in range(0, len(new), CELL):
            cosines = (self._points[new[start : start + CELL]] @ self._sample.T).max(axis=0)
            np.maximum(self._cover, _speaks_for(cosines), out=self._cover)
        self._asked[new] = True
        return self._cover


def doubts(shares: Floats, questions: int) -> Floats:
    """For each column of classes x N `shares`, how close its two leading classes are.

    While many questions still turn up a new class, doubt counts for little. Then it sharpens.
    """
    if len(shares) < 2:
        return np.ones(shares.shape[1], np.float32)
    first, second = np.zeros((2, shares.shape[1]), np.float32)
    for share in shares:  # several times quicker than a partition down the columns
        np.maximum(second, np.minimum(first, share), out=second)
        np.maximum(first, share, out=first)
    closeness = (1 - first + second).clip(LEAST_CLOSENESS)
    power = float(np.clip(questions / len(shares) - 1, *FOCUS))
    return closeness**power + LEAST_DOUBT


def _speaks_for(cosines: Floats) -> Floats:
    """From 0 to 1: how well one image's label stands for another's, given the cosine between them."""
    return cosines.clip(LEAST_COSINE) ** SHARPNESS
