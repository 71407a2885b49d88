"""Finding points that lie near each other without comparing all pairs, and joining them in groups."""

from collections.abc import Callable, Iterator

import numpy as np

from tellapart.core.dataset import Floats, Rows


def cells(points: Floats, rows: Rows, size: int, project: Callable[[Floats], Floats]) -> Iterator[Rows]:
    """Parts of `rows` of at most `size`, made by repeated halving along the line that `project` picks."""
    if len(rows) <= size:
        yield rows
        return
    for half in np.array_split(rows[np.argsort(project(points[rows]))], 2):
        yield from cells(points, half, size, project)


def along_wide_spread(points: Floats) -> Floats:
    """Each point's place along a line on which the points are widely spread."""
    centred = points - points.mean(axis=0)
    return centred @ ((centred @ centred[squares(centred).argmax()]) @ centred)


def distances(points: Floats, rows: Rows | None = None) -> Floats:
    """Squared distances from `rows`, or from every point, to all points; infinite to themselves."""
    rows = np.arange(len(points)) if rows is None else rows
    lengths = squares(points)
    result = -2 * points[rows] @ points.T
    result += lengths
    result += lengths[rows, None]
    result[np.arange(len(rows)), rows] = np.inf
    return result


def squares(points: Floats) -> Floats:
    return np.einsum("...i,...i->...", points, points)


def nearest(points: Floats, count: int, cell: int, trees: int) -> Rows:
    """N x `count`: about the nearest other points, nearest first. There must be more than `count` points.

    Each tree cuts the points into cells anew, which is another chance for two neighbours to share one.
    """
    random = np.random.default_rng(0)

    def across_two(part: Floats) -> Floats:
        one, other = random.choice(len(part), 2, replace=False)
        return part @ (part[one] - part[other])

    # The best so far, then this tree's. A tree at a time keeps memory to a few times the result's.
    found = np.full((len(points), 2 * count), -1, np.int32)
    gaps = np.full(found.shape, np.inf, np.float32)
    for _ in range(trees if len(points) > cell else 1):
        for rows in cells(points, np.arange(len(points)), cell, across_two):
            within = distances(points[rows] - points[rows[0]])  # moved to near zero, for precision
            places = np.argpartition(within, count - 1, axis=1)[:, :count]
            found[rows, count:], gaps[rows, count:] = rows[places], np.take_along_axis(within, places, 1)
        for place in range(count):
            gaps[:, count:][found[:, count:] == found[:, place, None]] = np.inf  # met in an earlier tree
        order = np.argsort(gaps, axis=1, kind="stable")
        found, gaps = np.take_along_axis(found, order, 1), np.take_along_axis(gaps, order, 1)
    return found[:, :count].astype(np.intp)


def links_within(groups: Rows) -> Rows:
    """2 x N pairs that hold each group together: its first member, with each of its members."""
    _, first, member = np.unique(groups, return_index=True, return_inverse=True)
    return np.array([first[member], np.arange(len(groups))])


def within_parts(pairs: Rows, parts: Rows) -> Rows:
    """Those of 2 x M pairs whose two points are in one part."""
    return pairs[:, parts[pairs[0]] == parts[pairs[1]]]


def merge(*groupings: Rows) -> Rows:
    """Groups that keep together whatever any of the groupings does."""
    count = len(groupings[0])
    return join(count, [(links_within(groups), count) for groups in groupings])


def join(count: int, links: list[tuple[Rows, int]]) -> Rows:
    """Each point's group, named by a member. A pair is passed over if it would break its size limit."""
    parent, size = list(range(count)), [1] * count

    def root(point: int) -> int:
        while parent[point] != point:
            parent[point] = parent[parent[point]]
            point = parent[point]
        return point

    for pairs, limit in links:
        for one, other in zip(*pairs.tolist(), strict=True):
            one, other = root(one), root(other)
            if one != other and size[one] + size[other] <= limit:
                parent[other] = one
                size[one] += size[other]
    groups = np.array(parent)
    while not np.array_equal(groups, groups[groups]):
        groups = groups[groups]
    return groups
