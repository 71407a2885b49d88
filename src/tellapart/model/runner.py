"""Running a graph over many prepared images."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial

import numpy as np

from tellapart.core.dataset import Floats, Pixels
from tellapart.core.machine import cores
from tellapart.model.runtime import InferenceSession, open_session

BATCH_VALUES = 2**16  # input values in a batch: a small network's work then stays in the processor's cache
HEAVY_BYTES = 2**24  # a network past this size is slow whatever its input
HEAVY_BATCH = 8
MANY_IMAGES = 24  # fewer would not repay loading a heavy network a second time, for one thread
MOST_THREADS = 8  # for one image; its steps are too small to keep more busy

# From chunks of images to the graph's outputs for each.
Stream = Callable[[Iterable[Pixels]], Iterator[list[Floats]]]

_Job = tuple[Callable[[], list[Floats]], Future[list[Floats]]]


class Runner:
    """A graph whose input is `image`. Safe to call from several threads.

    Each core runs its own batches. But given only a few images, a heavy network shares each among the cores.
    """

    def __init__(self, graph: bytes) -> None:
        self._graph, self._heavy = graph, len(graph) > HEAVY_BYTES
        self._shares_images = self._heavy and cores() > 1
        self.session = open_session(graph, min(cores(), MOST_THREADS) if self._shares_images else 1)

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
            few = self._shares_images and len(pixels) < MANY_IMAGES
            session = self.session if few else self._one_thread_session
            runs = [partial(_run, session, batch) for batch in self._batches(pixels)]
            shared = helpers > 0 and len(runs) > 1 and not few
            return [(run, pool.submit(run) if shared else Future()) for run in runs]

        try:
            previous = None
            for pixels in chunks:
                begun = begin(pixels)
                if previous is not None:
                    yield _finish(previous)
                previous = begun
            if previous is not None:
                yield _finish(previous)
        finally:
            pool.shutdown(cancel_futures=True)

    @cached_property
    def _one_thread_session(self) -> InferenceSession:
        return open_session(self._graph) if self._shares_images else self.session

    def _batches(self, pixels: Pixels) -> list[Pixels]:
        if self._heavy:
            size = min(HEAVY_BATCH, len(pixels) // (2 * cores()))
        else:
            size = BATCH_VALUES // math.prod(pixels.shape[1:])
        size = max(1, size)
        return [pixels[start : start + size] for start in range(0, len(pixels), size)]


def _finish(jobs: list[_Job]) -> list[Floats]:
    """Run here, from the last, the batches that no other thread has begun. Then join all the outputs."""
    own = {}
    for run, future in reversed(jobs):
        if future.cancel():
            own[future] = run()
    results = [own[future] if future in own else future.result() for _, future in jobs]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def _run(session: InferenceSession, pixels: Pixels) -> list[Floats]:
    return session.run(None, {"image": np.ascontiguousarray(pixels)})
