"""The files of a multipart request."""

from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.routing import APIRoute
from python_multipart.multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from tellapart.web.schemas import REFUSALS

FIELD = "files"
MOST_FILES = 1000

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class Upload(NamedTuple):
    name: str
    content: bytes


async def read_uploads(request: Request, most: int = MOST_FILES) -> list[Upload]:
    try:
        body = await request.body()
        async with request.form(max_files=most) as form:
            files = [file for file in form.getlist(FIELD) if isinstance(file, UploadFile)]
            uploads = [Upload(file.filename or FIELD, await file.read()) for file in files]
    except ClientDisconnect:
        body, uploads = b"", []
    if not uploads:
        example = f"curl -F {FIELD}=@image.png"
        raise HTTPException(422, f"No whole file came in a multipart field named `{FIELD}`. Try: {example}")
    boundary = parse_options_header(request.headers["content-type"])[1][b"boundary"]
    if body.rfind(b"--%b--" % boundary) < 0:  # the parser drops an unfinished file without a word
        raise HTTPException(400, f"The upload is cut short after {uploads[-1].name}. Send it again.")
    return uploads


def add_upload_route(app: FastAPI, handler: Handler, answer: type, *, many: bool) -> None:
    """A route named for its handler, which calls `read_uploads`. The shapes serve only the documentation."""
    file = {"type": "string", "format": "binary"}
    field = {"type": "array", "items": file} if many else file
    form = {"schema": {"type": "object", "required": [FIELD], "properties": {FIELD: field}}}
    app.router.add_api_route(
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
