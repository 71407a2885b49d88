"""A trained model, as Python programs see it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tellapart import formats
from tellapart.core.dataset import Dataset, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, ignore
from tellapart.core.files import NewName, write_output
from tellapart.model.card import Card
from tellapart.model.file import ModelFile
from tellapart.quality.evaluation import Evaluation
from tellapart.workflows.guards import MODEL, Inputs, OutputKind
from tellapart.workflows.inputs import open_data
from tellapart.workflows.predict import Prediction, open_inputs, predict
from tellapart.workflows.summary import Summary

BUILT_IN = {"digits": Path(__file__).parents[1] / "weights" / "digits.onnx"}


class Predictions(list[Prediction]):
    """A list of answers. `skipped` holds the files of a folder or archive that could not be read."""

    skipped: tuple[Skipped, ...] = ()


class Model:
    """A trained classifier. Get one from `tellapart.train` or `tellapart.load`.

    Attributes:
        path: Where it was last saved or loaded from, or None.
        summary: How training went, with the scores. None for a model that was loaded.
    """

    def __init__(self, file: ModelFile, path: Path | None = None, inputs: Inputs | None = None) -> None:
        self.file = file
        self._inputs = inputs  # what it was trained from, which `save` will not replace
        self.path = path
        self.summary: Summary | None = None

    @property
    def card(self) -> Card:
        """What the file records: the recipe, settings, scores, thresholds and input size."""
        return self.file.card

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of `Prediction.probabilities`."""
        return list(self.card.classes)

    @property
    def thresholds(self) -> dict[str, float]:
        """The probability from which a class is answered, for several labels or the class of `recall`."""
        return self.card.class_thresholds

    def save(self, path: str | os.PathLike[str] | NewName) -> None:
        """Write the model as one ONNX file.

        Args:
            path: Where to write it. A model that is there is replaced only once the new file is complete.

        Raises:
            UsageError: If `path` is the training data, or another file that is not a model.
            OutputError: If it cannot be written.
        """
        output = path if isinstance(path, NewName) else Path(path)
        (self._inputs or Inputs()).check(output, MODEL)
        self.path = write_output(output, self.file.content)

    def predict(self, inputs: Any, *, listener: Listener = ignore, **options: Any) -> Predictions:
        """Say what each image shows, and how far to trust that.

        Args:
            inputs: An image, an array of images, the path of any data, or a list of images and paths. An
                image is a path, a PIL image or an array.
            listener: Called with each `Progress` and `Note`. By default nothing is reported.
            **options: How to read the data where its files do not say, such as `label_column`, `pattern`,
                `classes`, `shape` or `encoding`. They are the command line's options, with underscores.

        Returns:
            A list with a `Prediction` for each image, in input order. Its `skipped` lists the files of a
            folder or archive that could not be read.

        Raises:
            DataError: If an image that was given by itself cannot be read. Skipping it would put the
                answers out of step with the inputs.
        """
        read_options = formats.ReadOptions(**options)
        if hasattr(inputs, "__array__"):  # tensors and data frames too
            inputs = np.asarray(inputs)
        if isinstance(inputs, Dataset):
            datasets = [inputs]
        elif isinstance(inputs, np.ndarray):
            usual_shape = (*self.card.original_size, self.card.preparation.channels)
            datasets = [formats.from_memory(inputs, None, read_options, usual_shape)]
        else:
            several = isinstance(inputs, Iterable) and not isinstance(inputs, str | bytes)
            inputs = list(inputs) if several else [inputs]
            datasets = open_inputs(inputs, read_options, listener)
        results = list(predict(self.file, datasets, listener))
        predictions = Predictions(result for result in results if isinstance(result, Prediction))
        predictions.skipped = tuple(result for result in results if isinstance(result, Skipped))
        given_one_by_one = len(results) == len(inputs)
        if predictions.skipped and given_one_by_one:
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
    ) -> Evaluation:
        """Score the model on labelled images.

        Args:
            data: The path of data in any supported format, or images in memory. If it has a test part, or
                else a validation part, only that is scored.
            labels: A class for each image, or its several labels, if `data` is in memory.
            report: Where to write an HTML page on the mistakes, with advice.
            listener: Called with each `Progress` and `Note`. By default nothing is reported.
            **options: How to read the data where its files do not say, such as `label_column`, `pattern`,
                `classes`, `shape` or `encoding`. They are the command line's options, with underscores.

        Returns:
            The accuracy, the scores by class, the verdicts' counts, and each image's answer.

        Raises:
            DataError: If no image can be scored.
        """
        from tellapart.workflows.evaluate import evaluate, write_report

        read_options = formats.ReadOptions(**options)
        if self.card.decision.multi_label:
            read_options = read_options.expecting(self.classes)
        dataset = open_data(data, labels, read_options, listener)
        if report:
            from tellapart.quality.report import MARK

            inputs = Inputs(self.path, data, options=read_options)
            inputs.add(dataset)
            inputs.check(report, OutputKind(".html", MARK))
        evaluation = evaluate(self.file, dataset, listener)
        if report:
            write_report(Path(report), self.path, self.card, dataset, evaluation)
        return evaluation

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies, such as scikit-learn makes, are rebuilt from the file's bytes."""
        return _from_bytes, (self.file.content,)

    def __repr__(self) -> str:
        return f"<tellapart.Model: {self.card.recipe}, {len(self.classes)} classes>"


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model.

    Args:
        path: A file from `tellapart train` or `Model.save`, or "digits" for the built-in model.

    Raises:
        ModelError: If the file is missing, damaged, not tellapart's, or from a newer version.
    """
    is_built_in = isinstance(path, str) and path in BUILT_IN
    place = BUILT_IN[str(path)] if is_built_in else Path(path)
    return Model(ModelFile.open(place), place)


def _from_bytes(content: bytes) -> Model:
    return Model(ModelFile(content))
