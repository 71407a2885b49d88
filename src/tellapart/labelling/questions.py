"""Choosing the images whose labels would teach the most."""

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, Rows
from tellapart.labelling.likeness import CELL, SAMPLE, Likeness, nearest
from tellapart.labelling.scoring import class_scores, evened, leads

REACH = 200  # the most images that one answer is expected to speak for
SHARPNESS = 6  # an image speaks for another by their cosine to this power
EXPLORING = 2  # questions for each class found, until which new classes are still expected
CLOSE_LEAD = 2.0  # in logits; with less, questions would go to odd images that speak for few others
LEAST_DOUBT = 0.02  # of any guess, since its true class may not have been named yet
LEAST_COSINE = 0.01  # keeps its powers from vanishing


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
        gains = self._gains(cover, doubt)
        gains[~open_[:SAMPLE]] = -1
        # Gains only fall, so a row that still leads once it is brought up to date is the best.
        while len(chosen) < count and gains.max() >= 0:
            row = int(gains.argmax())
            reach = self._reach[row]
            gains[row] = (self._coverage[row] - cover[reach]).clip(0) @ doubt[reach]
            if gains.argmax() == row:
                chosen.append(row)
                gains[row] = -1
                np.maximum(cover, _speaks_for(self._sample @ self._sample[row]), out=cover)
        if len(chosen) < count:  # the sample is used up, so the rest go by doubt alone
            rest = SAMPLE + np.flatnonzero(open_[SAMPLE:])
            chosen += rest[np.argsort(-doubt[rest])][: count - len(chosen)].tolist()
        return np.array(chosen, np.intp)

    def _gains(self, cover: Floats, doubt: Floats) -> Floats:
        """For each image of the sample, the doubt that it would speak for beyond the present `cover`."""
        gains = np.empty(len(self._sample), np.float32)
        for start in range(0, len(gains), CELL):  # a block at a time stays in the processor's cache
            block = slice(start, start + CELL)
            reach = self._reach[block]
            uncovered = np.maximum(self._coverage[block] - cover.take(reach), 0)
            gains[block] = np.vecdot(uncovered, doubt.take(reach))
        return gains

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


def doubts(likeness: Likeness, labels: Labels, shares: Floats, questions: int) -> Floats:
    """For each image, how close its two leading classes are, given the `labels` and their spread `shares`.

    While many of the `questions` still turn up a new class, doubt is mild, so that they keep exploring.
    Then it sharpens, and lies along the borders between classes.
    """
    if len(shares) < 2:
        return np.ones(len(labels), np.float32)
    doubt = 1 - leads(shares) + LEAST_DOUBT  # beyond the sample, this is all that is used
    if questions >= EXPLORING * len(shares):
        scores = evened(class_scores(likeness.smoothed, labels, shares, slice(SAMPLE)))
        doubt[:SAMPLE] = np.exp(-leads(scores) / CLOSE_LEAD)
    return doubt


def _speaks_for(cosines: Floats) -> Floats:
    """From 0 to 1: how well one image's label stands for another's, given the cosine between them."""
    return cosines.clip(LEAST_COSINE) ** SHARPNESS
