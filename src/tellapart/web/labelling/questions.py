"""Routes for the next question, and for how far the work has come."""

from typing import Any, Literal

import numpy as np
from fastapi import APIRouter, Response

from tellapart.labelling.session import Session
from tellapart.web.labelling.browsing import classes_of, kinds_of
from tellapart.web.labelling.desk import Desk, shown
from tellapart.web.server import as_json

Mode = Literal["label", "check"]

LOOK_ALIKES = 11
SUGGESTIONS = 5
# Among the questions, every so many is drawn at random, once there is something to measure.
FIRST_CHECK = 11
CHECK_EVERY = 6


def question_routes(desk: Desk) -> APIRouter:
    router = APIRouter()

    @router.get("/question")
    def next_question(mode: Mode = "label") -> Response:
        return as_json({"question": question(desk.session, mode)})

    @router.get("/totals")
    def counts() -> Response:
        return as_json(totals(desk.session))

    @router.get("/estimate")
    def estimate() -> Response:
        """Apart from the totals, since it takes longer and no question need wait for it."""
        return as_json(desk.session.estimate())

    return router


def question(session: Session, mode: Mode) -> dict[str, Any] | None:
    """The next question in this mode, or None if there is nothing left to ask."""
    answers, shares = session.shares()
    since_first_check = len(answers.steps) - FIRST_CHECK
    if since_first_check >= 0 and since_first_check % CHECK_EVERY == 0:
        mode = "check"
    rows = (session.draw(1) if mode == "check" else session.choose(1)).tolist()
    if not rows:
        return None
    (row,) = rows
    ranked = np.argsort(-shares[:, row], kind="stable").tolist()
    suggestions = [answers.classes[label] for label in ranked[: min(SUGGESTIONS, len(answers.classes))]]
    if mode == "label":
        rows += session.look_alikes(row, LOOK_ALIKES).tolist()
    else:
        suggestions.sort()  # their order would give the guess away, and a person leans towards it
    return {"kind": mode, "images": shown(session, rows), "suggestions": suggestions}


def totals(session: Session) -> dict[str, Any]:
    """How many images each class has of each kind, and what is made of the folder's own labels."""
    answers, shares = session.shares()
    classes, present = classes_of(answers.labels, shares), session.images.present
    counts = {
        kind: np.bincount(classes[marked & present] + 1, minlength=len(answers.classes) + 1).tolist()
        for kind, marked in kinds_of(answers).items()
    }
    entries = [
        {"name": name} | {kind: counts[kind][place] for kind in counts}
        for place, name in enumerate(["", *answers.classes])
    ]
    own = session.images.filing.classes
    return {
        "images": int(present.sum()),
        "unsorted": entries[0],
        "classes": entries[1:],
        "disputed": len(answers.disputed),
        "folder_classes": own,
        "ignores_folder": not any(map(answers.history.class_for, own)),
    }
