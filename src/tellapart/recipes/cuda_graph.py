"""A training step as a CUDA graph. The networks are so small that launching their kernels takes longest."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from tellapart.recipes.learner import Draw

WARM_CALLS = 2  # before the step is recorded, so that the GPU's libraries have set themselves up


class GraphedStep:
    """Calls `learn` a few times, records one more call, and from then on replays the recording."""

    def __init__(self, learn: Callable[..., Tensor]) -> None:
        self._learn = learn
        self._inputs: dict[str, Tensor] = {}  # a graph reads the same memory at every replay
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream()
        self._calls = 0

    def __call__(self, draw: Draw) -> Tensor:
        for name, array in draw.items():
            if name not in self._inputs:
                self._inputs[name] = torch.from_numpy(array).cuda()
            self._inputs[name].copy_(torch.from_numpy(array), non_blocking=True)

        self._calls += 1
        if self._calls <= WARM_CALLS:
            with self._side_stream():
                self._loss = self._learn(**self._inputs)
            return self._loss.clone()
        if self._calls == WARM_CALLS + 1:
            with self._side_stream():
                self._graph.capture_begin()
                self._loss = self._learn(**self._inputs)
                self._graph.capture_end()
        self._graph.replay()
        return self._loss.clone()

    @contextmanager
    def _side_stream(self) -> Iterator[None]:
        """CUDA cannot record on its default stream."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            yield
        torch.cuda.current_stream().wait_stream(self._stream)
