"""Train an image classifier on the computer you have: images in, one ONNX file out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tellapart.core.errors import (
    DataError,
    MissingExtraError,
    ModelError,
    OutputError,
    TellapartError,
    TrainingError,
    UsageError,
)
from tellapart.core.version import __version__

if TYPE_CHECKING:
    from tellapart.workflows.classifier import Classifier
    from tellapart.workflows.model import Model, load
    from tellapart.workflows.predict import Prediction
    from tellapart.workflows.train import train

__all__ = [
    "Classifier",
    "DataError",
    "MissingExtraError",
    "Model",
    "ModelError",
    "OutputError",
    "Prediction",
    "TellapartError",
    "TrainingError",
    "UsageError",
    "__version__",
    "load",
    "train",
]

# Each name is imported on first use, so that a command pays only for what it needs.
_WORKFLOWS = {
    "Classifier": "classifier",
    "Model": "model",
    "Prediction": "predict",
    "load": "model",
    "train": "train",
}


def __getattr__(name: str) -> Any:
    if name not in _WORKFLOWS:
        raise AttributeError(f"module 'tellapart' has no attribute {name!r}")
    return getattr(import_module(f"tellapart.workflows.{_WORKFLOWS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
