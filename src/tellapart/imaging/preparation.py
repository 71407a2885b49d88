"""The form that a model wants its images in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preparation:
    """Images become grey or RGB, then are stretched to this size with an antialiased bilinear filter."""

    height: int
    width: int
    channels: int  # 1 or 3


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
