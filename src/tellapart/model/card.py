"""What a model file says about itself: the JSON under the metadata key `tellapart`."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from tellapart.imaging.preparation import Preparation
from tellapart.model.trust import Thresholds

KEY = "tellapart"
FORMAT = 2  # the newest; it adds the levels of 16-bit images


@dataclass(frozen=True)
class Card:
    """Safe to share: it holds no paths, file names, pixels or features of the training images."""

    classes: tuple[str, ...]
    preparation: Preparation
    original_size: tuple[int, int]  # the training images' median height and width
    thresholds: Thresholds
    recipe: str
    effort: str
    seed: int
    settings: dict[str, Any]
    scores: dict[str, Any]
    history: list[dict[str, float]]
    backbone: dict[str, str] | None
    sketch: dict[str, Any]  # enough to tell that many images were trained on, too little to tell for one

    def to_json(self) -> dict[str, Any]:
        # A release that knows nothing of levels must refuse a model that needs them, and can read any other.
        needed_format = 2 if self.preparation.levels else 1
        return {"format": needed_format, "channels": self.preparation.channels} | dataclasses.asdict(self)

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> "Card":
        values = {entry.name: facts[entry.name] for entry in dataclasses.fields(cls)}
        values["classes"] = tuple(values["classes"])
        values["original_size"] = tuple(values["original_size"])
        values["preparation"] = Preparation.from_json(values["preparation"])
        values["thresholds"] = Thresholds(**values["thresholds"])
        return cls(**values)
