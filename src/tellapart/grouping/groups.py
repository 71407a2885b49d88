"""Putting together all that is known about which images show one object."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Dataset, Labels, Pixels, Rows
from tellapart.core.splitting import rows_by_class
from tellapart.grouping.frames import group_alike
from tellapart.grouping.names import groupings_by_name
from tellapart.grouping.repeats import LIKELY_GAP, SURE_GAP, Matches, find_repeats
from tellapart.imaging.hashes import fingerprints
from tellapart.imaging.neighbours import join, links_within, merge
from tellapart.imaging.signatures import IMAGE_SUFFIXES

# A group may hold this share of its class, so that a class that is one long video can still be split.
LARGEST_SHARE = 2 / 3
LARGEST_LIKELY = 24  # images that doubtful matches may join, since those can chain
WORTH_TELLING = 0.03  # the share of the images that must be in groups for a note


@dataclass(frozen=True, eq=False)
class Grouping:
    groups: Rows  # a number for each image
    copies: Rows  # the same, shared only by exact copies
    note: str | None  # what was found, for the user


def find_groups(dataset: Dataset, rows: Rows, pixels: Pixels, labels: Labels, aspect: float) -> Grouping:
    """The dataset's own groups or, without any, those that its names and pictures show.

    `pixels` and `labels` run beside the dataset's `rows`. `aspect` is the originals' width over height.
    Exact copies always share a group.
    """
    copies = np.unique(fingerprints(pixels), return_inverse=True)[1]
    if dataset.groups is not None:
        groups = merge(dataset.groups[rows], copies)
        return Grouping(
            groups,
            copies,
            f"The images fall in {_count(groups):,} groups. Each stays on one side of the split.",
        )

    alike = group_alike(pixels, labels, copies)
    repeats = find_repeats(pixels, labels, alike, aspect)
    if repeats.mostly_repeats:  # then the rougher search adds only look-alikes, which chain groups together
        alike = copies
    by_look = _with_repeats(alike, repeats, labels, dataset.parts[rows])
    groups = _with_names(by_look, dataset, rows, labels)
    signs = []
    if _count(by_look) < len(rows):
        signs.append("pictures")
    if _count(groups) < _count(by_look):
        signs.append("names")
    return Grouping(groups, copies, _describe(groups, signs, dataset, rows))


def _with_repeats(groups: Rows, repeats: Matches, labels: Labels, parts: NDArray[np.uint8]) -> Rows:
    """Only sure matches join a validation image to a training image, since that costs it its place."""
    if not len(repeats.gaps):
        return groups
    sure, likely = repeats.closer_than(SURE_GAP), repeats.closer_than(LIKELY_GAP)
    likely = likely[:, parts[likely[0]] == parts[likely[1]]]
    links = [(links_within(groups), len(groups))]
    for label, size in enumerate(np.bincount(labels).tolist()):
        links.append((sure[:, labels[sure[0]] == label], int(LARGEST_SHARE * size)))
        links.append((likely[:, labels[likely[0]] == label], min(LARGEST_LIKELY, size // 3)))
    return join(len(groups), links)


def _with_names(groups: Rows, dataset: Dataset, rows: Rows, labels: Labels) -> Rows:
    """In each class, take the first reading of the names that, with the pictures, leaves it easy to split."""
    if not dataset.sources[rows[0]].lower().endswith(IMAGE_SUFFIXES):
        return groups
    links = []
    # Numbers often start afresh in each class, and in `val/`.
    for own in rows_by_class(2 * labels + dataset.parts[rows]):
        for named in groupings_by_name([dataset.sources[row] for row in rows[own].tolist()]):
            if np.bincount(merge(groups[own], named)).max() <= len(own) / 2:
                links.append((own[links_within(named)], len(groups)))
                break
    if not links:
        return groups
    return join(len(groups), [(links_within(groups), len(groups)), *links])


def _describe(groups: Rows, signs: list[str], dataset: Dataset, rows: Rows) -> str | None:
    grouped = np.flatnonzero(np.bincount(groups)[groups] > 1)
    if len(grouped) <= WORTH_TELLING * len(groups):
        return None
    one, other = (dataset.sources[row] for row in rows[groups == groups[grouped[0]]][:2])
    return (
        f"Found {_count(groups[grouped]):,} groups of images that seem to show one object, going by their "
        f"{' and '.join(signs)}, such as {one} and {other}. They hold {len(grouped):,} of the "
        f"{len(groups):,} images. Each group stays on one side of the split, so that the score is true."
    )


def _count(groups: Rows) -> int:
    return int(np.count_nonzero(np.bincount(groups)))
