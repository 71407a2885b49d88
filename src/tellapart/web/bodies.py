"""A request's body, kept on disk if it is large, so that waiting requests take little memory."""

import os
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import IO

from fastapi import HTTPException, Request
from starlette.types import Message

from tellapart.core.cache import cache_folder

IN_MEMORY_BYTES = 2**20
PIECE_BYTES = 2**20


def new_spool(request: Request) -> IO[bytes]:
    """A file without a name, which is on disk only once it has outgrown `IN_MEMORY_BYTES`."""
    may_be_large = float(request.headers.get("content-length", "inf")) > IN_MEMORY_BYTES
    return SpooledTemporaryFile(IN_MEMORY_BYTES, dir=_spool_folder() if may_be_large else None)


async def receive_body(request: Request, spool: IO[bytes]) -> int:
    """Copy the body into `spool`, and give its size."""
    try:
        async for piece in request.stream():
            spool.write(piece)
        spool.flush()
    except OSError as error:
        raise HTTPException(507, f"The server cannot store the upload: {error.strerror}.") from error
    return spool.tell()


def replay(request: Request, spool: IO[bytes]) -> Request:
    """The same request, with its body coming from `spool`."""

    async def receive() -> Message:
        piece = spool.read(PIECE_BYTES)
        return {"type": "http.request", "body": piece, "more_body": len(piece) == PIECE_BYTES}

    spool.seek(0)
    return Request(request.scope, receive)


def _spool_folder() -> str | None:
    """The system's temporary folder may be in memory, so it serves only where there is no cache."""
    folder = cache_folder("scratch")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return str(folder) if os.access(folder, os.W_OK) else None
