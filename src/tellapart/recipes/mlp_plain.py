"""The mlp recipe's rule as a textbook writes it: one image at a time, in plain NumPy.

Read this first. `mlp_blocks.py` gets the same weights far faster, and the tests hold it to this loop.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Matrix = NDArray[np.floating[Any]]


def sigmoid(values: Matrix) -> Matrix:
    return 1 / (1 + np.exp(-values))


def train_epoch(w: Matrix, v: Matrix, inputs: Matrix, targets: Matrix, rate: float) -> None:
    """Take one step for each image, changing the weights in place.

    Args:
        w: The hidden layer's weights, hidden x pixels.
        v: The output layer's weights, classes x hidden.
        inputs: Images x pixels, usually from 0.01 for black to 1 for white.
        targets: Images x classes, usually 0.99 for the image's class and 0.01 for the others.
        rate: The learning rate.
    """
    for x, target in zip(inputs, targets, strict=True):
        # Forward: the hidden units, then the outputs.
        h = sigmoid(w @ x)
        o = sigmoid(v @ h)
        # Backward: the outputs' errors, then each hidden unit's share of them.
        e = target - o
        d = (v.T @ e) * h * (1 - h)
        # Each weight moves by its unit's error times its input.
        v += np.outer(rate * e * o * (1 - o), h)
        w += np.outer(rate * d, x)
