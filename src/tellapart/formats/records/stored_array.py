"""One named array in a file, and what its name and shape say about it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from tellapart.core.dataset import Part
from tellapart.formats.parts import family, part_within

_IMAGE_WORDS = {"images", "image", "imgs", "img", "x", "data", "pixels"}
_LEAST_FLAT_VALUES = 64  # shorter rows are taken for pixels only if their name says so
_MOST_LISTED = 8


@dataclass(frozen=True, eq=False)
class Array:
    name: str  # with slashes inside an HDF5 group or a MATLAB struct; "" if the file is just these images
    shape: tuple[int, ...]
    is_numeric: bool
    load: Callable[[], NDArray[Any]]  # gives a mapped array where it can, if the array is large

    @classmethod
    def holding(cls, name: str, values: NDArray[Any]) -> Array:
        return cls(name, values.shape, values.dtype.kind in "buif", lambda: values)

    @cached_property
    def role(self) -> str:
        return role_of(self.name)

    @property
    def part(self) -> Part | None:
        return part_within(_spaced(self.name))

    @property
    def sizes(self) -> tuple[int, ...]:
        """The shape without its axes of length 1, so that a row, a column and a vector are alike."""
        return tuple(size for size in self.shape if size != 1) or (1,)

    @property
    def is_named_images(self) -> bool:
        return self.role in _IMAGE_WORDS or not self.name

    @property
    def is_one_picture(self) -> bool:
        return len(self.shape) == 3 and self.shape[2] in (3, 4)

    @property
    def may_be_images(self) -> bool:
        if not self.is_numeric or len(self.shape) < 2 or re.search(r"^y|\by$|label|target", self.role):
            return False
        return self.is_named_images or len(self.shape) > 2 or self.shape[1] >= _LEAST_FLAT_VALUES


def find_array(arrays: Sequence[Array], asked: str) -> Array | None:
    """The array that a user means. `y` and `y_train` each also find `y_test` among the test arrays."""
    by_name = [array for array in arrays if array.name.split("/")[-1] == asked or array.name == asked]
    found = by_name or [array for array in arrays if array.role == role_of(asked) and array.part is not None]
    return found[0] if len(found) == 1 else None


def role_of(name: str) -> str:
    """A name without its part: `x` for `train_set_x`, and `images` for `images/train`."""
    steps = [re.sub(r"\b(data)?set\b", "", family(_spaced(step))).strip() for step in name.split("/")]
    return next(filter(None, reversed(steps)), "")


def _spaced(name: str) -> str:
    """MATLAB's examples write `XTrain` for `x_train`."""
    return re.sub(r"\b([XY])(?=[A-Z][a-z])", r"\1_", name)


def listed(arrays: Sequence[Array]) -> str:
    """Names and shapes, for a message."""
    text = ", ".join(f"{array.name or 'one array'} {array.shape}" for array in arrays[:_MOST_LISTED])
    return f"{text} and {len(arrays) - _MOST_LISTED:,} more" if len(arrays) > _MOST_LISTED else text or "none"
