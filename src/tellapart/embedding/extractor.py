"""Turning prepared images into feature vectors, each at most once."""

import math
import time
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import onnx
import xxhash

from tellapart.core.dataset import Floats, Pixels, Rows
from tellapart.core.events import Listener, Note, Progress, ignore
from tellapart.core.scratch import allocate, take
from tellapart.core.team import Team
from tellapart.embedding.backbone import Backbone
from tellapart.embedding.engines import Engine, add_backbone, open_engine, shared_engine
from tellapart.embedding.feature_cache import FeatureCache
from tellapart.embedding.weights import find_weights
from tellapart.imaging.preparation import Preparation
from tellapart.model.graph import Graph

PREFIX = "backbone/"


class Embedder:
    """Runs a backbone's graph, which takes one image to `width` features."""

    def __init__(
        self,
        body: onnx.GraphProto,
        listener: Listener = ignore,
        device: str = "cpu",
        team: Team | None = None,
    ) -> None:
        self.width: int = body.output[0].type.tensor_type.shape.dim[0].dim_value
        self._body, self._listener, self._device, self._team = body, listener, device, team

    def embed(self, pixels: Pixels) -> Floats:
        """N x width. Images that were embedded before, in any run, come from the cache."""
        keys = [xxhash.xxh3_128_digest(np.ascontiguousarray(image).data) for image in pixels]
        rows = {key: row for row, key in enumerate(keys)}  # copies share one row
        features = allocate((len(pixels), self.width), np.float32)
        with self._cache as cache:
            filled = cache.fill(rows, features)
            missing = np.array([row for row in rows.values() if not filled[row]], np.intp)
            done = 0
            for batch, vectors in self._compute(pixels, missing):
                features[batch] = vectors
                cache.add([keys[row] for row in batch], vectors)
                done += len(batch)
                self._listener(Progress("embedding", done, len(missing)))
        if len(rows) == len(keys):
            return features
        return take(features, np.array([rows[key] for key in keys]))

    @cached_property
    def _cache(self) -> FeatureCache:
        """Named for the graph, which stands for all that shapes a vector: weights, size, form and code."""
        name = xxhash.xxh3_64_hexdigest(self._body.SerializeToString())
        if self._device != "cpu":
            name += self._device  # each rounds in its own way
        return FeatureCache(name, self.width, self._listener)

    def _compute(self, pixels: Pixels, rows: Rows) -> Iterator[tuple[Rows, Floats]]:
        """Each batch of the rows, with its features."""
        if len(rows):
            batches = np.split(rows, range(self._engine.batch, len(rows), self._engine.batch))
            yield from zip(batches, self._engine.each(pixels[batch] for batch in batches), strict=True)

    @cached_property
    def _engine(self) -> Engine:
        if self._team:
            return shared_engine(self._body, self._device, self._team)
        return open_engine(self._body, self._device)


class Extractor(Embedder):
    """A backbone made ready for images of one form.

    An image's features describe the whole of it, and then perhaps each patch. `emphasis` is how much a head
    should rely on each of the former, and `credit` holds the name, revision and licence of the weights.
    """

    def __init__(
        self,
        backbone: Backbone,
        form: Preparation,
        listener: Listener = ignore,
        device: str = "cpu",
        team: Team | None = None,
    ) -> None:
        weights = find_weights(backbone.name, listener)
        body = weights.family.build(weights, backbone, form, listener)
        if device != "cpu" and not weights.family.runs_on_gpu:
            listener(Note(f"This kind of backbone cannot run on {device}, so it runs on the CPU."))
            device = "cpu"
        # Names in a subgraph must differ from all those around it.
        super().__init__(
            onnx.compose.add_prefix_graph(body.graph, PREFIX, inplace=True), listener, device, team
        )
        self.credit = weights.credit
        self.emphasis = body.emphasis
        self._form = form
        self._patches = body.patches
        self._whole_width = self.width - math.prod(body.patches)
        self.has_patches = self._whole_width < self.width

    def add_to(self, graph: Graph, pixels: str) -> str:
        """Write the backbone into `graph`: float32 N x C x H x W pixels to N x width features."""
        return add_backbone(graph, pixels, self._body)

    def split(self, features: Floats) -> tuple[Floats, Floats]:
        """The N x D features of the whole images, and the N x T x D of their patches. T may be 0."""
        whole, patches = np.hsplit(features, [self._whole_width])
        return whole, patches.reshape(len(features), *self._patches)

    def add_split(self, graph: Graph, features: str) -> tuple[str, str]:
        """`split`, written into `graph`. Without patches, the second name is empty."""
        if not self.has_patches:
            return features, ""
        start, middle, end, across = (np.array([one]) for one in (0, self._whole_width, self.width, 1))
        patches = graph.add("Slice", features, middle, end, across)
        patches = graph.add("Reshape", patches, np.array([-1, *self._patches]))
        return graph.add("Slice", features, start, middle, across), patches

    def seconds_per_image(self) -> float:
        """How long one image takes, measured now on every core and rank, with nothing cached."""
        engine, form = self._engine, self._form
        blank = np.zeros((engine.threads * engine.batch, form.height, form.width, form.channels), np.uint8)
        ranks = self._team.size if self._team else 1
        engine.run(blank[:ranks])  # each rank's first call is slow
        start = time.perf_counter()
        engine.all(blank)
        return (time.perf_counter() - start) / len(blank)
