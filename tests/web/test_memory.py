import asyncio
import io
import platform
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import tellapart
from tellapart.web import answers as answering
from tellapart.web import decoding, memory, serving
from tellapart.web.memory import DECODING_BYTES, MemoryPool, bytes_to_decode

SIDE = 1000
GROWTH_AFTER_FREEING = """
from tellapart.web.memory import release_freed_memory
release_freed_memory()
pages = lambda: int(open("/proc/self/statm").read().split()[1])
before = pages()
for _ in range(3):
    len(b"x" * 2**24)
print(pages() - before)
"""


def saved(mode, kind="PNG", side=SIDE, **options):
    Image.new(mode, (side, side)).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.fixture
def client(client_for, monkeypatch):
    """Its server has four cores, and the memory for one plain PNG of `SIDE`."""
    for module in (memory, decoding):
        monkeypatch.setattr(module, "DECODING_BYTES", bytes_to_decode(saved("RGB")))
    monkeypatch.setattr(decoding, "cores", lambda: 4)
    return client_for(serving.create_app(tellapart.load("digits")))


def test_the_need_follows_the_header():
    files = [saved("RGB", "JPEG"), saved("RGB"), saved("RGB", "JPEG", progressive=True), saved("RGBA")]
    needs = list(map(bytes_to_decode, files))
    assert needs == sorted(set(needs))
    assert bytes_to_decode(saved("RGBA", side=100)) == bytes_to_decode(b"junk") == 0


def test_large_images_are_decoded_one_at_a_time(client, monkeypatch):
    busy, overlaps, predict = threading.Lock(), [], answering.predictions

    def watched(file, uploads):
        overlaps.append(busy.locked() or len(uploads) > 1)
        with busy:
            time.sleep(0.05)
            return predict(file, uploads)

    monkeypatch.setattr(answering, "predictions", watched)
    files = [("files", (name, saved("RGB"))) for name in "ab"]
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda _: client.post("/predict", files=files).json(), range(3)))
    assert [[row["source"] for row in answer["predictions"]] for answer in answers] == [["a", "b"]] * 3
    assert overlaps == [False] * 6


@pytest.mark.parametrize("route", ["predict", "explain", "read"])
def test_an_image_that_could_never_fit_is_refused(client, route):
    answer = client.post(f"/{route}", files={"files": ("a.png", saved("RGBA"))})
    assert answer.status_code == 422
    assert "a.png: decoding it would take 22 MB" in answer.json()["detail"]


def test_a_small_image_does_not_wait_and_a_failure_returns_its_memory():
    async def borrow():
        pool = MemoryPool()
        with pytest.raises(KeyError):
            async with pool.borrow(DECODING_BYTES), pool.borrow(0):
                raise KeyError
        async with pool.borrow(DECODING_BYTES):
            return True

    assert asyncio.run(asyncio.wait_for(borrow(), 30))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc keeps large blocks")
def test_freed_memory_goes_back_to_the_system():
    assert int(subprocess.check_output([sys.executable, "-c", GROWTH_AFTER_FREEING])) < 100
