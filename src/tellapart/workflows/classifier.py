"""tellapart as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tellapart import formats
from tellapart.core.errors import DataError, MissingExtraError
from tellapart.workflows.train import train

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d
except ModuleNotFoundError as error:
    raise MissingExtraError("tellapart.Classifier", "train") from error


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`X` is flat rows of pixels, an array of images, or a list of images or paths. Labels keep `y`'s type.

    The arguments are those of `tellapart.train`. After `fit`, `model_` is the `Model`.
    """

    def __init__(
        self,
        recipe: str = "auto",
        effort: str | None = None,
        *,
        time: str | float | None = None,
        seed: int = 0,
        settings: dict[str, object] | None = None,
        validation: float | None = None,
        device: str = "cpu",
        shape: str | None = None,
    ) -> None:
        self.recipe = recipe
        self.effort = effort
        self.time = time
        self.seed = seed
        self.settings = settings
        self.validation = validation
        self.device = device
        self.shape = shape

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, positions = np.unique(column_or_1d(y), return_inverse=True)
        self.range_ = _pixel_range(X)
        arguments = {name: value for name, value in self.get_params().items() if name != "shape"}
        dataset = self._dataset(X, [str(position) for position in positions])
        names = tuple(str(self.classes_[int(position)]) for position in dataset.classes)
        self.model_ = train(replace(dataset, classes=names), **arguments)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column for each of `classes_`."""
        check_is_fitted(self)
        answers = self.model_.predict(self._dataset(X, None))
        for problem in answers.skipped:
            raise DataError(f"{problem.source}: {problem.reason}")
        column = {str(label): number for number, label in enumerate(self.classes_)}
        probabilities = np.zeros((len(answers), len(self.classes_)))
        probabilities[:, [column[name] for name in self.model_.classes]] = [a.probabilities for a in answers]
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _dataset(self, X: Any, labels: list[str] | None) -> Any:
        if _holds_floats(X):
            X = check_array(X, allow_nd=True)
            # Most images decide, since a scaler can push a few new ones far past 1.
            low, high = self.range_ or (0, 1 if np.median(X.reshape(len(X), -1).max(axis=1)) <= 2 else 255)
            X = (
                np.round((np.asarray(X, np.float32) - low) * (255 / (high - low)))
                .clip(0, 255)
                .astype(np.uint8)
            )
        # Blank labels say that X is many images, even where its shape would fit one.
        return formats.from_memory(X, labels or [""] * len(X), formats.ReadOptions(shape=self.shape))


def _holds_floats(X: Any) -> bool:
    return hasattr(X, "shape") and np.asarray(X).dtype.kind == "f"


def _pixel_range(X: Any) -> tuple[float, float] | None:
    """What to map to 0 and 255, if an earlier step, such as a scaler, has left values outside them."""
    if not _holds_floats(X):
        return None
    values = check_array(X, allow_nd=True)
    if values.min() >= 0 and values.max() <= 255:
        return None
    # Standardising a pixel that is nearly always blank makes outliers, which would flatten the rest.
    low, high = np.quantile(values[:: max(1, len(values) // 2000)], [0.001, 0.999]).tolist()
    return low, max(high, low + 1e-6)
