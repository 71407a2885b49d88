"""The whole job in small, on the 1,797 digits of 8x8 pixels that scikit-learn bundles."""

from pathlib import Path

import numpy as np

from tellapart.core.dataset import Pixels
from tellapart.core.events import Listener
from tellapart.core.extras import require_training
from tellapart.core.files import NewName
from tellapart.workflows.model import Model
from tellapart.workflows.predict import Prediction
from tellapart.workflows.train import train

TEST_EVERY = 5
SHOWN = 4


def demo(output: Path | NewName, listener: Listener) -> tuple[Model, Pixels, list[Prediction]]:
    """The model, a few of the test images, and its answers for them."""
    require_training("The demo")
    from sklearn.datasets import load_digits

    digits = load_digits()
    images, labels = np.round(digits.images * 255 / 16).astype(np.uint8), digits.target
    test = np.arange(len(labels)) % TEST_EVERY == 0
    model = train(
        images[~test],
        labels[~test],
        test=(images[test], labels[test]),
        recipe="convnet",
        effort="fast",
        output=output,
        listener=listener,
    )
    shown = images[test][np.unique(labels[test], return_index=True)[1][-SHOWN:]]
    return model, shown, model.predict(list(shown))
