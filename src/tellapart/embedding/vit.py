"""Which backbones are written node by node."""

from tellapart.embedding.weights import Weights


def is_plain_dinov2(weights: Weights) -> bool:
    return weights.family.resizable
