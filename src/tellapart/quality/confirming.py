"""Decoding again the images that look like copies when small, to see which of them are."""

import math
from functools import lru_cache
from itertools import product

import xxhash
from PIL import Image

from tellapart.core.dataset import Dataset
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Progress
from tellapart.core.threads import in_threads
from tellapart.imaging.decoding import as_image, decode
from tellapart.imaging.preparation import Levels
from tellapart.quality.duplicates import Candidates
from tellapart.quality.fine_detail import SIDE, Comparison, at_working_size, compare, rough_shrinkings

CACHE_BYTES = 2**28  # of decoded images; each takes part in several pairs
CLEARLY_SMALLER = 0.8  # of the area; a milder shrinking needs no smoothing
# Distinct images of one layout all differ about equally, and a copy by less than these shares of that.
OF_USUAL_GAP = 0.75
OF_USUAL_MARK = 0.5
WITNESSES = 2  # members of each of two groups that must match for them to become one

Pair = tuple[int, int]  # two rows


class Confirmer:
    """Compares rows of a dataset in detail. `sizes` holds each row's height and width."""

    def __init__(self, dataset: Dataset, sizes: dict[int, tuple[int, int]], levels: Levels | None) -> None:
        self._dataset = dataset
        self._sizes = sizes
        self._levels = levels
        self._hashes: dict[int, tuple[int, ...]] = {}
        self._comparisons: dict[Pair, Comparison] = {}
        largest = min(SIDE**2, max(map(math.prod, sizes.values())))
        self._working = lru_cache(CACHE_BYTES // largest)(self._load)

    def true_pairs(self, candidates: Candidates, listener: Listener) -> list[Pair]:
        """Pairs that connect the copies of each picture. The candidates are given as rows."""
        jobs = [*candidates.likely.tolist(), *candidates.possible.tolist()]
        matches = []
        for done, is_copy in enumerate(in_threads(lambda job: self._is_copy(*job), jobs)):
            if is_copy:
                matches.append((jobs[done][0], jobs[done][1]))
            listener(Progress("comparing", done + 1, len(jobs)))
        closest_first = sorted(matches, key=lambda pair: self._comparison(*pair).gap)
        return self._without_chains([*self._identical_pairs(), *closest_first])

    def _is_copy(self, one: int, other: int, similar: int | None = None) -> bool:
        """If a `similar` image is given, `one` must also be much closer to `other` than to that."""
        own = self._comparison(one, other)
        if not own.same or similar is None:
            return own.same
        usual = self._comparison(one, similar)
        return own.gap < OF_USUAL_GAP * usual.gap or own.mark < OF_USUAL_MARK * usual.mark

    def _identical_pairs(self) -> list[Pair]:
        """Among all the images that were decoded, whether or not they came as a pair."""
        first_with: dict[tuple[int, ...], int] = {}
        pairs = [(first_with.setdefault(content, row), row) for row, content in sorted(self._hashes.items())]
        return [(first, row) for first, row in pairs if first != row]

    def _without_chains(self, pairs: list[Pair]) -> list[Pair]:
        """A poor copy can match several distinct originals. It joins the closest, and does not link them."""
        groups = {row: [row] for pair in pairs for row in pair}
        kept = []
        for one, other in pairs:
            smaller, larger = sorted((groups[one], groups[other]), key=len)
            witnesses = product(smaller[:WITNESSES], larger[:WITNESSES])
            if smaller is not larger and all(self._is_copy(*pair) for pair in witnesses):
                kept.append((one, other))
                larger.extend(smaller)
                groups.update(dict.fromkeys(smaller, larger))
        return kept

    def _comparison(self, one: int, other: int) -> Comparison:
        pair = min(one, other), max(one, other)
        if pair not in self._comparisons:
            try:
                self._comparisons[pair] = self._compare(*sorted(pair, key=self._area))
            except DataError:  # a file has changed since it was first read
                self._comparisons[pair] = Comparison(math.inf, math.inf, same=False)
        return self._comparisons[pair]

    def _compare(self, small: int, large: int) -> Comparison:
        small_image, large_image = self._working(small), self._working(large)
        if self._hashes[small] == self._hashes[large]:
            return Comparison(0.0, 0.0, same=True)
        smooth = compare(small_image, large_image)
        if smooth.same or self._area(small) > CLEARLY_SMALLER * self._area(large):
            return smooth
        height, width = self._sizes[small]
        shrunk = rough_shrinkings(self._decode(large, None), (width, height))
        rough = (compare(small_image, at_working_size(image)) for image in shrunk)
        return next((comparison for comparison in rough if comparison.same), smooth)

    def _area(self, row: int) -> int:
        return math.prod(self._sizes[row])

    def _load(self, row: int) -> Image.Image:
        image = self._decode(row, (2 * SIDE, 2 * SIDE))
        self._hashes[row] = (*image.size, xxhash.xxh3_64_intdigest(image.tobytes()))
        return at_working_size(image)

    def _decode(self, row: int, at_least: tuple[int, int] | None) -> Image.Image:
        return as_image(decode(self._dataset.originals[row], at_least, self._levels, aligned=True))
