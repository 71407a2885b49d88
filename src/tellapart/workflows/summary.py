"""How a training run went."""

from dataclasses import dataclass, field
from typing import Any

from tellapart.core.dataset import Skipped
from tellapart.quality.diagnosis import Problem
from tellapart.quality.operating_point import OperatingPoint
from tellapart.quality.scores import Score


@dataclass(frozen=True)
class Summary:
    """How a training run went.

    Attributes:
        recipe: The name of the recipe that was trained.
        reason: Why `auto` chose it, or None if it was named.
        backbone_unavailable: Whether `auto` had to do without pretrained features, which suit photos.
        classes: The class names.
        images: How many there were, in training and validation together.
        input_size: The height and width that the network sees.
        skipped: Each input that was left out, and why.
        validation: The score on held-out images, or None if none were held out.
        test: The score on the test part, or None without one.
        fit_seconds: All the learning, with its trials; not imports, reading, scoring or saving.
        settings: The recipe's settings, with all that it chose filled in.
        notes: What was inferred, and any warnings.
        problems: Signs that the model is no good.
        thresholds: The probability from which a class is answered, for each that has such a threshold.
        operating_points: For each class whose recall was asked for: what is promised, and what it costs.
    """

    recipe: str
    reason: str | None
    backbone_unavailable: bool
    classes: tuple[str, ...]
    images: int
    input_size: tuple[int, int]
    skipped: tuple[Skipped, ...]
    validation: Score | None
    test: Score | None
    fit_seconds: float
    settings: dict[str, Any]
    notes: tuple[str, ...]
    problems: tuple[Problem, ...] = ()
    thresholds: dict[str, float] = field(default_factory=dict)
    operating_points: tuple[OperatingPoint, ...] = ()

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean recall on the test part or, without one, on the held-out images."""
        score = self.test or self.validation
        return score.balanced_accuracy if score else None

    @property
    def mean_average_precision(self) -> float | None:
        """Likewise, where an image may have several labels."""
        score = self.test or self.validation
        return score.mean_average_precision if score else None

    def to_json(self) -> dict[str, Any]:
        """The fields under the keys of `train --json`."""
        scores = {"validation_accuracy": self.validation, "test_accuracy": self.test}
        accuracies = {name: score and score.accuracy for name, score in scores.items()}
        means = {
            "balanced_accuracy": self.balanced_accuracy,
            "mean_average_precision": self.mean_average_precision,
        }
        return vars(self) | accuracies | means
