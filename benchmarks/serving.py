"""Requests a second against a plain FastAPI and PyTorch handler, and a minute under load. Needs Linux.

python -m benchmarks.serving [--model MODEL] [--seconds 5] [--soak 60]
"""

import argparse
import asyncio
import io
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import (
    DATA,
    UPLOAD_TYPE,
    megabytes,
    print_header,
    print_row,
    run_tellapart,
    server,
    upload_body,
)
from tellapart import formats

CLIENTS = 32
WARM_UP_SECONDS = 1


def requests():
    """Whole HTTP requests, each with one MNIST digit as a PNG."""
    for pixels in formats.read(DATA / "mnist").originals[-200:]:
        Image.fromarray(pixels[..., 0]).save(image := io.BytesIO(), "PNG")
        body = upload_body([image.getvalue()])
        head = f"POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n"
        yield f"{head}Content-Type: {UPLOAD_TYPE}\r\n\r\n".encode() + body


async def load(port, messages, clients, seconds):
    """Each client sends its next request when its last is answered. Gives the waits and the error count."""
    waits, errors, end = [], 0, time.perf_counter() + seconds

    async def client():
        nonlocal errors
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (began := time.perf_counter()) < end:
            writer.write(messages[len(waits) % len(messages)])
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            errors += not (head.startswith(b"HTTP/1.1 200") and b'"label"' in body)
            waits.append(time.perf_counter() - began)
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return waits, errors


def compare(servers, messages, seconds):
    print_header("server", "clients", "requests a second", "median wait", "99% wait", "errors")
    for name, arguments in servers.items():
        with server(*arguments) as (port, _):
            asyncio.run(load(port, messages, CLIENTS, WARM_UP_SECONDS))
            for clients, length in ((1, seconds / 3), (CLIENTS, seconds)):
                waits, errors = asyncio.run(load(port, messages, clients, length))
                usual, worst = (f"{1000 * wait:.1f} ms" for wait in np.percentile(waits, [50, 99]))
                print_row(name, clients, f"{len(waits) / length:,.0f}", usual, worst, errors)


def soak(arguments, messages, seconds):
    print_header("seconds", "requests", "errors", "memory")
    with server(*arguments) as (port, process):
        for part in range(1, 7):
            waits, errors = asyncio.run(load(port, messages, CLIENTS, seconds / 6))
            print_row(
                round(seconds * part / 6), f"{len(waits):,}", errors, f"{megabytes(process, 'VmRSS'):.1f} MB"
            )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", help="the result of `train mnist --effort fast`; trained now if not given")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--soak", type=float, default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = arguments.model or Path(folder, "mnist.onnx")
        if not arguments.model:
            run_tellapart("train", DATA / "mnist", "--recipe", "convnet", "--effort", "fast", "-o", model)
        servers = {
            "plain, `def`": ["benchmarks.serving_baseline", "threads"],
            "plain, `async def`": ["benchmarks.serving_baseline", "async"],
            "tellapart": ["tellapart", "serve", model, "--port"],
        }
        messages = list(requests())
        if arguments.seconds:
            compare(servers, messages, arguments.seconds)
        if arguments.soak:
            soak(servers["tellapart"], messages, arguments.soak)


if __name__ == "__main__":
    main()
