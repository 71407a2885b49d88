"""Deciding which images a run holds out."""

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Dataset, Labels, Rows
from tellapart.core.events import Listener, Note
from tellapart.core.splitting import Split, hold_out
from tellapart.imaging.neighbours import links_within

# Held-out images are lost to learning, so the part is no larger than a useful score needs.
VALIDATION_SHARE = 0.1
LEAST_VALIDATION = 200
MOST_VALIDATION = 2000
VALIDATION_MOST_SHARE = 0.2
VALIDATION_PER_CLASS = 5


def make_split(
    labels: Labels,
    groups: Rows,
    set_aside: NDArray[np.bool_],
    share: float | None,
    seed: int,
    listener: Listener,
    least_share: float = 0.0,
) -> Split:
    """The images that the user `set_aside` are the validation. Without any, whole groups are held out.

    `share` is the share to hold out, if the user gave one. With 0, every image is learnt from. Otherwise
    the share suits the number of images, and is at least `least_share`.
    """
    everything = np.arange(len(labels))
    if share == 0:
        if set_aside.any():
            listener(Note("With --validation 0, the validation part is learnt from too."))
        return Split(everything, everything[:0], groups)

    train, validation = everything[~set_aside], everything[set_aside]
    repeated = np.isin(groups[validation], groups[train])
    if repeated.any():
        listener(
            Note(
                f"{repeated.sum():,} of the {len(validation):,} validation images repeat training images, or "
                "share a group with them, and are not scored."
            )
        )
    if not repeated.all():
        if share is not None:
            listener(
                Note(f"The data has a validation part, which is used in place of --validation {share:g}.")
            )
        return Split(train, validation[~repeated], groups, reserved=True)
    if repeated.any():
        listener(Note("So the score comes from training images that are held out instead."))

    count = max(_usual_count(len(train), int(labels.max()) + 1), round(least_share * len(train)))
    if share is not None:
        count = round(share * len(train))
    return Split(*hold_out(train, labels, groups, count, seed), groups)


def with_validation(split: Split, labels: Labels, seed: int) -> Split:
    """The split itself or, if it holds nothing out, one that does. Trials need images to be judged on."""
    if len(split.validation):
        return split
    count = min(MOST_VALIDATION, round(VALIDATION_MOST_SHARE * len(split.train)))
    return Split(*hold_out(split.train, labels, split.groups, count, seed), split.groups)


def report_conflicts(dataset: Dataset, rows: Rows, copies: Rows, listener: Listener) -> None:
    """Warn of exact copies that have different labels. `copies` numbers the pictures of the `rows`."""
    firsts, others = rows[links_within(copies)]
    conflicts = np.flatnonzero(dataset.labels[firsts] != dataset.labels[others])
    if len(conflicts):
        one, other = dataset.sources[others[conflicts[0]]], dataset.sources[firsts[conflicts[0]]]
        listener(
            Note(
                f"Warning: duplicates are filed under two classes ({len(conflicts):,} found), such as "
                f"{one} and {other}. `tellapart inspect` lists them."
            )
        )


def _usual_count(images: int, classes: int) -> int:
    wanted = np.clip(VALIDATION_SHARE * images, LEAST_VALIDATION, MOST_VALIDATION)
    return round(min(max(wanted, VALIDATION_PER_CLASS * classes), VALIDATION_MOST_SHARE * images))
