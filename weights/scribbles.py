"""What a pen does when it is not writing. Each is points x 2, about one digit high."""

import numpy as np

from weights.strokes import POINTS, evenly, spline


def scribble(rng):
    kinds = [_tangle, _tangle, _coil, _coil, _wander, _wander, _spiral, _sticks, _sticks]
    points = evenly(kinds[rng.integers(len(kinds))](rng), 8 * POINTS)
    points -= points.min(axis=0)
    width, height = points.max(axis=0)
    return points / max(height, width / 4)


def _tangle(rng):
    """One to three runs between random places."""
    size, runs = (np.exp(rng.uniform(-0.4, 1.1)), 1), rng.choice([1, 1, 2, 3])
    knots = [rng.random((3 + int(np.exp(rng.uniform(1.2, 3.2)) / runs), 2)) * size for _ in range(runs)]
    return [spline(run) for run in knots] if rng.random() < 0.7 else knots


def _coil(rng):
    """Loops, waves or a zigzag, as in trying a pen or striking something out."""
    count, quarters = rng.integers(6, 26), rng.choice([1, 2])
    step = np.arange(count)
    turn = step * quarters * np.pi / 2
    across = step * rng.uniform(0.03, 0.3) + rng.uniform(-0.4, 0.4) * np.sin(turn)
    knots = np.c_[across, np.cos(turn) / 2] + rng.normal(0, rng.uniform(0.01, 0.14), (count, 2))
    knots = _turned(knots, rng.normal(0, 0.1) if rng.random() < 0.7 else rng.uniform(0, np.pi))
    return [spline(knots) if quarters == 1 or rng.random() < 0.5 else knots]


def _wander(rng):
    """A pen whose heading drifts."""
    bends = rng.normal(rng.normal(0, 0.8), rng.uniform(0.7, 1.6), rng.integers(10, 45))
    headings = np.cumsum(bends) + rng.uniform(0, 7)
    steps = np.c_[np.cos(headings), np.sin(headings)] * rng.uniform(0.4, 1.6, (len(bends), 1))
    return [spline(np.cumsum(steps, axis=0))]


def _spiral(rng):
    """Round and round, inwards or on the spot."""
    turn = np.arange(rng.integers(12, 40)) * rng.choice([-1.1, 1.1])
    radius = np.linspace(1, rng.uniform(0, 1), len(turn)) + rng.normal(0, rng.uniform(0.02, 0.15), len(turn))
    drift = np.linspace(0, 1, len(turn))[:, None] * rng.normal(0, 0.5, 2)
    knots = np.c_[np.cos(turn) * rng.uniform(0.6, 1.6), np.sin(turn)] * radius[:, None] + drift
    return [spline(_turned(knots, rng.uniform(0, 7)))]


def _sticks(rng):
    """Nearly straight strokes across one another, or side by side as in hatching."""
    slope, spread = rng.uniform(0.3, 1.3) * rng.choice([-1, 1]), rng.choice([0.1, 3, 3])
    sticks = []
    for _ in range(rng.integers(3, 9) + 3 * (spread < 1)):
        knots = np.c_[np.linspace(-1, 1, 3) * rng.uniform(0.25, 0.6), rng.normal(0, 0.04, 3)]
        sticks.append(spline(_turned(knots, rng.normal(slope, spread)) + rng.normal(0, 0.18, 2)))
    return sticks


def _turned(points, angle):
    cos, sin = np.cos(angle), np.sin(angle)
    return points @ np.array([[cos, sin], [-sin, cos]])
