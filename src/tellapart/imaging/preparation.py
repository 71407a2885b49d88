"""The form that a model wants its images in."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Range(NamedTuple):
    """The usual value of a measure in the training images, between the least and most that fit in."""

    least: float
    usual: float
    most: float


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
    def from_json(cls, facts: dict[str, Any]) -> "Ink":
        ranges = {name: Range(*map(float, value)) for name, value in facts.items() if name != "light"}
        return cls(bool(facts["light"]), **ranges)


@dataclass(frozen=True)
class Preparation:
    """Images become grey or RGB, then are stretched to this size with an antialiased bilinear filter."""

    height: int
    width: int
    channels: int  # 1 or 3
    ink: Ink | None = None  # if set, drawings and photos of ink are redrawn to look like the training images

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> "Preparation":
        ink = facts.get("ink")
        return cls(facts["height"], facts["width"], facts["channels"], Ink.from_json(ink) if ink else None)


@dataclass(frozen=True)
class Survey:
    """What the training images are like: their median size, and 3 channels if any has colour."""

    height: int
    width: int
    channels: int

    def within(self, side: int) -> Preparation:
        """The images' own shape, shrunk if need be to about `side` x `side` pixels in all."""
        scale = min(1.0, side / (self.height * self.width) ** 0.5)
        height, width = (max(1, round(length * scale)) for length in (self.height, self.width))
        return Preparation(height, width, self.channels)
