"""The whole job in small, on the 1,797 digits of 8x8 pixels that scikit-learn bundles."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from tellapart.core.dataset import Pixels
from tellapart.core.events import Listener
from tellapart.core.files import NewName
from tellapart.recipes import linear
from tellapart.recipes.table import RECIPES
from tellapart.training.fitting import Choice
from tellapart.workflows.model import Model
from tellapart.workflows.predict import Prediction
from tellapart.workflows.train import train

FULL_INK = 16  # the largest value of a pixel in these digits
TEST_EVERY = 5
SHOWN = 4


def demo(output: Path | NewName, listener: Listener) -> tuple[Model, Pixels, list[Prediction]]:
    """Train a model and save it as `output`. Gives it, a few of the test images, and its answers for them."""
    digits = load_digits()
    images = np.round(digits.images * 255 / FULL_INK).astype(np.uint8)
    labels = digits.target
    test = np.arange(len(labels)) % TEST_EVERY == 0
    model = train(
        images[~test],
        labels[~test],
        test=(images[test], labels[test]),
        recipe=_offline_recipe(),
        effort="fast",
        output=output,
        listener=listener,
    )
    _, first_of_each_digit = np.unique(labels[test], return_index=True)
    shown = images[test][first_of_each_digit[-SHOWN:]]
    return model, shown, model.predict(list(shown))


def _offline_recipe() -> str | Choice:
    """The best recipe in this installation that needs no download."""
    if RECIPES["convnet"].installed:
        return "convnet"
    return Choice("linear", linear.RECIPE, linear.Settings())
