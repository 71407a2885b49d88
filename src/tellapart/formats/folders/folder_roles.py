"""What the folders above an image say about its class and its part."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Part
from tellapart.formats.ambiguity import AmbiguousDataError, Remedy
from tellapart.formats.folders.patterns import literal
from tellapart.formats.parts import (
    family,
    is_plain_part,
    looks_like_parts,
    part_meant,
    part_named,
    part_within,
)

Way = tuple[str, ...]  # the folders from the top to an image

UNLABELLED_FOLDERS = ("unlabelled", "unlabeled", "_unlabelled", "_unlabeled", "no_label")
HOLDER_FOLDERS = ("images", "image", "imgs", "img", "jpegimages", "jpg", "jpeg", "png", "data", "dataset")
_STORAGE = re.compile(
    r"(.*[\W_])?((part|batch|fold|chunk|shard|split|set|subset|folder|upload|images|train)[\W_]?(\d+|[\W_][a-z]))"
    r"|annotations?|labels"
)


class Place(NamedTuple):
    label: str  # "" for none
    part: int = Part.TRAIN  # or EXCLUDED


def interpret(ways: Collection[Way]) -> tuple[dict[Way, Place], list[str]]:
    """The place of the images at the end of each way, and notes on what was assumed."""
    inner = _unwrapped({way: way for way in ways})
    tops = _by_top(inner)
    if held_out := _parts_beside_classes(tops):
        places = {way: Place(_label(rest)) for way, rest in inner.items()}
        for top, part in held_out.items():
            places |= {way: Place(_label(rest), part) for way, rest in tops[top].items()}
        return places, []
    if parts := _part_folders(tops):
        return _parts_then_classes(inner, tops, parts)
    if len(tops) > 1 and (second := _parts_inside_classes(inner)):
        return {way: Place(_label(rest), second.get(way, Part.TRAIN)) for way, rest in inner.items()}, []
    return {way: Place(_label(rest)) for way, rest in inner.items()}, _nesting_notes(inner.values())


def _nesting_notes(ways: Iterable[Way]) -> list[str]:
    """The ways begin at the class folders. The note's pattern takes the innermost folders for the classes."""
    nested = [way for way in ways if len(way) > 1 and way[-1].lower() not in HOLDER_FOLDERS]
    if not nested:
        return []
    start = "*_" if all(re.search(r"\d_[^\W\d_]+$", way[-1]) for way in nested) else ""  # study1_positive
    return [
        f"Folders inside a class, such as {'/'.join(nested[0])}, count as that class. "
        f"If they name the classes, give --pattern '**/{start}{{label}}/*'."
    ]


def is_storage_folder(name: str) -> bool:
    """Whether a name such as `images`, `annotations` or `part_1` says only how the files are kept."""
    return name.lower() in HOLDER_FOLDERS or _STORAGE.fullmatch(name.lower()) is not None


def parts_in_paths(ways: Sequence[Way], labels: Sequence[str]) -> NDArray[np.uint8]:
    """The part of each image whose label is known already, if folders such as test/ lead to it."""
    distinct = set(zip(ways, labels, strict=True))
    shared = len(os.path.commonprefix([way for way, _ in distinct]))  # noqa: RUF071 (by steps)
    parts = {(way, label): _part_on_the_way(way[shared:], label) for way, label in distinct}
    held_out = {label for (_, label), part in parts.items() if part}
    others = {label for (_, label), part in parts.items() if not part}
    names_train = Part.TRAIN in parts.values()
    is_a_class = not names_train and bool(others) and held_out.isdisjoint({"", *others})
    if not held_out or is_a_class:
        return np.zeros(len(ways), np.uint8)
    unplaced = [way for (way, label), part in parts.items() if label and part is None]
    if names_train and unplaced:
        raise _in_no_part(min(unplaced))
    return np.array([parts[pair] or Part.TRAIN for pair in zip(ways, labels, strict=True)], np.uint8)


def _part_on_the_way(way: Way, label: str) -> int | None:
    """By the folder that says it most plainly."""
    steps = list(way)
    if label in steps:  # the folder of a class, which may be named train
        steps.remove(label)
    meant = [step for step in steps if part_meant(step) is not None]
    return part_meant(max(meant, key=is_plain_part)) if meant else None


def _in_no_part(way: Way) -> AmbiguousDataError:
    folder = "/".join(way)
    return AmbiguousDataError(
        f"It is unclear whether the images in {folder or '.'}/ may be trained on, since others are in "
        "train and test folders. Move them into a folder named train, val, test or exclude.",
        [Remedy("leave them out", ["--exclude", literal(folder)])] if way else [],
    )


def _label(way: Way) -> str:
    return way[0] if way and way[0].lower() not in UNLABELLED_FOLDERS else ""


