"""The files of a multipart request."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import IO, Any, NamedTuple

import anyio
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from python_multipart.multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from tellapart.core.machine import cores
from tellapart.web.bodies import IN_MEMORY_BYTES, new_spool, receive_body, replay
from tellapart.web.schemas import REFUSALS

FIELD = "files"
MOST_FILES = 1000
ENDING_BYTES = 2**16  # of a body, in which its closing boundary must lie
MEDIUM_BYTES = 8 * 2**20  # a phone's photo
MEDIUM_AT_ONCE = 16
LARGE_AT_ONCE = 2  # each may take several times its size while it is decoded

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class Upload(NamedTuple):
    name: str
    content: bytes


class Intake:
    """Receives any number of requests at once, and lets only a few large ones into memory at a time."""

    def __init__(self) -> None:
        self._medium = asyncio.Semaphore(min(2 * cores(), MEDIUM_AT_ONCE))
        self._large = asyncio.Semaphore(LARGE_AT_ONCE)

    @asynccontextmanager
    async def uploads(self, request: Request, most: int = MOST_FILES) -> AsyncIterator[list[Upload]]:
        """Yield the request's files. Work on them inside the block, which holds their place in memory."""
        with new_spool(request) as body:
            try:
                size = await receive_body(request, body)
            except ClientDisconnect:
                raise _no_files() from None
            async with self._place_for(size):
                uploads = await _parse(request, body, size, most)
                try:
                    yield uploads
                finally:
                    uploads.clear()  # or an error's traceback could keep them

    def _place_for(self, size: int) -> AbstractAsyncContextManager[None]:
        if size <= IN_MEMORY_BYTES:
            return nullcontext()
        return self._medium if size <= MEDIUM_BYTES else self._large


async def _parse(request: Request, body: IO[bytes], size: int, most: int) -> list[Upload]:
    async with replay(request, body).form(max_files=most) as form:
        files = [file for file in form.getlist(FIELD) if isinstance(file, UploadFile)]
        if not files:
            raise _no_files()
        boundary = parse_options_header(request.headers["content-type"])[1][b"boundary"]
        body.seek(max(0, size - ENDING_BYTES))
        if b"--%b--" % boundary not in body.read():  # the parser drops an unfinished file without a word
            raise HTTPException(
                400, f"The upload is cut short after {files[-1].filename or FIELD}. Send it again."
            )
        return [Upload(file.filename or FIELD, await file.read()) for file in files]


def _no_files() -> HTTPException:
    example = f"curl -F {FIELD}=@image.png"
    return HTTPException(422, f"No whole file came in a multipart field named `{FIELD}`. Try: {example}")


async def while_connected[Result](request: Request, work: Awaitable[Result]) -> Result:
    """Wait for `work`, and cancel it if the client hangs up. The request's body must have been read."""
    wanted = anyio.CancelScope()

    async def watch() -> None:
        await request.receive()  # after the body, the only message is that the client has gone
        wanted.cancel()

    with wanted:
        watcher = asyncio.create_task(watch())
        try:
            return await work
        finally:
            watcher.cancel()
    raise HTTPException(400, "The client hung up.")


def add_upload_route(router: APIRouter, handler: Handler, answer: type, *, many: bool) -> None:
    """A route named for its handler, which uses an `Intake`. The shapes serve only the documentation."""
    file = {"type": "string", "format": "binary"}
    field = {"type": "array", "items": file} if many else file
    form = {"schema": {"type": "object", "required": [FIELD], "properties": {FIELD: field}}}
    router.add_api_route(
        f"/{handler.__name__}",
        handler,
        methods=["POST"],
        response_model=answer,
        responses=REFUSALS,
        openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": form}}},
        route_class_override=_DirectRoute,
    )


class _DirectRoute(APIRoute):
    """FastAPI's handling of parameters takes longer than a small model's answer."""

    def get_route_handler(self) -> Handler:
        return self.endpoint
