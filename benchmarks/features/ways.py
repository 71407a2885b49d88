"""The ways to run something. Each gives a function from the folders of inputs and outputs to an `Outcome`.

In a command, `{i}` and `{o}` stand for those folders; in Python, `i` and `o` do. `{o}` starts empty, and
holds the cache. A new process inherits this one's peak memory, so nothing heavy is imported here.
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

from benchmarks.harness import UPLOAD_TYPE, Outcome, megabytes, run_python, server, time_code, upload_body

CLIENTS = 2


def _cache(outputs):
    return {"TELLAPART_CACHE": str(outputs / "cache")}


def _words(text, inputs, outputs):
    return [word.format(i=inputs, o=outputs) for word in text.split()]


def middle(way, runs=5):
    """For what is so quick that one run says little."""
    return lambda i, o: sorted((way(i, o) for _ in range(runs)), key=lambda run: run.seconds)[runs // 2]


def importing(module):
    return middle(lambda i, o: run_python("-c", f"import {module}"))


def command(text):
    """The whole process."""
    return lambda i, o: run_python("-m", "tellapart", *_words(text, i, o), env=_cache(o))


def call(work, setup=""):
    """`work` alone. What it imports itself is counted, unless `setup` has done so."""
    setup = f"import pathlib, tellapart; i, o = map(pathlib.Path, sys.argv[1:]); {setup}"
    return lambda i, o: time_code(setup, work, i, o, env=_cache(o))


def served(text, visit, *, with_start=False):
    """`visit` is given a function that makes one request, and the folder of inputs."""

    def run(i, o):
        began = time.perf_counter()
        with server("tellapart", *_words(text, i, o), "--port", env=_cache(o)) as (port, process):
            ask = partial(_ask, port)
            ask("/")
            if not with_start:
                began = time.perf_counter()
            visit(ask, i)
            return Outcome(time.perf_counter() - began, megabytes(process, "VmHWM"), "")

    return run


def uploading(route, pattern, at_once=1):
    """Send the files that match, `at_once` in each request."""

    def visit(ask, inputs):
        files = list(inputs.glob(pattern))

        def send(start):
            answer = ask(route, upload_body(file.read_bytes() for file in files[start : start + at_once]))
            assert not json.loads(answer).get("skipped")

        with ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(send, range(0, len(files), at_once)))

    return visit


def first_question(ask, inputs):
    while json.loads(ask("/start"))["running"]:
        time.sleep(0.05)
    for image in json.loads(ask("/question"))["question"]["images"]:
        ask(f"/image/{image['key']}")


def _ask(port, route, body=None):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST" if body else "GET", route, body, {"Content-Type": UPLOAD_TYPE})
        response = connection.getresponse()
        answer = response.read()
    if response.status != 200:
        raise RuntimeError(f"{route} gave {response.status}: {answer}")
    return answer
