"""A trained model, as Python programs see it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tellapart import formats
from tellapart.core.dataset import Dataset, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, ignore
from tellapart.core.files import NewName, write_output
from tellapart.model.card import Card
from tellapart.model.file import ModelFile
from tellapart.workflows.guards import MODEL, Inputs, OutputKind
from tellapart.workflows.inputs import open_data
from tellapart.workflows.predict import Prediction, open_inputs, predict

if TYPE_CHECKING:
    from tellapart.workflows.evaluate import Evaluation
    from tellapart.workflows.summary import Summary

BUILT_IN = {"digits": Path(__file__).parents[1] / "weights" / "digits.onnx"}


class Predictions(list[Prediction]):
    """A list, with the files in a folder or archive that could not be read as `skipped`."""

    skipped: tuple[Skipped, ...] = ()


class Model:
    def __init__(self, file: ModelFile, path: Path | None = None, inputs: Inputs | None = None) -> None:
        self.file = file
        self._inputs = inputs  # what it was trained from, which `save` will not replace
        self.path = path  # where it was last saved or loaded
        self.summary: Summary | None = None  # how training went; None for a model that was loaded

    @property
    def card(self) -> Card:
        return self.file.card

    @property
    def classes(self) -> list[str]:
        return list(self.card.classes)

    def save(self, path: str | os.PathLike[str] | NewName) -> None:
        """Write the one file. What was at `path` is replaced only once the new file is complete.

        Raises `UsageError` rather than replace the training data, or any file that is not a model.
        """
        output = path if isinstance(path, NewName) else Path(path)
        (self._inputs or Inputs()).check(output, MODEL)
        self.path = write_output(output, self.file.content)

    def predict(self, inputs: Any, *, listener: Listener = ignore, **options: Any) -> Predictions:
        """Answers in input order, for an image, an array of images, the path of any data, or a list of them.

        An image is a path, a PIL image or an array. One that is given by itself and cannot be read raises
        `DataError`, so that answers never slip against their inputs.
        """
        read_options = formats.ReadOptions(**options)
        if hasattr(inputs, "__array__"):  # tensors and data frames too
            inputs = np.asarray(inputs)
        if isinstance(inputs, Dataset):
            datasets = [inputs]
        elif isinstance(inputs, np.ndarray):
            usual = (*self.card.original_size, self.card.preparation.channels)
            datasets = [formats.from_memory(inputs, None, read_options, usual)]
        else:
            several = isinstance(inputs, Iterable) and not isinstance(inputs, str | bytes)
            inputs = list(inputs) if several else [inputs]
            datasets = open_inputs(inputs, read_options, listener)
        results = list(predict(self.file, datasets, listener))
        predictions = Predictions(result for result in results if isinstance(result, Prediction))
        predictions.skipped = tuple(result for result in results if isinstance(result, Skipped))
        if predictions.skipped and len(results) == len(inputs):
            raise DataError(f"{predictions.skipped[0].source}: {predictions.skipped[0].reason}")
        return predictions

    def evaluate(
        self,
        data: Any,
        labels: Any = None,
        *,
        report: str | os.PathLike[str] | None = None,
        listener: Listener = ignore,
        **options: Any,
    ) -> "Evaluation":
        """Score the model on labelled data, given as for `train`. `report` is an HTML file to write."""
        from tellapart.workflows.evaluate import evaluate

        read_options = formats.ReadOptions(**options)
        dataset = open_data(data, labels, read_options, listener)
        if report:
            from tellapart.quality.report import MARK
            from tellapart.workflows.report import write_report

            inputs = Inputs(self.path, data, options=read_options)
            inputs.add(dataset)
            inputs.check(report, OutputKind(".html", MARK))
        evaluation = evaluate(self.file, dataset, listener)
        if report:
            write_report(Path(report), self.card, dataset, evaluation)
        return evaluation

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies, such as scikit-learn makes, are rebuilt from the file's bytes."""
        return _from_bytes, (self.file.content,)

    def __repr__(self) -> str:
        return f"<tellapart.Model: {self.card.recipe}, {len(self.classes)} classes>"


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file, or the built-in model named `digits`."""
    place = BUILT_IN.get(path, Path(path)) if isinstance(path, str) else Path(path)
    return Model(ModelFile.open(place), place)


def _from_bytes(content: bytes) -> Model:
    return Model(ModelFile(content))
