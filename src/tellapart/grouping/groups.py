"""Putting together all that is known about which images show one object."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tellapart.core.dataset import Dataset, Labels, Part, Pixels, Rows
from tellapart.core.splitting import LARGEST_GROUP_SHARE, rows_by_class
from tellapart.core.wording import counted
from tellapart.grouping.frames import group_alike
from tellapart.grouping.names import with_named_groups
from tellapart.grouping.repeats import LIKELY_GAP, MOSTLY, SURE_GAP, find_repeats
from tellapart.imaging.hashes import fingerprints
from tellapart.imaging.neighbours import join, links_within, merge, within_parts
from tellapart.imaging.preparation import Survey
from tellapart.imaging.signatures import IMAGE_SUFFIXES

LARGEST_LIKELY = 24  # images that doubtful matches may join, since those can chain
WORTH_TELLING = 0.03  # the share of the images that must be in groups for a note


@dataclass(frozen=True, eq=False)
class Grouping:
    groups: Rows  # a number for each image
    copies: Rows  # the same, shared only by exact copies
    note: str | None  # what was found, for the user


def find_groups(dataset: Dataset, rows: Rows, pixels: Pixels, labels: Labels, survey: Survey) -> Grouping:
    """The dataset's own groups or, without any, those that its names and pictures show.

    `pixels` and `labels` run beside the dataset's `rows`. Exact copies always share a group, as do the
    images of one of its `batches`.
    """
    copies = np.unique(fingerprints(pixels), return_inverse=True)[1]
    batches = [] if dataset.batches is None else [dataset.batches[rows]]
    if dataset.groups is not None:
        groups = merge(dataset.groups[rows], copies, *batches)
        note = f"The images fall in {counted(_count(groups), 'group')}. Each stays on one side of the split."
        return Grouping(groups, copies, note)

    parts = dataset.parts[rows].astype(np.intp)
    by_picture = _by_picture(pixels, labels, parts, copies, survey)
    groups = by_picture
    if dataset.sources[rows[0]].lower().endswith(IMAGE_SUFFIXES):
        groups = with_named_groups(by_picture, [dataset.sources[row] for row in rows.tolist()], labels, parts)
    signs = []
    if _count(by_picture) < len(rows):
        signs.append("pictures")
    if _count(groups) < _count(by_picture):
        signs.append("names")
    found = _describe(groups, signs, dataset, rows)
    return Grouping(merge(groups, *batches) if batches else groups, copies, found)


def _by_picture(pixels: Pixels, labels: Labels, parts: Rows, copies: Rows, survey: Survey) -> Rows:
    alike = group_alike(pixels, labels, copies, parts)
    repeats = find_repeats(pixels, labels, parts == Part.VALIDATION, alike, survey)
    if not repeats.images:
        return alike
    # Where the whole set is repeats, the rougher search adds only look-alikes, which chain groups together.
    all_repeats = repeats.images > len(labels) / 2 and repeats.sure_share > MOSTLY
    links = [(links_within(copies if all_repeats else alike), len(labels))]

    # Only sure matches join a validation image to a training image, since that costs it its place.
    sure = repeats.closer_than(SURE_GAP)
    likely = within_parts(repeats.closer_than(LIKELY_GAP), parts)
    sizes = np.bincount(labels)
    links += [(pairs, int(LARGEST_GROUP_SHARE * sizes[label])) for label, pairs in _by_class(sure, labels)]
    links += [(pairs, min(LARGEST_LIKELY, sizes[label] // 3)) for label, pairs in _by_class(likely, labels)]
    groups = join(len(labels), links)
    return _without_strays(groups, within_parts(repeats.pairs, parts)) if all_repeats else groups


def _by_class(pairs: Rows, labels: Labels) -> Iterator[tuple[int, Rows]]:
    """Each class's pairs, in their order."""
    for places in rows_by_class(labels[pairs[0]]):
        if len(places):
            yield int(labels[pairs[0, places[0]]]), pairs[:, places]


def _without_strays(groups: Rows, pairs: Rows) -> Rows:
    """Among repeats, an image by itself is likelier a missed one than a new object. It joins its best match.

    `pairs` has the closest first.
    """
    images, firsts = np.unique(pairs[0], return_index=True)
    alone = np.bincount(groups)[groups[images]] == 1
    return join(len(groups), [(links_within(groups), len(groups)), (pairs[:, firsts[alone]], len(groups))])


def _describe(groups: Rows, signs: list[str], dataset: Dataset, rows: Rows) -> str | None:
    grouped = np.flatnonzero(np.bincount(groups)[groups] > 1)
    if len(grouped) <= WORTH_TELLING * len(groups):
        return None
    one, other = (dataset.sources[row] for row in rows[groups == groups[grouped[0]]][:2])
    return (
        f"Found {counted(_count(groups[grouped]), 'group')} of images that seem to show one object, going by "
        f"their {' and '.join(signs)}, such as {one} and {other}. They hold {len(grouped):,} of the "
        f"{len(groups):,} images. Each group stays on one side of the split."
    )


def _count(groups: Rows) -> int:
    return int(np.count_nonzero(np.bincount(groups)))
