"""Filling in the report's template."""

import re
from pathlib import Path

import jinja2

from tellapart.core.files import atomic_write
from tellapart.core.wording import counted, decimal, percent
from tellapart.quality.report import charts, pictures
from tellapart.quality.report.advice import advise, left_out, named_classes
from tellapart.quality.report.findings import Findings
from tellapart.quality.report.matrix import PAPER_CLASSES, SCREEN_CLASSES, confusion_matrix
from tellapart.quality.report.trade_offs import trade_offs

MARK = b'<meta name="generator" content="tellapart">'  # near the top of every report


def write_report(path: Path, findings: Findings, picture: pictures.Picture) -> None:
    """Write the report to `path`. `picture` fetches the images of the mistakes that it shows."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = lambda share, digits=1: "–" if share is None else percent(share, digits)
    templates.filters["decimal"] = decimal
    templates.filters["short"] = _short
    templates.filters["number"] = "{:,}".format
    templates.filters["counted"] = counted
    advice = advise(findings)
    page = templates.get_template("report.html").render(
        findings=findings,
        left_out=left_out(findings),
        advice=advice,
        classes=sorted(findings.score.by_class, key=lambda entry: (entry.recall is None, entry.recall)),
        on_screen=confusion_matrix(findings, SCREEN_CLASSES) if findings.confusion else None,
        on_paper=confusion_matrix(findings, PAPER_CLASSES) if findings.confusion else None,
        trade_offs=trade_offs(findings),
        bins=charts.calibration_bins(findings),
        curves=charts.learning_curves(findings.card.history),
        mistakes=pictures.surest_mistakes(findings, picture),
        galleries=pictures.galleries(findings, named_classes(findings, advice), picture),
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))  # a file's name may hold bytes that are no text


def _short(source: str) -> str:
    """A file and its folder. Reports get passed on, and the rest of a path is nobody else's business."""
    return "/".join(re.split(r"[\\/]", source)[-2:])
