"""What a model file says about itself: the JSON under the metadata key `tellapart`."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from tellapart.imaging.preparation import Preparation
from tellapart.model.trust import Thresholds

KEY = "tellapart"
EXPORT_KEY = "tellapart-export"  # in place of it, in a file from `tellapart export`
FORMAT = 2  # the newest; it adds the levels of 16-bit images


@dataclass(frozen=True)
class Card:
    """A model's facts. It is safe to share: it holds no paths, names, pixels or features of training images.

    Attributes:
        classes: The class names, in the order of the probabilities.
        preparation: The size and channels that the model resizes each image to.
        original_size: The training images' median height and width.
        thresholds: The confidence and the unfamiliarity at which the verdict changes.
        recipe: The name of the recipe that trained it. `effort`, `seed` and `settings` are that run's.
        scores: Its accuracy on held-out images, and how many there were.
        history: The loss and the learning rate at some steps of training.
        backbone: The name, revision and licence of any pretrained weights.
        sketch: Enough to tell that many images were trained on, and too little to tell for one.
    """

    classes: tuple[str, ...]
    preparation: Preparation
    original_size: tuple[int, int]
    thresholds: Thresholds
    recipe: str
    effort: str
    seed: int
    settings: dict[str, Any]
    scores: dict[str, Any]
    history: list[dict[str, float]]
    backbone: dict[str, str] | None
    sketch: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        # A release that knows nothing of levels must refuse a model that needs them, and can read any other.
        needed_format = 2 if self.preparation.levels else 1
        return {"format": needed_format, "channels": self.preparation.channels} | dataclasses.asdict(self)

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> Card:
        values = {entry.name: facts[entry.name] for entry in dataclasses.fields(cls)}
        values["classes"] = tuple(values["classes"])
        values["original_size"] = tuple(values["original_size"])
        values["preparation"] = Preparation.from_json(values["preparation"])
        values["thresholds"] = Thresholds(**values["thresholds"])
        return cls(**values)
