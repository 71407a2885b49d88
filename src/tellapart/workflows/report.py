"""An evaluation, as a page."""

from pathlib import Path

from tellapart.core.dataset import Dataset, Pixels
from tellapart.imaging.decoding import decode
from tellapart.model.card import Card
from tellapart.quality import report
from tellapart.workflows.evaluate import Evaluation


def write_report(path: Path, card: Card, dataset: Dataset, evaluation: Evaluation) -> None:
    def picture(place: int, side: int) -> tuple[str, Pixels]:
        row = int(evaluation.rows[place])
        return dataset.sources[row], decode(dataset.originals[row], (side, side), card.preparation.levels)

    findings = report.Findings(
        data=dataset.name,
        card=card,
        labels=evaluation.labels,
        answers=evaluation.answers,
        confidence=evaluation.confidence,
        verdicts=evaluation.verdicts,
        trained_on=evaluation.trained_on,
        skipped=evaluation.skipped,
    )
    report.write_report(path, findings, picture)
