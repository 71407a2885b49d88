"""What the labelling page is shown: the next question, and how far the work has come."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tellapart.labelling.session import Session

Mode = Literal["label", "check", "review"]

LOOK_ALIKES = 11
SUGGESTIONS = 5
# Among the questions, every so many is drawn at random, once there is something to measure.
FIRST_CHECK = 11
CHECK_EVERY = 6
UNDO_DEPTH = 200


def question(session: Session, mode: Mode, suspects: Sequence[tuple[int, str]]) -> dict[str, Any] | None:
    """The next question in this mode, or None if there is nothing left to ask.

    `suspects` holds the row and the suggested class of each label that a review doubted.
    """
    answers, shares = session.shares()
    since_first_check = len(answers.steps) - FIRST_CHECK
    if mode == "label" and since_first_check >= 0 and since_first_check % CHECK_EVERY == 0:
        mode = "check"
    pending = (answers.labels >= 0) & ~answers.settled
    waiting = [(row, name) for row, name in suspects if pending[row] and name in answers.classes]

    if mode == "review":
        if not waiting:
            return None
        row, suggested = waiting[0]
        rows = [row]
        given = answers.classes[answers.labels[row]]
        suggestions = [given] if suggested == given else [given, suggested]
    else:
        rows = (session.draw(1) if mode == "check" else session.choose(1)).tolist()
        if not rows:
            return None
        (row,) = rows
        ranked = np.argsort(-shares[:, row], kind="stable").tolist()
        likeliest = ranked[: min(SUGGESTIONS, len(answers.classes))]
        suggestions = [answers.classes[label] for label in likeliest]
        if mode == "label":
            rows += session.look_alikes(row, LOOK_ALIKES).tolist()
        else:
            suggestions.sort()  # their order would give the guess away, and a person leans towards it

    images = session.images
    return {
        "kind": mode,
        "images": [
            {"key": images.keys[row], "name": Path(path).relative_to(images.folder).as_posix()}
            for row, path in zip(rows, images.paths(rows), strict=True)
        ],
        "suggestions": suggestions,
        "suspects": len(waiting),
    }


def totals(session: Session) -> dict[str, Any]:
    """The counts by class, the estimated accuracy of the guesses, and the steps that can be undone."""
    answers, guesses, _ = session.guesses()
    given = np.bincount(answers.labels[answers.labels >= 0], minlength=len(answers.classes)).tolist()
    guessed = np.bincount(guesses[answers.open & (guesses >= 0)], minlength=len(answers.classes)).tolist()
    return {
        "images": len(answers.labels),
        "classes": [
            {"name": name, "given": count, "guessed": more}
            for name, count, more in zip(answers.classes, given, guessed, strict=True)
        ],
        "estimate": session.estimate(),
        "steps": answers.steps[-UNDO_DEPTH:],
    }
