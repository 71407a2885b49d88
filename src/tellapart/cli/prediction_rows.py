"""A prediction as a line of text, and as a row of a table."""

from typing import TYPE_CHECKING

from tellapart.core.wording import labels_in_words, percent

if TYPE_CHECKING:
    from tellapart.model.card import Card
    from tellapart.workflows.predict import Prediction

COLUMNS = ("source", "label", "confidence", "verdict", "unfamiliarity")


def table_header(card: Card, top: int) -> list[str]:
    """With one label, the first of the `top` classes is the answer, which has its columns already."""
    several = card.decision.multi_label
    header = [*COLUMNS, "labels"] if several else list(COLUMNS)
    for rank in range(1 if several else 2, min(top, len(card.classes)) + 1):
        header += [f"label_{rank}", f"probability_{rank}"]
    return header


def table_row(prediction: Prediction, top: int) -> list[object]:
    row = [getattr(prediction, name) for name in COLUMNS]
    ranked = prediction.top(top)
    if prediction.labels is None:
        ranked = ranked[1:]
    else:
        row.append(";".join(prediction.labels))
    return row + [cell for rival in ranked for cell in rival]


def line_cells(prediction: Prediction, top: int) -> list[str]:
    """The answer, and then those of the `top` classes that are not in it."""
    given = [prediction.label] if prediction.labels is None else prediction.labels
    runners_up = [
        f"{label} {percent(probability)}" for label, probability in prediction.top(top) if label not in given
    ]
    answer = labels_in_words(given)
    return [prediction.source, answer, percent(prediction.confidence), prediction.verdict, *runners_up]
