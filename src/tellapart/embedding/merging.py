"""Merging a transformer's patches that are alike, so that its later blocks have fewer to work on.

A patch is kept if the class token attends to it, and no patch with more attention resembles it. Every other
patch joins the kept one that it is most like. So a plain background shrinks to a few tokens, and a small
defect keeps its own. As in ToMe (Bolya et al., 2023), attention then counts a token as its patches would.
"""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from tellapart.model.graph import Graph

OWNERS = "owners"  # ends the name of each merge's value that gives every old patch its new place
_LEAST_DISTANCE = 1e-3  # so that attention decides among exact copies
_LEAST_SIZE = np.float32(1e-3)  # a kept patch that ties with another may be left with nothing
_DOWN, _ACROSS = np.array([0]), np.array([1])


@dataclass(frozen=True)
class Tokens:
    """The class token, then the patches."""

    values: str  # count x width
    count: int
    sizes: str | None = None  # 1 x (count - 1): how many of the image's patches each holds; None if all one


def patches_of(graph: Graph, tokens: Tokens) -> str:
    """All but the class token."""
    return graph.add("Slice", tokens.values, np.array([1]), np.array([tokens.count]))


def merge(graph: Graph, tokens: Tokens, attention: str, keep: int, width: int, name: str) -> Tokens:
    """Merge the patches down to `keep`. `attention` is heads x count x count, from the same block."""
    add = graph.add
    patches = patches_of(graph, tokens)
    directions = add("LayerNormalization", patches, np.full(width, width**-0.5, np.float32))
    likeness = add("MatMul", directions, add("Transpose", directions))
    kept = _most_distinct(graph, likeness, _attention_to_patches(graph, attention, tokens.count), keep)
    owners = add("ArgMax", add("Gather", likeness, kept), axis=0, name=f"{name}/{OWNERS}")  # 1 x patches

    places = np.arange(keep, dtype=np.float32)[:, None]
    members = add("Equal", add("Cast", owners, to=TensorProto.FLOAT), places)  # keep x patches
    members = add("Cast", members, to=TensorProto.FLOAT)
    if tokens.sizes:
        members = add("Mul", members, tokens.sizes)
    sizes = add("Max", add("ReduceSum", members, _ACROSS), _LEAST_SIZE)  # keep x 1
    means = add("MatMul", add("Div", members, sizes), patches)
    class_token = add("Slice", tokens.values, np.array([0]), np.array([1]))
    return Tokens(add("Concat", class_token, means, axis=0), 1 + keep, add("Transpose", sizes))


def weigh_by_size(graph: Graph, scores: str, tokens: Tokens) -> str:
    """Attention's scores, raised for each token by the log of its size."""
    if tokens.sizes is None:
        return scores
    sizes = graph.add("Concat", np.ones((1, 1), np.float32), tokens.sizes, axis=1)
    return graph.add("Add", scores, graph.add("Log", sizes))


def _attention_to_patches(graph: Graph, attention: str, count: int) -> str:
    """1 x patches: from the class token, as the mean over the heads."""
    from_class_token = graph.add("Gather", attention, np.int64(0), axis=1)
    mean = graph.add("ReduceMean", from_class_token, _DOWN)
    return graph.add("Slice", mean, np.array([1]), np.array([count]), _ACROSS)


def _most_distinct(graph: Graph, likeness: str, attention: str, keep: int) -> str:
    """The places of `keep` patches that are attended to, and unlike any that is attended to more."""
    add = graph.add
    outranks = add("Greater", add("Transpose", attention), attention)  # whether the row's beats the column's
    above_zero = add("Add", likeness, np.float32(1))
    nearest = add("ReduceMax", add("Mul", above_zero, add("Cast", outranks, to=TensorProto.FLOAT)), _DOWN)
    distance = add("Sub", np.float32(2 + _LEAST_DISTANCE), nearest)
    worth = add("Mul", distance, add("Sqrt", attention))
    _, places = graph.add_several("TopK", 2, worth, np.array([keep]))
    return add("Reshape", places, np.array([keep]))
