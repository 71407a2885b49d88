"""Answering, in one call, the requests that arrive together."""

import asyncio
from collections.abc import Callable


class Batcher[Job, Result]:
    """Does jobs in batches on the event loop, for work so quick that a thread would cost more than it.

    A job never waits for others to arrive: a batch is whatever came in during one turn of the loop.
    """

    def __init__(self, work: Callable[[list[Job]], list[Result]]) -> None:
        self._work = work
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []

    def __call__(self, job: Job) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._run)
        result = loop.create_future()
        self._waiting.append((job, result))
        return result

    def _run(self) -> None:
        batch = [(job, future) for job, future in self._waiting if not future.cancelled()]
        self._waiting = []
        if not batch:
            return
        try:
            results = self._work([job for job, _ in batch])
        except Exception as error:  # each request reports it
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)
