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
    """None if there is nothing left to ask."""
    answers, shares = session.shares()
    asked = len(answers.steps) - FIRST_CHECK
    if mode == "label" and asked >= 0 and asked % CHECK_EVERY == 0:
        mode = "check"
    pending = (answers.labels >= 0) & ~answers.settled
    waiting = [(row, name) for row, name in suspects if pending[row] and name in answers.classes]
    if mode == "review":
        rows = [row for row, _ in waiting[:1]]
    else:
        rows = (session.draw(1) if mode == "check" else session.choose(1)).tolist()
    if not rows:
        return None
    (row,) = rows
    likeliest = np.argsort(-shares[:, row], kind="stable")[: min(SUGGESTIONS, len(answers.classes))].tolist()
    suggestions = [answers.classes[label] for label in likeliest]
    if mode == "label":
        rows += session.look_alikes(row, LOOK_ALIKES).tolist()
    elif mode == "check":
        suggestions.sort()  # their order would give the guess away, and a person leans towards it
    else:
        suggestions = list(dict.fromkeys([answers.classes[answers.labels[row]], waiting[0][1]]))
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


def standing(session: Session) -> dict[str, Any]:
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
