"""How long models take for one image in onnxruntime: python -m benchmarks.latency BASELINE.onnx MODEL.onnx...

Each gets an image of its own size. The baseline may be another tellapart model, or the graph that
`benchmarks/yolo_graph.py` writes. The models take turns, so a change in the computer's speed hits them alike.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import print_header, print_row
from tellapart.core.machine import cores
from tellapart.model.card import KEY
from tellapart.model.runtime import open_session

TURNS, TURN_SECONDS = 8, 0.3


def an_input(session):
    (declared,) = session.get_inputs()
    random = np.random.default_rng(0)
    if card := session.get_modelmeta().custom_metadata_map.get(KEY):
        form = json.loads(card)["preparation"]
        shape = 1, form["height"], form["width"], form["channels"]
        return {declared.name: random.integers(0, 256, shape, np.uint8)}
    return {declared.name: random.random(declared.shape, np.float32)}


def median_seconds(paths, threads):
    sessions = [open_session(path.read_bytes(), threads) for path in paths]
    times = [[] for _ in paths]
    for _ in range(TURNS):
        for session, own in zip(sessions, times, strict=True):
            image, end = an_input(session), time.perf_counter() + TURN_SECONDS
            while (began := time.perf_counter()) < end:
                session.run(None, image)
                own.append(time.perf_counter() - began)
    return list(map(statistics.median, times))


def main(paths):
    print_header("model", "MB", "threads", "ms", "as fast as the baseline")
    for threads in sorted({1, cores()}):
        times = median_seconds(paths, threads)
        for path, seconds in zip(paths, times, strict=True):
            size = f"{path.stat().st_size / 1e6:.1f}"
            print_row(path.name, size, threads, f"{1000 * seconds:.1f}", f"{times[0] / seconds:.2f}x")


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
