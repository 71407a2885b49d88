"""What a model file says about itself: the JSON under the metadata key `tellapart`."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from tellapart.imaging.preparation import Preparation
from tellapart.model.decision import Decision
from tellapart.model.trust import Thresholds

KEY = "tellapart"
EXPORT_KEY = "tellapart-export"  # in place of it, in a file from `tellapart export`
FORMAT = 3  # the newest. 2 added the levels of 16-bit images, and 3 a `decision` and padding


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
        decision: Whether an image may have several labels, and the threshold of each class that has one.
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
    decision: Decision = field(default_factory=Decision)

    @property
    def class_thresholds(self) -> dict[str, float]:
        """The probability from which a class is answered, for each that has such a threshold."""
        pairs = zip(self.classes, self.decision.thresholds, strict=False)
        return {name: threshold for name, threshold in pairs if threshold is not None}

    def to_json(self) -> dict[str, Any]:
        """It states the oldest format that holds it, so that no release refuses a model that it can read."""
        facts, needed_format = dataclasses.asdict(self), 3
        if not self.decision.thresholds:
            del facts["decision"]
        if not self.preparation.padded:
            del facts["preparation"]["padded"]
        if not (self.decision.thresholds or self.preparation.padded):
            needed_format = 2 if self.preparation.levels else 1
        return {"format": needed_format, "channels": self.preparation.channels} | facts

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> Card:
        values = {entry.name: facts[entry.name] for entry in dataclasses.fields(cls) if entry.name in facts}
        if decision := values.get("decision"):
            values["decision"] = Decision(decision["multi_label"], tuple(decision["thresholds"]))
        values["classes"] = tuple(values["classes"])
        values["original_size"] = tuple(values["original_size"])
        values["preparation"] = Preparation.from_json(values["preparation"])
        values["thresholds"] = Thresholds(**values["thresholds"])
        return cls(**values)
