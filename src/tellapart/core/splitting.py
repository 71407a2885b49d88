"""Splitting rows by class, so that a group of near-duplicates is never on two sides.

`labels` and `groups` are indexed by row. A group that spans classes counts towards its first row's.
"""

import numpy as np

from tellapart.core.dataset import Labels, Rows

OVERSHOOT = 1.25  # how far past `count` a held-out part may go so that every class is in it
BULKY = 0.25  # a group over this share of `count` would sway the score, so it is its class's last resort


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

    queue = np.random.default_rng(seed).permutation(len(size))
    queue = queue[np.lexsort((np.maximum(size, BULKY * count)[queue], owner[queue]))]
    queue = queue[2 * size[queue] <= totals[owner[queue]]]
    before = np.cumsum(size[queue]) - size[queue]
    before -= before[np.searchsorted(owner[queue], owner[queue])]  # rows ahead of it in its own class
    fits = 2 * (before + size[queue]) <= totals[owner[queue]]
    queue, before = queue[fits], before[fits]
    if not len(queue):
        return rows, rows[:0]

    # Webster's apportionment: the next group comes from the class that has given the least share.
    share = (before + size[queue] / 2) / totals[owner[queue]]
    first = before == 0
    cheap = first & (size[queue] * np.count_nonzero(totals) <= count)
    queue = queue[np.lexsort((share, ~cheap, ~first))]
    running = np.cumsum(size[queue])
    last = np.abs(running - count).argmin()
    if running[first.sum() - 1] <= OVERSHOOT * count:
        last = max(last, first.sum() - 1)
    held = np.isin(member, queue[: last + 1])

    # A group that spans classes may have taken another class past its half.
    drained = 2 * np.bincount(classes[held], minlength=len(totals)) > totals
    held &= ~np.isin(member, member[drained[classes] & (classes != owner[member])])
    return rows[~held], rows[held]


def folds(rows: Rows, labels: Labels, groups: Rows, count: int, seed: int) -> list[Rows]:
    """`count` sorted, disjoint parts that cover `rows`. One is empty only if there are fewer groups."""
    rows = np.sort(rows)
    member, owner, size = _describe_groups(labels[rows], groups[rows])
    # Dealt like cards: class by class, largest groups first.
    deck = np.random.default_rng(seed).permutation(len(size))
    deck = deck[np.lexsort((-size[deck], owner[deck]))]
    fold = np.empty_like(deck)
    fold[deck] = np.arange(len(deck)) % count
    return [rows[fold[member] == number] for number in range(count)]


def even_sample(rows: Rows, labels: Labels, count: int) -> Rows:
    """As many rows of each class as of any other, as far as they go. A larger sample holds a smaller one."""
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    rank = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return np.sort(rows[np.argsort(rank, kind="stable")[:count]])


def _describe_groups(classes: Labels, groups: Rows) -> tuple[Rows, Labels, Rows]:
    """Number the groups from 0. Gives each row's group, each group's class and each group's size."""
    _, first, member, size = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    return member, classes[first], size
