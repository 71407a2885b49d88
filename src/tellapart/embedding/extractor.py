"""Turning prepared images into feature vectors, each at most once."""

import time
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import onnx
import xxhash
from onnx import TensorProto
from onnx.helper import make_tensor_value_info

from tellapart.core.dataset import Floats, Pixels, Rows
from tellapart.core.events import Listener, Progress, ignore
from tellapart.core.machine import cores
from tellapart.embedding.backbone import Backbone
from tellapart.embedding.store import Store
from tellapart.embedding.vit import MEAN_PATCH_EMPHASIS, is_plain_dinov2, vit_graph
from tellapart.embedding.weights import find_weights
from tellapart.imaging.batches import in_threads
from tellapart.imaging.preparation import Preparation
from tellapart.model.graph import Graph
from tellapart.model.runtime import InferenceSession, open_session

BATCH = 4  # images in one call; few, so that cores finish together and a stop is prompt


class Extractor:
    """A backbone made ready for images of one form."""

    def __init__(self, backbone: Backbone, form: Preparation, listener: Listener = ignore) -> None:
        weights = find_weights(backbone.name, listener)
        if written := is_plain_dinov2(weights):
            body = vit_graph(weights, backbone, form)
        else:
            from tellapart.embedding.exported import exported_graph

            body = exported_graph(weights, backbone, form, listener)
        self.credit = weights.credit
        self.width: int = body.output[0].type.tensor_type.shape.dim[0].dim_value
        # How much a head should rely on each feature.
        self.emphasis = (
            np.repeat(np.array([1, MEAN_PATCH_EMPHASIS], np.float32), self.width // 2) if written else 1.0
        )
        self._form = form
        self._listener = listener
        # Names in a subgraph must differ from all those around it.
        self._body = onnx.compose.add_prefix_graph(body, "backbone/", inplace=True)

    def add_to(self, graph: Graph, pixels: str) -> str:
        """Write the backbone into `graph`: float32 N x C x H x W pixels to N x width features.

        Images go through one by one, so that neither an answer nor memory depends on the batch.
        """
        return graph.add("Scan", pixels, body=self._body, num_scan_inputs=1)

    def embed(self, pixels: Pixels) -> Floats:
        """N x width. Images that were embedded before, in any run, come from the cache."""
        keys = [xxhash.xxh3_128_digest(np.ascontiguousarray(image).data) for image in pixels]
        rows = {key: row for row, key in enumerate(keys)}  # copies share one row
        features = np.empty((len(pixels), self.width), np.float32)
        # The graph stands for everything that shapes a vector: weights, size, form and this code.
        name = xxhash.xxh3_64_hexdigest(self._body.SerializeToString())
        with Store(name, self.width, self._listener) as store:
            filled = store.fill(rows, features)
            missing = np.array([row for row in rows.values() if not filled[row]], np.intp)
            done = 0
            for batch, vectors in self._compute(pixels, missing):
                features[batch] = vectors
                store.add([keys[row] for row in batch], vectors)
                self._listener(Progress("embedding", done := done + len(batch), len(missing)))
        return features if len(rows) == len(keys) else features[[rows[key] for key in keys]]

    def seconds_per_image(self) -> float:
        """Measured now on all cores, with nothing cached."""
        blank = np.zeros(
            (cores() * BATCH, self._form.height, self._form.width, self._form.channels), np.uint8
        )
        self._run(blank[:1])
        start = time.perf_counter()
        list(self._compute(blank, np.arange(len(blank))))
        return (time.perf_counter() - start) / len(blank)

    def _compute(self, pixels: Pixels, rows: Rows) -> Iterator[tuple[Rows, Floats]]:
        """Batches and their vectors, in order. Few are queued, so the caller can stop at any time."""
        if len(rows):
            self._session  # noqa: B018 (opened once, before the threads need it)
        batches = (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))
        return in_threads(lambda batch: (batch, self._run(pixels[batch])), batches)

    def _run(self, pixels: Pixels) -> Floats:
        return self._session.run(None, {"pixels": pixels.transpose(0, 3, 1, 2).astype(np.float32, "C")})[0]

    @cached_property
    def _session(self) -> InferenceSession:
        graph, form = Graph(), self._form
        pixels = make_tensor_value_info(
            "pixels", TensorProto.FLOAT, ["N", form.channels, form.height, form.width]
        )
        features = make_tensor_value_info(self.add_to(graph, "pixels"), TensorProto.FLOAT, ["N", self.width])
        return open_session(graph.to_model([pixels], [features]).SerializeToString())
