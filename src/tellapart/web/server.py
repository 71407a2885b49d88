"""What both servers share: their static files, their way of reporting errors, and uvicorn."""

import asyncio
import json
import logging
import mimetypes
import socket
from collections.abc import Callable
from dataclasses import asdict
from http import HTTPStatus
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from tellapart.core.errors import OutputError, TellapartError, UsageError
from tellapart.web.access import Access
from tellapart.web.guard import Guard

STATIC = Path(__file__).parent / "static"
USUAL_PORTS = range(8000, 8050)
BACKLOG = 2048  # connections that may wait to be accepted, as in uvicorn
GRACE_SECONDS = 2  # that requests get to finish after Ctrl-C

# Windows takes this from its registry, where it may be text/plain, which a browser refuses to run.
mimetypes.add_type("text/javascript", ".js")


def as_json(content: Any, status: int = 200) -> Response:
    """Dataclasses become objects. The text is ASCII, so that a file name in no known encoding passes too."""
    return Response(json.dumps(content, default=asdict, allow_nan=False), status, None, "application/json")


def add_page(app: FastAPI, name: str) -> None:
    """Serve the static file `name` at the root, and report tellapart's errors as JSON."""
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(STATIC / name, headers={"Cache-Control": "no-cache"})

    @app.exception_handler(TellapartError)
    async def explain(request: Request, error: TellapartError) -> Response:
        cannot_write = isinstance(error, OutputError)
        status = HTTPStatus.INSUFFICIENT_STORAGE if cannot_write else HTTPStatus.UNPROCESSABLE_ENTITY
        return as_json({"detail": str(error)}, status)


def listen(access: Access, port: int | None) -> socket.socket:
    """Take `port`, or else the first free one of the usual ports. Port 0 is any."""
    family = socket.AF_INET6 if ":" in access.host else socket.AF_INET
    candidates = USUAL_PORTS if port is None else [port]
    for number in candidates:
        try:
            place = socket.create_server((access.host, number), family=family, backlog=BACKLOG)
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (while")[0]
        else:
            # asyncio turns off Nagle's delay only on sockets that name their protocol.
            return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, place.detach())
    raise UsageError(f"Cannot listen on {access.host}, port {number}: {cause}. Try another --port or --host.")


def run(app: FastAPI, access: Access, place: socket.socket, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` is given the page's address."""
    config = uvicorn.Config(
        Guard(app, access),
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    logging.getLogger("uvicorn.error").addFilter(_is_a_fault)
    announce(access.url(place.getsockname()[1]))
    uvicorn.Server(config).run([place])


def _is_a_fault(record: logging.LogRecord) -> bool:
    """False for what uvicorn logs when Ctrl-C cuts requests short."""
    error = record.exc_info[1] if record.exc_info else None
    was_cancelled = isinstance(error, asyncio.CancelledError)
    return not (was_cancelled or "graceful shutdown" in record.getMessage())
