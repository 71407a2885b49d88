"""How a training run went."""

from dataclasses import dataclass
from typing import Any

from tellapart.core.dataset import Skipped
from tellapart.quality.scores import Score


@dataclass(frozen=True)
class Summary:
    recipe: str
    reason: str | None  # why `auto` chose the recipe
    backbone_unavailable: bool  # so `auto` had only the convnet, which scores lower on photos
    classes: tuple[str, ...]
    images: int  # training and validation together
    skipped: tuple[Skipped, ...]
    validation: Score | None
    test: Score | None
    fit_seconds: float  # all learning in this run, with trials; not imports, reading, scoring or saving
    settings: dict[str, Any]
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        scores = {"validation_accuracy": self.validation, "test_accuracy": self.test}
        return vars(self) | {name: score and score.accuracy for name, score in scores.items()}
