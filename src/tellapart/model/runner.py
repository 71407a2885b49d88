"""Running a graph over many prepared images."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tellapart.core.dataset import Floats, Pixels
from tellapart.core.machine import cores
from tellapart.model.runtime import open_session

BATCH_VALUES = 1 << 16  # input values in a batch: a small network's work then stays in the processor's cache
HEAVY_BYTES = 1 << 24  # a network past this size has large activations whatever its input
HEAVY_BATCH = 8


class Runner:
    """A graph whose input is `image`. Safe to call from several threads."""

    def __init__(self, graph: bytes) -> None:
        self.session = open_session(graph)
        self._heavy = len(graph) > HEAVY_BYTES

    def __call__(self, pixels: Pixels) -> list[Floats]:
        """Each of the graph's outputs, with a row for each image. There must be at least one."""
        size = HEAVY_BATCH if self._heavy else max(1, BATCH_VALUES // pixels[0].size)
        if len(pixels) <= size:
            return self._run(pixels)
        batches = (pixels[start : start + size] for start in range(0, len(pixels), size))
        with ThreadPoolExecutor(cores()) as pool:
            return [np.concatenate(parts) for parts in zip(*pool.map(self._run, batches), strict=True)]

    def _run(self, pixels: Pixels) -> list[Floats]:
        return self.session.run(None, {"image": np.ascontiguousarray(pixels)})
