"""tellapart as a scikit-learn estimator."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from tellapart import formats
from tellapart.core.dataset import Dataset
from tellapart.core.errors import DataError
from tellapart.imaging.arrays import is_deep_array
from tellapart.imaging.batches import Shape
from tellapart.workflows.pixel_scale import PixelRange, choose_range, rescale
from tellapart.workflows.predict import Prediction
from tellapart.workflows.train import train

_FILE_TYPES = (str, os.PathLike, bytes, Image)
_FEWEST_COLUMNS = 16  # that have a shape worth asking for; a shorter row is taken as one line of pixels


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An image classifier for scikit-learn's `Pipeline`, `clone` and `cross_val_score`.

    Args:
        recipe: How to learn: "auto", "transfer", "convnet", "mobile", "mlp" or "lenet". The last four need
            the `train` extra.
        small: Whether the model must be under 10 MB, and run at video rate.
        effort: "fast", "normal" or "best". The default is "normal", or "best" if `time` is given.
        time: The longest that `fit` may take, in seconds or as text such as "90s" or "5m".
        seed: The same seed and data give the same model, unless `time` is given.
        settings: The recipe's settings by name, such as {"size": 224}.
        validation: The share of images to hold out, from 0 to 0.5. By default it suits their number.
        recall: The share of a class that must be found, such as {"pneumonia": 0.99}.
        device: "cpu", "cuda", "mps", or "auto" for a CUDA GPU if one works. A GPU needs the `train` extra.
        shape: The shape of a flat row that is not a square image, such as "32x48x3".

    Attributes:
        classes_: The labels, sorted, in the type that `y` had. For a `y` of several columns, their numbers.
        model_: The fitted `tellapart.Model`, which can be saved.
        range_: The values that count as black and white in every later array, or None if `fit` was given
            no arrays.
    """

    def __init__(
        self,
        recipe: str = "auto",
        effort: str | None = None,
        *,
        small: bool = False,
        time: str | float | None = None,
        seed: int = 0,
        settings: dict[str, object] | None = None,
        validation: float | None = None,
        recall: dict[Any, float] | None = None,
        device: str = "cpu",
        shape: str | None = None,
    ) -> None:
        self.recipe = recipe
        self.small = small
        self.effort = effort
        self.time = time
        self.seed = seed
        self.settings = settings
        self.validation = validation
        self.recall = recall
        self.device = device
        self.shape = shape

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on labelled images.

        Args:
            X: Flat rows of pixels, an array of images, or a list of paths, PIL images or arrays.
            y: A label for each image. Or, if an image may have several, a column of 0 and 1 for each label.
            groups: The object, patient or batch of each image. A group is held out whole or not at all.
        """
        for name in ("n_features_in_", "feature_names_in_"):  # an earlier fit may have had flat rows
            if hasattr(self, name):
                delattr(self, name)
        images = _checked(X)
        if _is_flat(images):
            validate_data(self, X, skip_check_array=True)
        _check_finite(images)
        labels = _checked_labels(y)
        if labels.ndim == 2:
            classes = np.arange(labels.shape[1])
        else:
            classes, labels = np.unique(labels, return_inverse=True)

        # Training chooses the levels of 16-bit images itself, and records them in the model.
        arrays = _arrays_in(images)
        deep = all(map(is_deep_array, arrays))
        pixel_range = None if deep else choose_range(arrays)
        dataset = self._dataset(images, pixel_range, labels)
        dataset = replace(dataset, classes=tuple(str(classes[int(name)]) for name in dataset.classes))
        if groups is not None:
            dataset = formats.with_groups(dataset, groups)

        arguments = {name: value for name, value in self.get_params().items() if name != "shape"}
        self.model_ = train(dataset, **arguments)
        self.classes_ = classes
        self.range_ = pixel_range
        if deep and arrays:
            self.range_ = self.model_.card.preparation.levels
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A row for each image in `X`, which is given as for `fit`, and a column for each of `classes_`."""
        answers = self._predictions(X)
        probabilities = np.zeros((len(answers), len(self.classes_)))
        probabilities[:, self._columns(self.model_.classes)] = [answer.probabilities for answer in answers]
        if self.model_.card.decision.multi_label:
            return probabilities
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> NDArray[Any]:
        """One of `classes_` for each image in `X` or, for several labels, a row of 0 and 1."""
        answers = self._predictions(X)
        if not self.model_.card.decision.multi_label:
            return self.classes_[self._columns(answer.label for answer in answers)]
        multi_hot = np.zeros((len(answers), len(self.classes_)), int)
        columns = np.array(self._columns(self.model_.classes))
        probabilities = np.array([answer.probabilities for answer in answers])
        multi_hot[:, columns] = self.model_.card.decision.answers(probabilities)
        return multi_hot

    def _columns(self, names: Iterable[str]) -> list[int]:
        """The places in `classes_` of these classes of the model."""
        column = {str(label): number for number, label in enumerate(self.classes_)}
        return [column[name] for name in names]

    def _predictions(self, X: Any) -> list[Prediction]:
        check_is_fitted(self, "model_")
        images = _checked(X)
        usual = (*self.model_.card.original_size, self.model_.card.preparation.channels)
        if _is_flat(images):
            validate_data(self, X, reset=False, skip_check_array=True)
            if not hasattr(self, "n_features_in_") and self.shape is None:
                _check_columns(images.shape[1], usual)
        _check_finite(images)
        # Blank labels say that X is many images, even where its shape would fit one.
        answers = self.model_.predict(self._dataset(images, self.range_, [""] * len(images), usual))
        if answers.skipped:
            problem = answers.skipped[0]
            raise DataError(f"{problem.source}: {problem.reason}")
        return answers

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.classifier_tags.multi_label = self.recipe not in ("mlp", "lenet")
        tags.non_deterministic = self.time is not None
        return tags

    def _dataset(
        self, images: Any, pixel_range: PixelRange | None, labels: Any, usual: Shape | None = None
    ) -> Dataset:
        """Arrays are scaled from `pixel_range`. `usual` is the shape of the images that `fit` was given."""
        if pixel_range and isinstance(images, np.ndarray):
            images = rescale(images, pixel_range)
        elif pixel_range:
            images = [rescale(one, pixel_range) if isinstance(one, np.ndarray) else one for one in images]
        shape = self.shape
        if shape is None and _is_flat(images) and images.shape[1] < _FEWEST_COLUMNS:
            shape = f"1x{images.shape[1]}x1"
        options = formats.ReadOptions(shape=shape, multi_label=np.ndim(labels) == 2)
        return formats.from_memory(images, labels, options, usual)


