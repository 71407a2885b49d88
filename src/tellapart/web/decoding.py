"""Working on uploaded images in threads, within the server's cores and memory."""

import asyncio
import heapq
from collections.abc import Callable

from anyio import to_thread

from tellapart.core.dataset import Skipped
from tellapart.core.errors import DataError
from tellapart.core.machine import cores
from tellapart.web.memory import DECODING_BYTES, MemoryPool, bytes_to_decode
from tellapart.web.uploads import Upload

type Work[Result] = Callable[[list[Upload]], list[Result | Skipped]]


class Decoders:
    """Runs work that decodes uploads, once there is a core for it and memory for what it decodes.

    Work that is cancelled while it waits never starts. Work that has started holds its memory until it ends.
    """

    def __init__(self, threads: int | None = None, memory: MemoryPool | None = None) -> None:
        self._turns = asyncio.Semaphore(threads or cores())
        self._memory = memory or MemoryPool()

    def side_lane(self) -> Decoders:
        """One more thread that shares this memory, for slow work that other work must not queue behind."""
        return Decoders(1, self._memory)

    async def together[Result](self, work: Work[Result], uploads: list[Upload]) -> list[Result | Skipped]:
        """Give `work` all the uploads at once, or one at a time if they are too large for that."""
        needs = await asyncio.to_thread(lambda: [bytes_to_decode(upload.content) for upload in uploads])
        at_once = sum(heapq.nlargest(cores(), needs))  # each core decodes one image
        if at_once <= DECODING_BYTES:
            async with self._memory.borrow(at_once), self._turns:
                return await to_thread.run_sync(work, uploads)
        if len(uploads) == 1:
            return [Skipped(uploads[0].name, _too_large(at_once))]
        return [outcome for upload in uploads for outcome in await self.together(work, [upload])]

    async def each[Result](
        self, work: Callable[[Upload], Result], uploads: list[Upload]
    ) -> list[Result | Skipped]:
        """What `work` gives for each upload in turn. One for which it raises DataError is skipped."""

        def or_skip(single: list[Upload]) -> list[Result | Skipped]:
            (upload,) = single
            try:
                return [work(upload)]
            except DataError as error:
                return [Skipped(upload.name, str(error))]

        return [outcome for upload in uploads for outcome in await self.together(or_skip, [upload])]


def _too_large(size: int) -> str:
    return (
        f"decoding it would take {size / 10**6:,.0f} MB, over the server's limit of "
        f"{DECODING_BYTES // 10**6} MB. Shrink it, send it as a JPEG, or use the command line"
    )
