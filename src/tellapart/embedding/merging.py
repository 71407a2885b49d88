"""Merging a transformer's similar tokens, so that later blocks have fewer to work on."""

import numpy as np
from onnx import TensorProto

from tellapart.embedding.integer import IntegerGraph

STAGES = (5 / 12, 7 / 12, 9 / 12)  # how deep in the network each merge is


def merge_plan(patches: int, keep: float, depth: int) -> dict[int, int]:
    """For each block that merges, how many tokens it leaves, counting the class token."""
    plan, left = {}, patches
    for stage, share in enumerate(STAGES, 1):
        if (fewer := max(1, round(patches * keep ** (stage / len(STAGES))))) < left:
            plan[int(share * depth)] = 1 + (left := fewer)
    return plan


def add_merge(
    graph: IntegerGraph, tokens: str, count: int, left: int, sizes: str | None, attention: str, keys: str
) -> tuple[str, str]:
    add = graph.add
    patches = np.arange(1, count)
    heed = add("ReduceMean", add("Gather", attention, np.int64(0), axis=1), np.array([0]), keepdims=0)
    heed = add("Gather", heed, patches)
    keys = add("Gather", add("ReduceMean", keys, np.array([0]), keepdims=0), patches)
    keys = add("LpNormalization", keys)
    likeness = add("MatMul", keys, add("Transpose", keys))
    above = add("Greater", heed, add("Unsqueeze", heed, np.array([1])))
    nearest = add("ReduceMax", add("Where", above, likeness, np.float32(-1)), np.array([1]), keepdims=0)
    worth = add("Mul", add("Sub", np.float32(1.001), nearest), add("Sqrt", heed))
    kept = graph.add_many("TopK", 2, worth, np.array([left - 1]))[1]
    home = add("ArgMax", add("Gather", likeness, kept), keepdims=0)
    home = add("Concat", np.array([-1]), home, axis=0)
    members = add("Cast", add("Equal", np.arange(-1, left - 1)[:, None], home), to=TensorProto.FLOAT)
    if sizes:
        members = add("Mul", members, sizes)
    sizes = add("Max", add("ReduceSum", members, np.array([1]), keepdims=0), np.float32(1e-6))
    return add("MatMul", add("Div", members, add("Unsqueeze", sizes, np.array([1]))), tokens), sizes
