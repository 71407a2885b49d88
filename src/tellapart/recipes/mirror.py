"""A second view of each image, its mirror. The mean of the two views' features is less noisy than either."""

import numpy as np

from tellapart.core.dataset import Floats, Labels
from tellapart.embedding.extractor import Extractor
from tellapart.model.graph import Graph
from tellapart.recipes.head import Linear

LEAST_KEPT = 0.5  # of each class's images, the share that must keep their label when mirrored


def keeps_labels(head: Linear, mirrored: Floats, labels: Labels) -> bool:
    """False if mirroring turns some class into another, as it does `b` into `d`."""
    kept = head.logits(mirrored).argmax(axis=1) == labels
    return bool((np.bincount(labels, kept) >= LEAST_KEPT * np.bincount(labels)).all())


def add_both_views(graph: Graph, pixels: str, extractor: Extractor) -> str:
    """The mean features of N x C x H x W pixels and their mirrors. The backbone is written only once."""
    last, before_first, backwards = np.array([-1]), np.array([np.iinfo(np.int64).min]), np.array([-1])
    mirrors = graph.add("Slice", pixels, last, before_first, np.array([3]), backwards)
    features = extractor.add_to(graph, graph.add("Concat", pixels, mirrors, axis=0))
    views = graph.add("Reshape", features, np.array([2, -1, extractor.width]))
    return graph.add("ReduceMean", views, np.array([0]), keepdims=0)
