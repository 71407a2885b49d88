"""How a training run went."""

from dataclasses import dataclass
from typing import Any

from tellapart.core.dataset import Skipped
from tellapart.quality.diagnosis import Problem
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

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean recall on the test part or, without one, on the held-out images."""
        score = self.test or self.validation
        return score.balanced_accuracy if score else None

    def to_json(self) -> dict[str, Any]:
        """The fields under the keys of `train --json`."""
        scores = {"validation_accuracy": self.validation, "test_accuracy": self.test}
        accuracies = {name: score and score.accuracy for name, score in scores.items()}
        return vars(self) | accuracies | {"balanced_accuracy": self.balanced_accuracy}
