"""Running a graph over many prepared images."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from tellapart.core.dataset import Floats, Pixels
from tellapart.core.machine import cores
from tellapart.model.runtime import open_session

BATCH_VALUES = 2**16  # input values in a batch: a small network's work then stays in the processor's cache
HEAVY_BYTES = 2**24  # a network past this size is slow whatever its input
HEAVY_BATCH = 8

_Job = tuple[Pixels, Future[list[Floats]]]


class Runner:
    """A graph whose input is `image`. Safe to call from several threads."""

    def __init__(self, graph: bytes) -> None:
        self.session = open_session(graph)
        self._heavy = len(graph) > HEAVY_BYTES

    def __call__(self, pixels: Pixels) -> list[Floats]:
        """Each of the graph's outputs, with a row for each image. Without images, the list is empty."""
        (outputs,) = self.stream([pixels])
        return outputs

    def stream(self, chunks: Iterable[Pixels]) -> Iterator[list[Floats]]:
        """The outputs for each chunk of images. The next chunk is fetched while one is being run.

        The other cores run batches while this thread makes a chunk or uses the outputs. It then takes over
        the batches that they have not begun, so every core stays busy whichever work is the larger.
        """
        helpers = cores() - 1
        pool = ThreadPoolExecutor(max(1, helpers))

        def begin(pixels: Pixels) -> list[_Job]:
            batches = self._batches(pixels)
            shared = helpers > 0 and len(batches) > 1
            return [(batch, pool.submit(self._run, batch) if shared else Future()) for batch in batches]

        try:
            previous = None
            for pixels in chunks:
                begun = begin(pixels)
                if previous is not None:
                    yield self._finish(previous)
                previous = begun
            if previous is not None:
                yield self._finish(previous)
        finally:
            pool.shutdown(cancel_futures=True)

    def _batches(self, pixels: Pixels) -> list[Pixels]:
        if self._heavy:
            size = min(HEAVY_BATCH, len(pixels) // (2 * cores()))
        else:
            size = BATCH_VALUES // math.prod(pixels.shape[1:])
        size = max(1, size)
        return [pixels[start : start + size] for start in range(0, len(pixels), size)]

    def _finish(self, jobs: list[_Job]) -> list[Floats]:
        """Run here, from the last, the batches that no other thread has begun. Then join all the outputs."""
        own = {}
        for batch, future in reversed(jobs):
            if future.cancel():
                own[future] = self._run(batch)
        results = [own[future] if future in own else future.result() for _, future in jobs]
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def _run(self, pixels: Pixels) -> list[Floats]:
        return self.session.run(None, {"image": np.ascontiguousarray(pixels)})
