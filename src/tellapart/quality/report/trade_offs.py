"""Recall against false alarms at every threshold, with the point that the model works at."""

from typing import NamedTuple

import numpy as np

from tellapart.core.ranking import Curve
from tellapart.quality.report.findings import Findings
from tellapart.quality.scores import ClassScore

MOST_DRAWN = 12
GRID = 400  # a curve keeps one point in each cell of this many along a side


class TradeOff(NamedTuple):
    score: ClassScore  # its false alarms and recall are the chosen point
    points: list[tuple[float, float]]  # false alarms and recall, both from 0 to 1
    threshold: float | None
    wanted: float | None  # the recall that the user asked for


def trade_offs(findings: Findings) -> list[TradeOff]:
    """First the classes whose recall was asked for, then the weakest. Two classes share one curve."""
    card = findings.card
    wanted = {point["name"]: point["wanted"] for point in card.scores.get("operating_points", ())}
    drawn = [entry for entry in findings.score.by_class if entry.auc is not None]
    if card.decision.multi_label:
        drawn.sort(key=lambda entry: (entry.name not in wanted, entry.auc))
    else:
        drawn = sorted(drawn, key=lambda entry: (entry.name not in wanted, entry.images))[:1]
    thresholds = card.class_thresholds
    return [
        TradeOff(
            entry, _points(findings.curves[entry.name]), thresholds.get(entry.name), wanted.get(entry.name)
        )
        for entry in drawn[:MOST_DRAWN]
    ]


def _points(curve: Curve) -> list[tuple[float, float]]:
    across = np.append(0, curve.false_alarms) / curve.false_alarms[-1]
    up = np.append(0, curve.hits) / curve.hits[-1]
    cells = np.floor(across * GRID) + np.floor(up * GRID)
    kept = np.diff(cells, prepend=-1) > 0
    return list(zip(across[kept].tolist(), up[kept].tolist(), strict=True))
