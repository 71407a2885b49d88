"""How a training run went."""

from dataclasses import dataclass
from typing import Any

from tellapart.core.dataset import Skipped
from tellapart.quality.diagnosis import Problem
from tellapart.quality.scores import Score


@dataclass(frozen=True)
class Summary:
    recipe: str
    reason: str | None  # why `auto` chose the recipe
    backbone_unavailable: bool  # so `auto` had only the convnet, which scores lower on photos
    classes: tuple[str, ...]
    images: int  # training and validation together
    input_size: tuple[int, int]  # the height and width that the network sees
    skipped: tuple[Skipped, ...]
    validation: Score | None
    test: Score | None
    fit_seconds: float  # all learning in this run, with trials; not imports, reading, scoring or saving
    settings: dict[str, Any]
    notes: tuple[str, ...]
    problems: tuple[Problem, ...] = ()  # signs that the model is no good

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean recall on the test part or, without one, on the held-out images."""
        score = self.test or self.validation
        return score.balanced_accuracy if score else None

    def to_json(self) -> dict[str, Any]:
        scores = {"validation_accuracy": self.validation, "test_accuracy": self.test}
        accuracies = {name: score and score.accuracy for name, score in scores.items()}
        return vars(self) | accuracies | {"balanced_accuracy": self.balanced_accuracy}
