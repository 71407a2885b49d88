"""The form that a model wants its images in."""

from dataclasses import dataclass
from typing import Any, NamedTuple

PADDING_LEVEL = 114  # a grey that few backgrounds have, so that the edge of a padded picture shows


class Range(NamedTuple):
    """The usual value of a measure in the training images, between the least and most that fit in."""

    least: float
    usual: float
    most: float


class Levels(NamedTuple):
    """The values in a 16-bit image that become 0 and 255. Those beyond them are clipped."""

    black: int
    white: int


@dataclass(frozen=True)
class Ink:
    """How training images of strokes on a plain ground look. Lengths are shares of the frame."""

    light: bool  # the polarity: light strokes on a dark ground
    ground: Range  # its grey level
    contrast: Range  # grey levels between the ground and the strongest ink
    size: Range  # the longer side of the ink's box
    stroke: Range  # a stroke's width
    x: Range  # the ink's centre of mass
    y: Range

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> Ink:
        ranges = {name: Range(*map(float, value)) for name, value in facts.items() if name != "light"}
        return cls(bool(facts["light"]), **ranges)


@dataclass(frozen=True)
class Preparation:
    """Images become grey or RGB, then are stretched to this size with an antialiased bilinear filter."""

    height: int
    width: int
    channels: int  # 1 or 3
    ink: Ink | None = None  # if set, drawings and photos of ink are redrawn to look like the training images
    levels: Levels | None = None  # for 16-bit images; None if the model was not trained on any
    padded: bool = False  # if set, an image keeps its shape, and is centred on a ground of `PADDING_LEVEL`

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> Preparation:
        ink = Ink.from_json(facts["ink"]) if facts.get("ink") else None
        levels = Levels(*facts["levels"]) if facts.get("levels") else None
        return cls(facts["height"], facts["width"], facts["channels"], ink, levels, bool(facts.get("padded")))


@dataclass(frozen=True)
class Survey:
    """What the training images are like: their median size, and 3 channels if any has colour."""

    height: int
    width: int
    channels: int
    levels: Levels | None = None  # None if no image has 16 bits
    padded: bool = False  # whether their shapes tell classes apart, so that they must not be stretched

    def sized(self, height: int, width: int, channels: int | None = None) -> Preparation:
        """The preparation of these images at a given size. Make every preparation for training with this."""
        return Preparation(height, width, channels or self.channels, levels=self.levels, padded=self.padded)

    def within(self, side: int) -> Preparation:
        """The images' own shape, shrunk if need be to about `side` x `side` pixels in all."""
        scale = min(1.0, side / (self.height * self.width) ** 0.5)
        height, width = (max(1, round(length * scale)) for length in (self.height, self.width))
        return self.sized(height, width)
