"""Answering requests that arrive together in one call, away from the event loop."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from tellapart.core.machine import cores

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST_JOBS = 16  # in a batch, all of which wait for its last


class Batcher(Generic[Job, Result]):
    """A job never waits for company: a batch is whatever came in while the threads were busy."""

    def __init__(self, work: Callable[[list[Job]], list[Result]]) -> None:
        self._work = work
        self._waiting: deque[tuple[Job, asyncio.Future[Result]]] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self._idle = cores()

    async def __call__(self, job: Job) -> Result:
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, result))
        if self._idle:
            self._idle -= 1
            self._workers.add(worker := asyncio.create_task(self._drain()))
            worker.add_done_callback(self._workers.discard)
        return await result

    async def _drain(self) -> None:
        while self._waiting:
            batch = [self._waiting.popleft() for _ in range(min(MOST_JOBS, len(self._waiting)))]
            try:
                results = await asyncio.to_thread(self._work, [job for job, _ in batch])
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:  # each request reports it
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
        self._idle += 1
