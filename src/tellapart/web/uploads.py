"""The files of a multipart request."""

from typing import Any, NamedTuple

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

FIELD = "files"
MOST_FILES = 1000


class Upload(NamedTuple):
    name: str
    content: bytes


async def read_uploads(request: Request, most: int = MOST_FILES) -> list[Upload]:
    try:
        async with request.form(max_files=most) as form:
            files = [file for file in form.getlist(FIELD) if isinstance(file, UploadFile)]
            uploads = [Upload(file.filename or FIELD, await file.read()) for file in files]
    except ClientDisconnect:
        uploads = []
    if not uploads:
        example = f"curl -F {FIELD}=@image.png"
        raise HTTPException(422, f"No whole file came in a multipart field named `{FIELD}`. Try: {example}")
    return uploads


def documented(many: bool) -> dict[str, Any]:
    """The body for OpenAPI. Routes read it themselves, which is quicker than a declared parameter."""
    file = {"type": "string", "format": "binary"}
    field = {"type": "array", "items": file} if many else file
    schema = {"type": "object", "required": [FIELD], "properties": {FIELD: field}}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}