def _checked(X: Any) -> Any:
    """One array of numbers, or a list if `X` holds paths, PIL images or arrays of several sizes."""
    if hasattr(X, "__array__"):  # data frames and tensors too
        X = np.asarray(X)
        if X.dtype.kind in "OSU" and X.ndim and X.shape[1:] in ((), (1,)):
            X = X.ravel().tolist()
    elif isinstance(X, Iterator):
        X = list(X)
    if isinstance(X, list | tuple):
        has_files = any(isinstance(one, _FILE_TYPES) for one in X)
        if has_files or len({np.shape(one) for one in X if np.ndim(one) > 1}) > 1:
            return [one if isinstance(one, _FILE_TYPES) or not np.ndim(one) else np.asarray(one) for one in X]
    return check_array(X, allow_nd=True, ensure_all_finite=False, input_name="X")


def _check_finite(images: Any) -> None:
    for array in _arrays_in(images):
        assert_all_finite(array, input_name="X")


def _checked_labels(y: Any) -> NDArray[Any]:
    if y is None:
        raise DataError("Classifier requires y to be passed, but the target y is None.")
    if is_multilabel(y):
        return y.toarray() if issparse(y) else np.asarray(y)
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels


def _check_columns(columns: int, usual: Shape) -> None:
    """For flat rows that are given to a classifier that was fitted on whole images."""
    height, width, channels = usual
    if columns not in (height * width, height * width * channels, height * width * 3):
        raise DataError(
            f"X has {columns} features, but Classifier was fitted on images of {height}x{width}x{channels}. "
            "Give whole images, or their shape."
        )


def _is_flat(images: Any) -> bool:
    return isinstance(images, np.ndarray) and images.ndim == 2


def _arrays_in(images: Any) -> list[NDArray[Any]]:
    if isinstance(images, np.ndarray):
        return [images]
    return [one for one in images if isinstance(one, np.ndarray)]
