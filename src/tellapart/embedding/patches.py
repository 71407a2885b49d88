"""From one image's pixels to a transformer's patch tokens."""

import numpy as np
from PIL import Image

from tellapart.core.dataset import Floats
from tellapart.imaging.preparation import Preparation
from tellapart.model.graph import Graph

_NEGLIGIBLE = 0.01  # a pattern this much weaker than a patch's strongest is left out


def resize_matrix(old: int, new: int, kind: Image.Resampling = Image.Resampling.LANCZOS) -> Floats:
    """new x old: a resize along one axis. Backbones do markedly worse on softer filters than Lanczos's."""
    identity = Image.fromarray(np.eye(old, dtype=np.float32))
    return np.asarray(identity.resize((old, new), kind))


def add_patches(graph: Graph, image: str, form: Preparation, grid: tuple[int, int], kernel: Floats) -> str:
    """Stretch `image` (C x H x W) to a grid of patches and apply `kernel` (D x 3 x side x side) to each.

    Both steps are linear. A patch of an enlarged image can hold only a few smooth patterns, so the graph
    measures those and never makes the large image.
    """
    side, (high, wide) = kernel.shape[-1], grid
    if form.channels == 1:
        kernel = kernel.sum(axis=1, keepdims=True)
    rows, down = _patterns(form.height, high, side)
    columns, across = _patterns(form.width, wide, side)
    if form.height != high * side:
        image = graph.add("MatMul", rows, image)
    if form.width != wide * side:
        image = graph.add("MatMul", image, columns.T)
    cells = graph.add("Reshape", image, np.array([form.channels, high, len(down), wide, len(across)]))
    patches = graph.add(
        "Reshape", graph.add("Transpose", cells, perm=[1, 3, 0, 2, 4]), np.array([high * wide, -1])
    )
    return graph.add("MatMul", patches, (down @ kernel @ across.T).reshape(len(kernel), -1).T)


def _patterns(length: int, grid: int, side: int) -> tuple[Floats, Floats]:
    """Along one axis: what measures P patterns in each patch, (grid * P) x length; and those, P x side."""
    resize = resize_matrix(length, grid * side).reshape(grid, side, length)
    if length >= grid * side:
        return resize.reshape(-1, length), np.eye(side, dtype=np.float32)
    _, strength, patterns = np.linalg.svd(resize.transpose(0, 2, 1).reshape(-1, side), full_matrices=False)
    patterns = patterns[strength > _NEGLIGIBLE * strength[0]]
    return (patterns @ resize).reshape(-1, length), patterns
