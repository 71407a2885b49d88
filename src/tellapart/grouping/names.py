"""Reading from paths which images show one object, as `object3_view1.jpg` and `object3_view2.jpg` do."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from tellapart.core.dataset import Labels, Rows
from tellapart.core.splitting import LARGEST_GROUP_SHARE, rows_by_class
from tellapart.imaging.neighbours import join, links_within, merge

LEAST_GUESSED = 7  # groups in a class, where no word says what a number counts; fewer may be cameras or kinds

# A person's images may be in several classes. Other things are often numbered afresh in each.
_PEOPLE = "patient person subject sub participant writer"
_THINGS = "object obj item lesion case specimen slide video vid clip track scene tile"
_VARIATIONS = (
    "view angle pose cam camera frame shot take exposure exp slice patch copy original orig aug augmented "
    "rot rotate rotated rotation turn turned flip flipped hflip vflip fliplr fliptb mirror mirrored crop "
    "cropped zoom zoomed shift shifted blur blurred noise noisy bright brightness contrast"
)
_APART = r"[ _.()\-]"


def _word(words: str) -> str:
    """A pattern for any of the words, where it is not part of a longer one."""
    return f"(?<![a-z])(?:{words.replace(' ', '|')})(?![a-z])"


_NUMBERED = re.compile(rf"({_word(f'{_PEOPLE} {_THINGS}')}){_APART}?(?:id{_APART}?)?([a-z]?\d+)")
_VARIATION = re.compile(rf"{_APART}*(?:{_word(_VARIATIONS)}(?:{_APART}?\d+)?|\d+deg)\)?")
# Tools that augment keep the original's whole name, and add a hash: `leaf7_jpg.rf.3fa9.jpg`.
_FROM_INNER_SUFFIX = re.compile(r"[._](?:jpe?g|png|bmp|tiff?)[._].*")
_LAST_WORD = re.compile(rf"{_APART}+[^\W_]+\)?$")
_THROUGH_FIRST_NUMBER = re.compile(rf"\D*\d+(?={_APART})")
_DIGIT = re.compile(r"\d")


def with_named_groups(groups: Rows, paths: Sequence[str], labels: Labels, parts: Rows) -> Rows:
    """`groups`, joined further by each reading of the paths that leaves a class easy to split.

    Parts are read apart, since numbers often start afresh in `val/`.
    """
    paths = [path.replace("\\", "/").lower() for path in paths]
    links = []
    for part in rows_by_class(parts):
        for places in rows_by_class(labels[part]):
            rows = part[places]
            merged = groups[rows]
            for named in groupings_by_name([paths[row] for row in rows.tolist()]):
                merged = _merged_if_splittable(merged, named)
            links.append(rows[links_within(merged)])
        people = _numbers(_person_in(paths[row]) or row for row in part.tolist())
        if np.bincount(people).max() <= len(part) / 3:
            links.append(part[links_within(people)])
    pairs = np.hstack([links_within(groups), *links])
    return join(len(groups), [(pairs[:, pairs[0] != pairs[1]], len(groups))])


def groupings_by_name(paths: Sequence[str]) -> Iterator[Rows]:
    """The ways in which one class's paths, in lower case, may group its files. The surest come first."""
    numbered = [dict(_NUMBERED.findall(path)) for path in paths]
    named = False
    for word in dict.fromkeys(word for numbers in numbered for word in numbers):
        groups = _numbers(numbers.get(word, row) for row, numbers in enumerate(numbered))
        if 1 < groups.max() + 1 < len(paths):
            named = True
            yield groups
    if named:
        return

    folders, _, files = zip(*(path.rpartition("/") for path in paths), strict=True)
    originals = [_original_name(file) for file in files]
    readings = [(originals, 2), (map(_without_last_word, originals), LEAST_GUESSED)]
    readings.append((map(_through_first_number, originals), LEAST_GUESSED))
    for names, least in readings:
        groups = _numbers(zip(folders, names, strict=True))
        if least <= groups.max() + 1 < len(paths):
            yield groups


def _merged_if_splittable(groups: Rows, named: Rows) -> Rows:
    """A name that most of the class shares is passed over. So are all names, if they chain into one group."""
    largest = LARGEST_GROUP_SHARE * len(groups)
    own_numbers = len(groups) + np.arange(len(groups))
    merged = merge(groups, np.where(np.bincount(named)[named] > largest, own_numbers, named))
    return merged if np.bincount(merged).max() <= largest else groups


def _person_in(path: str) -> tuple[str, str] | None:
    people = [match for match in _NUMBERED.findall(path) if match[0] in _PEOPLE.split()]
    return people[-1] if people else None


def _original_name(file: str) -> str:
    """`leaf7_flip_rot90.jpg`, `aug_leaf7.jpg` and `leaf7_jpg.rf.3fa9.jpg` give `leaf7`."""
    name = _FROM_INNER_SUFFIX.sub("", file)
    if name == file:
        name = file.rpartition(".")[0]
    shorter = _VARIATION.sub("", name).strip(" _.-")
    return shorter if _DIGIT.search(shorter) else name  # in `frame_12`, the number is all that tells


def _without_last_word(name: str) -> str:
    """`00012_00005` and `00012_left` give `00012`. What is left must hold a number."""
    rest = _LAST_WORD.sub("", name)
    return rest if _DIGIT.search(rest) else name


def _through_first_number(name: str) -> str:
    """`p_00001_left_cc` gives `p_00001`."""
    match = _THROUGH_FIRST_NUMBER.match(name)
    return match[0] if match else name


def _numbers(keys: Iterable[Hashable]) -> Rows:
    """A number from 0 for each key, shared by equal ones."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)
