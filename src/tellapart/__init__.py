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
    from tellapart.workflows.convert import convert
    from tellapart.workflows.export import export
    from tellapart.workflows.inspect import inspect
    from tellapart.workflows.labeller import Labeller
    from tellapart.workflows.model import Model, load
    from tellapart.workflows.predict import Prediction
    from tellapart.workflows.read import read
    from tellapart.workflows.train import train
    from tellapart.workflows.tune import tune

__all__ = [
    "Classifier",
    "DataError",
    "Labeller",
    "MissingExtraError",
    "Model",
    "ModelError",
    "OutputError",
    "Prediction",
    "TellapartError",
    "TrainingError",
    "UsageError",
    "__version__",
    "convert",
    "export",
    "inspect",
    "load",
    "read",
    "train",
    "tune",
]

# Each name is imported on first use, so that a command pays only for what it needs.
_WORKFLOWS = {
    "Classifier": "classifier",
    "Labeller": "labeller",
    "Model": "model",
    "Prediction": "predict",
    "convert": "convert",
    "export": "export",
    "inspect": "inspect",
    "load": "model",
    "read": "read",
    "train": "train",
    "tune": "tune",
}


def __getattr__(name: str) -> Any:
    if name not in _WORKFLOWS:
        raise AttributeError(f"module 'tellapart' has no attribute {name!r}")
    return getattr(import_module(f"tellapart.workflows.{_WORKFLOWS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
