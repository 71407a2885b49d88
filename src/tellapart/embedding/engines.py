"""Running a backbone's graph: on this computer's cores, on a GPU, or on several ranks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto
from onnx.helper import make_tensor_value_info

from tellapart.core.dataset import Floats, Pixels
from tellapart.core.machine import cores
from tellapart.core.team import Message, Team
from tellapart.core.threads import in_threads
from tellapart.model.graph import Graph
from tellapart.model.runtime import open_session

CPU_BATCH = 4  # images in one call; few, so that cores finish together and a stop is prompt
GPU_BATCH = 128
CALLS_IN_A_TURN = 4  # between meetings of the ranks: more wastes less, and a stop loses more


@dataclass(frozen=True)
class Engine:
    """A way to turn images into features."""

    run: Callable[[Pixels], Floats]
    batch: int  # images in one call
    threads: int  # calls that run at once

    def each(self, batches: Iterator[Pixels]) -> Iterator[Floats]:
        """The features of each batch in turn. Few are queued, so the caller can stop at any time."""
        return in_threads(self.run, batches) if self.threads > 1 else map(self.run, batches)

    def all(self, pixels: Pixels) -> Floats:
        """The features of any number of images."""
        batches = (pixels[start : start + self.batch] for start in range(0, len(pixels), self.batch))
        return np.concatenate(list(self.each(batches)))


def add_backbone(graph: Graph, pixels: str, body: onnx.GraphProto) -> str:
    """Images go through one by one, so that neither an answer nor memory depends on the batch."""
    return graph.add("Scan", pixels, body=body, num_scan_inputs=1)


def open_engine(body: onnx.GraphProto, device: str) -> Engine:
    """`body` takes one image, C x H x W, to its features."""
    if device != "cpu":
        from tellapart.embedding.translation import runner

        return Engine(runner(body, device), GPU_BATCH, 1)
    graph = Graph()
    pixels = make_tensor_value_info("pixels", TensorProto.FLOAT, ["N", "C", "H", "W"])
    features = make_tensor_value_info(add_backbone(graph, "pixels", body), TensorProto.FLOAT, ["N", "D"])
    session = open_session(graph.to_model([pixels], [features]).SerializeToString())

    def run_on_core(images: Pixels) -> Floats:
        return session.run(None, {"pixels": images.transpose(0, 3, 1, 2).astype(np.float32, "C")})[0]

    return Engine(run_on_core, CPU_BATCH, cores())


def shared_engine(body: onnx.GraphProto, device: str, team: Team) -> Engine:
    """For rank 0: an engine that splits each batch among the ranks. It sends them the graph first."""
    graph = np.frombuffer(body.SerializeToString(), np.uint8)
    backbone = Message("backbone", {"on_cpu": device == "cpu"}, {"graph": graph})
    own = open_engine(body, device)

    def run_everywhere(images: Pixels) -> Floats:
        team.tell_once(backbone, body)
        mine, *theirs = np.array_split(images, min(team.size, len(images)))
        for rank, share in enumerate(theirs, 1):
            team.send(rank, Message("embed", arrays={"pixels": share}))
        first = own.all(mine)
        rest = (team.receive(rank).arrays["features"] for rank in range(1, 1 + len(theirs)))
        return np.concatenate([first, *rest])

    return Engine(run_everywhere, CALLS_IN_A_TURN * own.batch * own.threads * team.size, 1)


class EmbeddingWorker:
    """For any other rank: does the jobs that `shared_engine` sends it."""

    JOBS = ("backbone", "embed")  # the kinds of their messages

    def __init__(self, team: Team, device: str) -> None:
        self._team, self._device = team, device

    def do(self, job: Message) -> None:
        """Open a backbone, or embed images with the latest one and send their features to rank 0."""
        if job.kind == "backbone":
            body = onnx.GraphProto.FromString(job.arrays["graph"].tobytes())
            self._engine = open_engine(body, "cpu" if job.facts["on_cpu"] else self._device)
        else:
            features = self._engine.all(job.arrays["pixels"])
            self._team.send(0, Message("features", arrays={"features": features}))
