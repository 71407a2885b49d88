"""A second view of each image, its mirror. The mean of the two views' features is less noisy than either."""

import numpy as np

from tellapart.core.dataset import Floats, Rows
from tellapart.embedding.extractor import Extractor
from tellapart.model.graph import Graph
from tellapart.recipes.contract import Examples

LEAST_KEPT = 0.5  # of each class's images, the share that must keep their label when mirrored


def keeps_labels(logits: Floats, rows: Rows, examples: Examples) -> bool:
    """False if the logits of these rows' mirrors turn some class into another, as `b` into `d`."""
    labels, kept = examples.labels[rows], examples.credit(rows, logits)
    return bool((np.bincount(labels, kept) >= LEAST_KEPT * np.bincount(labels)).all())


def add_both_views(graph: Graph, pixels: str, extractor: Extractor) -> str:
    """The mean features of N x C x H x W pixels and their mirrors. The backbone is written only once."""
    last, before_first, backwards = np.array([-1]), np.array([np.iinfo(np.int64).min]), np.array([-1])
    mirrors = graph.add("Slice", pixels, last, before_first, np.array([3]), backwards)
    features = extractor.add_to(graph, graph.add("Concat", pixels, mirrors, axis=0))
    views = graph.add("Reshape", features, np.array([2, -1, extractor.width]))
    return graph.add("ReduceMean", views, np.array([0]), keepdims=0)