def _by_top(ways: dict[Way, Way]) -> dict[str, dict[Way, Way]]:
    tops: dict[str, dict[Way, Way]] = defaultdict(dict)
    for way, rest in ways.items():
        if rest:
            tops[rest[0]][way] = rest[1:]
    return tops


def _subfolders(ways: dict[Way, Way]) -> set[str]:
    return {rest[0] for rest in ways.values() if rest}


def _unwrapped(ways: dict[Way, Way]) -> dict[Way, Way]:
    """Drop folders that only wrap the rest. A lone folder of images is a class, not a wrapper."""
    while len(tops := _by_top(ways)) == 1:
        (inside,) = tops.values()
        loose = len(inside) < len(ways)  # then it may be the first class of a folder that is being sorted
        is_one_class = () in inside.values() or len(set(inside.values())) == 1
        if not _subfolders(inside) or (loose and is_one_class):
            break
        ways = dict.fromkeys(ways, ()) | inside
    return ways


def _parts_beside_classes(tops: dict[str, dict[Way, Way]]) -> dict[str, int]:
    """`test/` with `cat/` and `dog/` in it, beside `cat/` and `dog/` themselves."""
    classes = {name for name in tops if part_named(name) is None and _label((name,))}
    parts = {}
    for name, inside in tops.items():
        part, repeats_classes = part_meant(name), bool(_subfolders(inside) & classes - {name})
        is_sorted_part = part_named(name) is not None and bool(_subfolders(inside))
        if is_sorted_part and (part == Part.TRAIN or not repeats_classes):
            return {}
        if part and repeats_classes:
            parts[name] = part
    return parts


def _parts_inside_classes(ways: dict[Way, Way]) -> dict[Way, int]:
    """`cat/test/` beside `cat/train/`, or beside the images in `cat/` itself."""
    below = {way: rest[1] for way, rest in ways.items() if len(rest) > 1}
    parts = {way: part_meant(name) for way, name in below.items()}
    names_train = Part.TRAIN in parts.values()
    if not any(parts.values()) or not looks_like_parts(below.values()):
        return {}
    for way, rest in ways.items():
        if names_train and _label(rest) and parts.get(way) is None:
            raise _in_no_part(way)
    return {way: part for way, part in parts.items() if part}


def _part_folders(tops: dict[str, dict[Way, Way]]) -> dict[str, Part]:
    """Top folders that are parts. `train/` beside `bus/` and `car/` is a class."""
    sorted_inside = {name for name, ways in tops.items() if _subfolders(ways)}
    named = {name: part for name in tops if (part := part_named(name)) is not None}
    mentioned = {name: part for name in tops if (part := part_within(name)) is not None}
    differ_only_in_part = len(set(map(family, mentioned))) == 1 < len(set(mentioned.values()))
    if differ_only_in_part:
        named = mentioned | named  # fruit_train/ beside fruit_test/
    for name, part in mentioned.items():  # external_test/ beside train/, with classes in common
        beside = [other for other in mentioned if mentioned[other] != part]
        if any(_subfolders(tops[name]) & _subfolders(tops[other]) for other in beside):
            named.setdefault(name, part)
    others = [name for name in tops if name not in named and _label((name,))]
    several = len(set(named.values())) > 1
    if not sorted_inside & named.keys():
        are_a_pair = differ_only_in_part and all(map(family, mentioned))  # boxes_train/ and boxes_test/
        return named if several and (are_a_pair or not others) else {}
    if several or not others:
        return named
    # One part, such as train/, stands beside other folders.
    classes = set().union(*(_subfolders(tops[name]) for name in named))
    if len(classes) > 1 and all(set() < _subfolders(tops[name]) <= classes for name in others):
        return named
    holds_loose_images = any(() in tops[name].values() for name in named)
    return named if len(others) < len(classes) and not holds_loose_images else {}


def _parts_then_classes(
    inner: dict[Way, Way], tops: dict[str, dict[Way, Way]], parts: dict[str, Part]
) -> tuple[dict[Way, Place], list[str]]:
    places = dict.fromkeys(inner, Place(""))
    training = [top for top, part in parts.items() if part == Part.TRAIN]
    below = [rest for top in training for rest in _unwrapped(tops[top]).values()]
    trained = {rest[0] for rest in below if rest}
    for top, part in parts.items():
        names = _subfolders(tops[top])
        ways = tops[top] if names <= trained else _unwrapped(tops[top])
        names = _subfolders(ways)
        lone = next(iter(names)).lower() if len(names) == 1 and not names & trained else ""
        # The one folder in test/images/ is no class.
        holder = lone in (*HOLDER_FOLDERS, "unknown", "all") or part_within(lone) is not None
        places |= {way: Place("" if holder else _label(rest), part) for way, rest in ways.items()}
    others = [name for name in tops if name not in parts and _label((name,))]
    return places, _nesting_notes(below) + [
        f"{name}/ is not a train, val or test folder, so its images have no labels." for name in others
    ]
