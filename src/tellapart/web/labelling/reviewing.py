"""Routes that ask again about labels which look wrong."""

from typing import Any

from fastapi import APIRouter, Response

from tellapart.core.dataset import UNLABELLED
from tellapart.core.events import Listener
from tellapart.web.jobs import Job
from tellapart.web.labelling.desk import Desk, Text, shown
from tellapart.web.labelling.renames import EarlierClasses
from tellapart.web.server import as_json


class Review:
    """The latest search for doubtful labels."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.job: Job[tuple[dict[str, str], EarlierClasses]] | None = None  # finds a suggestion for each key
        self._turns: dict[str, int] = {}  # of the keys that were put off, which wait behind all others

    def start(self) -> None:
        session, labeller = self._desk.session, self._desk.labeller

        def work(listener: Listener) -> tuple[dict[str, str], EarlierClasses]:
            classes, suspects = EarlierClasses(session), labeller.suspects(listener)
            files = labeller.session.images.files
            return {files[each.source]: each.suggested for each in suspects if each.source in files}, classes

        self.job = self._desk.start("reviewing", work)

    def put_off(self, key: str) -> None:
        self._turns[key] = 1 + max(self._turns.values(), default=0)

    def question(self) -> dict[str, Any] | None:
        """Images that the folder puts in several classes come first, and then the worst suspects."""
        session = self._desk.session
        answers, images = session.answers(), session.images
        waiting = [(row, "dispute", names) for row, names in answers.disputed.items()]
        if self.job and self.job.result:
            suspects, classes = self.job.result
            renamed = classes.names_now(session)
            for key, suggested in suspects.items():
                row = images.rows.get(key)
                if row is None or answers.labels[row] == UNLABELLED or answers.settled[row]:
                    continue
                names = [answers.classes[answers.labels[row]], renamed.get(suggested, suggested)]
                if names[0] != names[1]:  # else the two classes have been merged
                    waiting.append((row, "review", names))
        if not waiting:
            return None
        row, kind, names = min(waiting, key=lambda entry: self._turns.get(images.keys[entry[0]], 0))
        return {"kind": kind, "images": shown(session, [row]), "suggestions": names, "waiting": len(waiting)}


def review_routes(review: Review) -> APIRouter:
    router = APIRouter(prefix="/review")

    @router.post("")
    def start() -> Response:
        review.start()
        return progress()

    @router.get("")
    def progress() -> Response:
        return as_json(review.job and review.job.to_json())

    @router.get("/question")
    def question() -> Response:
        return as_json({"question": review.question()})

    @router.post("/later")
    def later(key: Text) -> Response:
        review.put_off(key)
        return as_json({})

    return router
