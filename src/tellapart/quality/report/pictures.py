"""Which mistakes a report shows, and their pictures."""

import base64
import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tellapart.core.dataset import Pixels, Rows
from tellapart.imaging.decoding import as_image
from tellapart.model.decision import having
from tellapart.quality.report.findings import Findings

SUREST = 24  # pictures of the most confident mistakes
FOR_A_CLASS = 6  # pictures of each class that the advice names
PICTURE_SIDE = 200

# Given a place among the scored images and the side that is wanted, gives that image's source and pixels.
Picture = Callable[[int, int], tuple[str, Pixels]]


class Mistake(NamedTuple):
    source: str
    png: str  # in base 64
    small: bool  # so that its pixels are best left sharp
    label: str
    answer: str
    confidence: float
    verdict: str


class Gallery(NamedTuple):
    """Some of one class's mistakes."""

    name: str
    mistakes: int  # how many it has in all
    shown: list[Mistake]


def surest_mistakes(findings: Findings, picture: Picture) -> list[Mistake]:
    places = _surest_first(findings)[:SUREST]
    return [_mistake(findings, place, picture) for place in places.tolist()]


def galleries(findings: Findings, labels: list[int], picture: Picture) -> list[Gallery]:
    """For each class, images of it that were missed, or else images that were taken for it.

    Its commonest confusion comes first, since that is the one to understand.
    """
    wrong = _surest_first(findings)

    def rarity(place: int) -> int:
        if not findings.confusion:
            return 0
        return -findings.confusion[int(findings.labels[place]), int(findings.answers[place])]

    found = []
    for label in labels:
        present, given = having(findings.labels, label)[wrong], having(findings.answers, label)[wrong]
        places = wrong[present & ~given]
        if not len(places):
            places = wrong[given & ~present]
        chosen = sorted(places.tolist(), key=rarity)[:FOR_A_CLASS]
        if chosen:
            shown = [_mistake(findings, place, picture) for place in chosen]
            found.append(Gallery(findings.card.classes[label], len(places), shown))
    return found


def _surest_first(findings: Findings) -> Rows:
    wrong = np.flatnonzero(~findings.right)
    return wrong[np.argsort(-findings.confidence[wrong], kind="stable")]


def _mistake(findings: Findings, place: int, picture: Picture) -> Mistake:
    source, pixels = picture(place, PICTURE_SIDE)
    image, content = as_image(pixels), io.BytesIO()
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    image.save(content, "PNG")
    return Mistake(
        source=source,
        png=base64.b64encode(content.getvalue()).decode(),
        small=max(image.size) < PICTURE_SIDE / 2,
        label=findings.in_words(findings.labels, place),
        answer=findings.in_words(findings.answers, place),
        confidence=float(findings.confidence[place]),
        verdict=str(findings.verdicts[place]),
    )
