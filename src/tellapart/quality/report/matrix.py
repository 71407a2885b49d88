"""The confusion matrix: which classes it shows, in what order, and how dark each cell is."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from tellapart.quality.report.findings import Findings

SCREEN_CLASSES = 100  # the most in a matrix that can be scrolled
PAPER_CLASSES = 20  # the most that can be read across a printed page


class Cell(NamedTuple):
    images: int
    shade: float  # 0 to 1


@dataclass(frozen=True)
class Matrix:
    names: list[str]
    rows: list[list[Cell | None]]  # labels down, answers across; None where there is no image


def confusion_matrix(findings: Findings, most: int) -> Matrix:
    """Of at most `most` classes. Past `PAPER_CLASSES`, those that get confused sit together."""
    count = len(findings.card.classes)
    order = list(range(count)) if count <= PAPER_CLASSES else _by_confusion(findings, most)
    confusion = findings.confusion
    # Right answers are shaded by recall. Mistakes are far fewer, so they get a scale of their own.
    most_mistakes = max((pair.forward for pair in findings.pairs), default=1)

    def cell(label: int, answer: int) -> Cell | None:
        images = confusion[label, answer]
        if not images:
            return None
        darkest = findings.score.by_class[label].images if label == answer else most_mistakes
        return Cell(images, images / darkest)

    names = [findings.card.classes[label] for label in order]
    return Matrix(names, [[cell(label, answer) for answer in order] for label in order])


def _by_confusion(findings: Findings, most: int) -> list[int]:
    """The `most` classes with the most mistakes, chained together from the most confused pair down."""
    involved = Counter(dict.fromkeys(range(len(findings.card.classes)), 0))
    for pair in findings.pairs:
        involved.update({pair.first: pair.mistakes, pair.second: pair.mistakes})
    chains: dict[int, tuple[int, ...]] = {label: (label,) for label, _ in involved.most_common(most)}
    for pair in findings.pairs:
        left, right = chains.get(pair.first), chains.get(pair.second)
        if left is None or right is None or left == right:
            continue
        # Turn each chain so that the pair's classes are near the join.
        if left.index(pair.first) < len(left) / 2:
            left = left[::-1]
        if right.index(pair.second) >= len(right) / 2:
            right = right[::-1]
        joined = left + right
        chains |= dict.fromkeys(joined, joined)
    distinct_chains = dict.fromkeys(chains.values())
    return [label for chain in distinct_chains for label in chain]
