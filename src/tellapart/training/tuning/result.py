"""What a search found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tellapart.core.dataset import Skipped


@dataclass(frozen=True)
class Trial:
    number: int  # from 1; a final has the number of the short trial that it repeats
    outcome: Literal["finished", "pruned", "diverged"]
    settings: dict[str, Any]  # as `train` takes them
    accuracy: float | None  # on the validation images, if it finished
    seconds: float


@dataclass(frozen=True)
class Tuning:
    recipe: str
    best: Trial
    usual: Trial | None  # the recipe's own values, in a short trial
    trials: tuple[Trial, ...]  # the short ones
    finals: tuple[Trial, ...]  # longer runs of those that led
    length: float  # of the best trial, as a share of the recipe's usual run
    resumed: int  # how many trials are from earlier searches
    importance: dict[str, float]  # shares, largest first; empty after too few trials
    validation_images: int
    skipped: tuple[Skipped, ...] = ()
    plot: Path | None = None

    def to_json(self) -> dict[str, Any]:
        winner = {"settings": self.best.settings, "validation_accuracy": self.best.accuracy}
        return winner | vars(self) | {"plot": self.plot and str(self.plot)}


def as_pairs(settings: dict[str, Any]) -> list[str]:
    """NAME=VALUE, as `--set` takes them."""
    return [
        f"{name}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in settings.items()
    ]
