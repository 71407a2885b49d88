"""PyTorch's threads on a computer that other programs are using too.

A step is a hundred short operations, and between them OpenMP's threads spin while they wait for each other.
That is fastest while each has a core. Once one loses its core, the rest burn their turns waiting for it, and
training crawls. There are two remedies:

1. The threads sleep while they wait. The arithmetic is the same, and so is the model.
2. Only as many threads run as there are free cores. Sums then round differently, so this is kept for
   computers on which sleeping turns out to be wasteful.
"""

import ctypes
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import torch

from tellapart.core.events import Listener, Note, ignore
from tellapart.core.load import free_cores
from tellapart.core.machine import cores

PATIENCE_SECONDS = 0.2  # of load before fewer threads are considered, so that a blip cannot change the model
MOST_WASTE = 1.5  # times one thread's processor time for a step, that sleeping threads may use
FIXING_VARIABLES = ("OMP_NUM_THREADS", "OMP_WAIT_POLICY")  # with either set, the number of threads is fixed
FEWER_THREADS = (
    "Other programs are busy, so training uses fewer threads. The model will differ a little from this "
    "seed's usual one; set OMP_NUM_THREADS to prevent that."
)


class Threads(ExitStack):
    """Within this context, call `adjust` before each step. Leaving it puts PyTorch back as it was.

    `rehearse` takes a step and undoes it. Without it, the number of threads never changes.
    """

    def __init__(self, rehearse: Callable[[], None] | None = None, listener: Listener = ignore) -> None:
        super().__init__()
        fixed = any(name in os.environ for name in FIXING_VARIABLES)
        self._rehearse = None if fixed else rehearse
        self._listener = listener
        self._most = min(torch.get_num_threads(), cores())
        self._sleep = ExitStack()
        self._busy_since: float | None = None
        self._wasteful: bool | None = None  # whether sleeping is, once that has been measured

    def __enter__(self) -> Threads:
        self.callback(torch.set_num_threads, torch.get_num_threads())
        self.push(self._sleep)
        torch.set_num_threads(self._most)
        return self

    def adjust(self) -> None:
        free = free_cores(self._most)
        if free == self._most:
            self._busy_since = None
            self._sleep.close()
            _use(self._most)
            return
        if self._busy_since is None:
            self._busy_since = time.monotonic()
            self._sleep.enter_context(_sleeping())
        if time.monotonic() - self._busy_since >= PATIENCE_SECONDS and self._sleeping_is_wasteful():
            self._sleep.close()
            _use(free)

    def _sleeping_is_wasteful(self) -> bool:
        """Sleeping is cheap on some computers. On others it doubles the processor time of a step."""
        if self._rehearse is None:
            return False
        if self._wasteful is None:
            together = _processor_seconds(self._rehearse)
            _use(1)
            self._rehearse()  # the first step on a new number of threads also compiles its kernels
            alone = _processor_seconds(self._rehearse)
            _use(self._most)
            self._wasteful = together > MOST_WASTE * alone
            if self._wasteful:
                self._listener(Note(FEWER_THREADS))
        return self._wasteful


def _use(threads: int) -> None:
    if threads != torch.get_num_threads():  # setting it empties PyTorch's cache of kernels
        torch.set_num_threads(threads)


def _processor_seconds(work: Callable[[], None]) -> float:
    """Summed over this process's threads. Unlike the time on a clock, it leaves out other programs' turns."""
    began = time.process_time()
    work()
    work()
    return time.process_time() - began


@contextmanager
def _sleeping() -> Iterator[None]:
    """Make OpenMP's waiting threads sleep.

    GNU OpenMP reads its wait policy only when it is loaded, but it stops spinning for as long as it has more
    threads than there are processors. So a helper thread holds a team of idle ones, which end when it does.
    """
    openmp = ctypes.CDLL(torch._C.__file__)  # looks names up in the libraries that PyTorch is linked with
    size = len(os.sched_getaffinity(0)) + 1
    with ThreadPoolExecutor(1, "tellapart-sleep") as helper:
        helper.submit(openmp.GOMP_parallel, openmp.omp_get_thread_num, None, size, 0).result()
        yield
