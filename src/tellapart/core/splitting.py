"""Splitting rows by class, so that a group of images of one object is never on two sides.

`labels` and `groups` are indexed by row. Where few groups span classes, each counts towards its first row's.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tellapart.core.dataset import Labels, MultiHot, Rows

# The most of its class that a found group may hold. A class that is one group could not be split.
LARGEST_GROUP_SHARE = 2 / 3
OVERSHOOT = 1.25  # how far past `count` a held-out part may go so that every class is in it
BULKY = 0.25  # a group over this share of `count` would sway the score, so it is its class's last resort
MIXED = 0.05  # with more rows than this outside their group's class, all of a group's classes are weighed


@dataclass(frozen=True, eq=False)
class Split:
    """Which images are learnt from, and which are held out. It is made once for a run, and never changes."""

    train: Rows  # in file order
    validation: Rows  # may be empty
    groups: Rows  # a number for every image; the images of one object share theirs
    # Whether the validation images must never be learnt from, as with the user's own `val/`. Otherwise a
    # recipe may cross-validate on all the images, and then learn from them all.
    reserved: bool = False

    def __post_init__(self) -> None:
        for rows in (self.train, self.validation, self.groups):
            rows.setflags(write=False)

    @property
    def rows(self) -> Rows:
        """The training and validation images together."""
        return np.union1d(self.train, self.validation)

    @property
    def learnable(self) -> Rows:
        """The images that a model may learn from: all but a reserved validation part."""
        return self.train if self.reserved else self.rows


def count_groups(labels: Labels, groups: Rows, classes: int) -> Rows:
    """How many groups each class has images in."""
    class_of_pair, _ = np.unique([labels, groups], axis=1)
    return np.bincount(class_of_pair, minlength=classes)


def rarest_labels(multi_hot: MultiHot) -> Labels:
    """Each image's rarest label or, if it has none, the number of labels.

    These stand in for classes where images have several labels, so that a split shares out the rare ones.
    """
    rarest_first = np.argsort(multi_hot.sum(axis=0), kind="stable")
    rarest = rarest_first[multi_hot[:, rarest_first].argmax(axis=1)]
    return np.where(multi_hot.any(axis=1), rarest, multi_hot.shape[1])


def hold_out(rows: Rows, labels: Labels, groups: Rows, count: int, seed: int) -> tuple[Rows, Rows]:
    """The rows that are kept, and about `count` that are held out; both sorted.

    Classes give whole groups in proportion to their sizes, and never more than half of their rows.
    Every class gives one group before any gives two, as far as `count` allows.
    """
    rows = np.sort(rows)
    if count <= 0 or not len(rows):
        return rows, rows[:0]
    classes = labels[rows]
    totals = np.bincount(classes)
    member, owner, size = _describe_groups(classes, groups[rows])
    if np.mean(classes != owner[member]) > MIXED:
        held = np.isin(member, _hold_out_mixed(classes, member, count / len(rows), seed))
        return rows[~held], rows[held]

    candidates, ahead = _within_half(owner, size, totals, BULKY * count, seed)
    if not len(candidates):
        return rows, rows[:0]
    chosen = _apportion(size[candidates], ahead, totals[owner[candidates]], count, len(np.unique(classes)))
    held = np.isin(member, candidates[chosen])

    # A group that spans classes may have taken another class past its half.
    drained = 2 * np.bincount(classes[held], minlength=len(totals)) > totals
    held &= ~np.isin(member, member[drained[classes] & (classes != owner[member])])
    return rows[~held], rows[held]


def _within_half(owner: Labels, size: Rows, totals: Rows, bulky: float, seed: int) -> tuple[Rows, Rows]:
    """The groups that each class may give, in turn, up to half of its rows. Also the rows ahead of each.

    A class's groups come in random order, but those larger than `bulky` come last.
    """
    shuffled = np.random.default_rng(seed).permutation(len(size))
    by_class = shuffled[np.lexsort((np.maximum(size, bulky)[shuffled], owner[shuffled]))]
    small_enough = by_class[2 * size[by_class] <= totals[owner[by_class]]]
    classes, sizes = owner[small_enough], size[small_enough]
    ahead = np.cumsum(sizes) - sizes
    ahead -= ahead[np.searchsorted(classes, classes)]  # counted from the start of each class
    fits = 2 * (ahead + sizes) <= totals[classes]
    return small_enough[fits], ahead[fits]


def _apportion(sizes: Rows, ahead: Rows, class_totals: Rows, count: int, classes: int) -> Rows:
    """Which of the groups to take for about `count` rows, by Webster's method.

    Each class gives its first group, the small ones before the rest. After that, the next group comes from
    the class that has given the least share of its rows.
    """
    share = (ahead + sizes / 2) / class_totals
    first = ahead == 0
    small_first = first & (sizes * classes <= count)
    order = np.lexsort((share, ~small_first, ~first))
    running = np.cumsum(sizes[order])
    taken = 1 + np.abs(running - count).argmin()
    if running[first.sum() - 1] <= OVERSHOOT * count:
        taken = max(taken, first.sum())
    return order[:taken]


def folds(rows: Rows, labels: Labels, groups: Rows, count: int, seed: int) -> list[Rows]:
    """`count` sorted, disjoint parts that cover `rows`. One is empty only if there are fewer groups."""
    rows = np.sort(rows)
    member, owner, size = _describe_groups(labels[rows], groups[rows])
    if len(rows) and np.mean(labels[rows] != owner[member]) > MIXED:
        fold = _fold_mixed(labels[rows], member, count, seed)
        return [rows[fold[member] == number] for number in range(count)]
    # Dealt like cards: class by class, largest groups first.
    deck = np.random.default_rng(seed).permutation(len(size))
    deck = deck[np.lexsort((-size[deck], owner[deck]))]
    fold = np.empty_like(deck)
    fold[deck] = np.arange(len(deck)) % count
    return [rows[fold[member] == number] for number in range(count)]


def even_sample(rows: Rows, labels: Labels, count: int) -> Rows:
    """As many rows of each class as of any other, as far as they go. A larger sample holds a smaller one."""
    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    rows = rows[np.argsort(labels[rows], kind="stable")]
    rank = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return np.sort(rows[np.argsort(rank, kind="stable")[:count]])


def rows_by_class(labels: Labels) -> list[Rows]:
    """The rows of each class that is present."""
    in_order = np.argsort(labels, kind="stable")
    return np.split(in_order, np.flatnonzero(np.diff(labels[in_order])) + 1)


def _hold_out_mixed(classes: Labels, member: Rows, share: float, seed: int) -> list[int]:
    """The groups to hold out. Each is taken if it brings its classes nearer to giving their `share`."""
    totals = np.bincount(classes)
    held, chosen, smallest = np.zeros_like(totals), [], None
    for group, own, counts in _classes_of_groups(classes, member, seed):
        if (2 * (held[own] + counts) > totals[own]).any():
            continue
        lacking = share - held[own] / totals[own]
        if counts @ (2 * lacking - counts / totals[own]) > 0:  # the fall in the squared shortfall
            held[own] += counts
            chosen.append(group)
        if smallest is None or counts.sum() < smallest[0]:
            smallest = counts.sum(), group
    if not chosen and smallest:  # every group is too large, as with three hospitals
        return [smallest[1]]
    return chosen


def _fold_mixed(classes: Labels, member: Rows, count: int, seed: int) -> Rows:
    """Each group's fold. The largest choose first, and go where there is least of their classes."""
    totals = np.bincount(classes)
    shares, fold = np.zeros((count, len(totals))), np.empty(member.max() + 1, np.intp)
    sizes = np.zeros(count, np.intp)
    groups = sorted(_classes_of_groups(classes, member, seed), key=lambda entry: -entry[2].sum())
    for group, own, counts in groups:
        crowding = shares[:, own] @ (counts / totals[own])
        fold[group] = np.lexsort((sizes, crowding))[0]
        shares[fold[group], own] += counts / totals[own]
        sizes[fold[group]] += counts.sum()
    return fold


def _classes_of_groups(classes: Labels, member: Rows, seed: int) -> Iterator[tuple[int, Labels, Rows]]:
    """Each group in random order, with its classes and how many rows it has of each."""
    width = classes.max() + 1
    pairs, counts = np.unique(member * width + classes, return_counts=True)
    starts = np.searchsorted(pairs // width, np.arange(member.max() + 2))
    for group in np.random.default_rng(seed).permutation(member.max() + 1).tolist():
        own = slice(starts[group], starts[group + 1])
        yield group, pairs[own] % width, counts[own]


def _describe_groups(classes: Labels, groups: Rows) -> tuple[Rows, Labels, Rows]:
    """Number the groups from 0. Gives each row's group, each group's class and each group's size."""
    _, first, member, size = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    return member, classes[first], size
