"""The loss that the PyTorch recipes share, for each kind of target that `Examples` can carry."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tellapart.recipes.contract import Examples


def batch_loss(logits: Tensor, targets: Tensor, examples: Examples, smoothing: float = 0.0) -> Tensor:
    """The mean cross-entropy of a batch of N x K logits.

    Args:
        logits: The network's answers.
        targets: What `examples.targets_of` gave for the batch, or N x K probabilities such as a teacher's.
        examples: They say whether an image has one label, or any number. Each label is then a question of
            its own, and an image's loss is the sum over them.
        smoothing: The share of each target that is spread evenly over the classes.
    """
    if examples.multi_hot is None:
        return functional.cross_entropy(logits, targets, label_smoothing=smoothing)
    smoothed = targets * (1 - smoothing) + smoothing / examples.classes
    return functional.binary_cross_entropy_with_logits(logits, smoothed) * examples.classes


def guessing_loss(examples: Examples, chances: NDArray[Any]) -> float:
    """The loss of knowing only how common each class is, if training rows are drawn by these `chances`."""
    if examples.multi_hot is None:
        shares = np.bincount(examples.labels[examples.train], chances) / chances.sum()
    else:
        present = label_shares(examples, chances)
        shares = np.concatenate([present, 1 - present])
    shares = shares[shares > 0]
    return float(-(shares * np.log(shares)).sum())


def label_shares(examples: Examples, chances: NDArray[Any]) -> NDArray[np.float64]:
    """The share of the draws that has each of several labels. It is never quite 0 or 1."""
    assert examples.multi_hot is not None
    counts = (chances / chances.mean(dtype=np.float64)) @ examples.multi_hot[examples.train]
    return (counts + 1) / (len(chances) + 2)
