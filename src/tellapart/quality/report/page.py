"""Filling in the report's template."""

import base64
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from tellapart.core.dataset import Pixels
from tellapart.core.files import atomic_write
from tellapart.imaging.decoding import as_image
from tellapart.quality.report import charts
from tellapart.quality.report.advice import advise
from tellapart.quality.report.findings import Findings

MARK = b'<meta name="generator" content="tellapart">'  # near the top of every report
PICTURES = 24
PICTURE_SIDE = 200
ROOMY_CLASSES = 20  # up to this many, each cell of the confusion grid has room for its count

# Given a place among the scored images and the side that is wanted, gives that image's source and pixels.
Picture = Callable[[int, int], tuple[str, Pixels]]


def write_report(path: Path, findings: Findings, picture: Picture) -> None:
    """Write the report to `path`. `picture` fetches the images of the mistakes that it shows."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = lambda share, digits=1: "–" if share is None else f"{share:.{digits}%}"
    templates.filters["short"] = _short
    templates.filters["number"] = "{:,}".format
    page = templates.get_template("report.html").render(
        findings=findings,
        advice=advise(findings),
        classes=sorted(findings.score.by_class, key=lambda entry: (entry.recall is None, entry.recall)),
        roomy=len(findings.card.classes) <= ROOMY_CLASSES,
        grid=charts.confusion_grid(findings, ROOMY_CLASSES),
        bins=charts.calibration_bins(findings),
        curves=charts.learning_curves(findings.card.history),
        mistakes=_surest_mistakes(findings, picture),
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))  # a file's name may hold bytes that are no text


def _short(source: str) -> str:
    """A file and its folder. Reports get passed on, and the rest of a path is nobody else's business."""
    return "/".join(re.split(r"[\\/]", source)[-2:])


def _surest_mistakes(findings: Findings, picture: Picture) -> list[dict[str, Any]]:
    classes = findings.card.classes
    wrong = np.flatnonzero(~findings.right)
    surest_first = wrong[np.argsort(-findings.confidence[wrong], kind="stable")]
    mistakes = []
    for place in surest_first[:PICTURES].tolist():
        source, pixels = picture(place, PICTURE_SIDE)
        image, content = as_image(pixels), io.BytesIO()
        image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
        image.save(content, "PNG")
        mistakes.append(
            {
                "source": _short(source),
                "png": base64.b64encode(content.getvalue()).decode(),
                "small": max(image.size) < PICTURE_SIDE / 2,
                "label": classes[findings.labels[place]],
                "answer": classes[findings.answers[place]],
                "confidence": findings.confidence[place],
                "verdict": findings.verdicts[place],
            }
        )
    return mistakes
