"""Reading from file names which images show one object, as `object3_view1.jpg` and `object3_view2.jpg` do."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tellapart.core.dataset import Rows

_OBJECTS = "object obj item patient person subject lesion case specimen slide video vid clip track scene tile"
_VARIATIONS = (
    "view angle pose cam camera frame shot take exposure exp slice patch copy original orig aug augmented "
    "rot rotate rotated rotation turn turned flip flipped hflip vflip fliplr fliptb mirror mirrored crop "
    "cropped zoom zoomed shift shifted blur blurred noise noisy bright brightness contrast"
)
_APART = r"[ _.()\-]"


def _word(words: str) -> str:
    """A pattern for any of the words, where it is not part of a longer one."""
    return f"(?<![a-z])(?:{words.replace(' ', '|')})(?![a-z])"


_OBJECT = re.compile(rf"{_word(_OBJECTS)}{_APART}?(?:id{_APART}?)?[a-z]?\d+")
# Roboflow's exports end in `.rf.` and a hash.
_VARIATION = re.compile(rf"{_APART}*(?:{_word(_VARIATIONS)}(?:{_APART}?\d+)?|\d+deg|\.rf\.[0-9a-f]+)\)?")
_LAST_WORD = re.compile(rf"{_APART}+[^\W_]+\)?$")
_DIGIT = re.compile(r"\d")


def _numbered_object(name: str) -> str:
    """`patient12_left_3` gives `patient12`."""
    match = _OBJECT.search(name)
    return name[: match.end()] if match else name


def _without_variations(name: str) -> str:
    """`leaf7_flip_rot90` and `aug_leaf7` give `leaf7`."""
    return _VARIATION.sub("", name).strip(" _.-") or name


def _without_last_word(name: str) -> str:
    """`00012_00005` and `00012_left` give `00012`. What is left must hold a number."""
    rest = _LAST_WORD.sub("", _without_variations(name))
    return rest if _DIGIT.search(rest) else name


class Rule(NamedTuple):
    object_in: Callable[[str], str]
    least_groups: int  # in a class; with fewer, the names more likely tell a kind or a camera than an object


RULES = (Rule(_numbered_object, 3), Rule(_without_variations, 3), Rule(_without_last_word, 8))


def groupings_by_name(paths: Sequence[str]) -> Iterator[Rows]:
    """The ways in which names may group one class's files, the likeliest first. Folders are never mixed."""
    folders, names = zip(*map(_folder_and_name, paths), strict=True)
    for rule in RULES:
        numbers: dict[tuple[str, str], int] = {}
        keys = zip(folders, map(rule.object_in, names), strict=True)
        groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        if rule.least_groups <= len(numbers) < len(paths):
            yield groups


def _folder_and_name(path: str) -> tuple[str, str]:
    """The name is in lower case, and has no suffix."""
    folder, _, file = path.replace("\\", "/").rpartition("/")
    return folder, file.rpartition(".")[0].lower()
