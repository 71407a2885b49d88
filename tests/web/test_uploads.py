import asyncio
import io
import tracemalloc

import pytest
from fastapi import HTTPException, Request

from tellapart.web import uploads
from tellapart.web.uploads import Intake

MEGABYTE = bytes(2**20)
START = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="a.png"\r\n\r\n'
END = b"\r\n--edge--\r\n"


def request_of(*pieces):
    left = list(pieces)

    async def receive():
        await asyncio.sleep(0)  # lets the other uploads arrive alongside
        if not left:
            return {"type": "http.request", "body": b""}
        piece = left.pop(0)
        if isinstance(piece, asyncio.Event):
            await piece.wait()
            piece = b""
        return {"type": "http.request", "body": piece, "more_body": True}

    headers = [(b"content-type", b"multipart/form-data; boundary=edge")]
    return Request({"type": "http", "headers": headers}, receive)


async def size_of(intake, request):
    async with intake.uploads(request) as files:
        await asyncio.sleep(0.01)
        return len(files[0].content)


def test_memory_does_not_grow_with_the_number_of_large_uploads():
    async def send_all():
        intake = Intake()
        requests = [request_of(START, *[MEGABYTE] * 9, END) for _ in range(16)]
        return await asyncio.gather(*(size_of(intake, request) for request in requests))

    tracemalloc.start()
    try:
        assert asyncio.run(send_all()) == [9 * len(MEGABYTE)] * 16
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5 * 9 * len(MEGABYTE)


def test_stalled_uploads_hold_nobody_up():
    async def send_all():
        intake, resume = Intake(), asyncio.Event()
        slow = [request_of(START, *[MEGABYTE] * 9, resume, END) for _ in range(uploads.LARGE_AT_ONCE)]
        stalled = asyncio.gather(*(size_of(intake, request) for request in slow))
        size = await size_of(intake, request_of(START, *[MEGABYTE] * 10, END))
        resume.set()
        await stalled
        return size

    assert asyncio.run(send_all()) == 10 * len(MEGABYTE)


def test_a_full_disk_is_named(monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(uploads, "new_spool", lambda request: Full())
    with pytest.raises(HTTPException, match=r"507.*No space"):
        asyncio.run(size_of(Intake(), request_of(START, MEGABYTE, END)))
