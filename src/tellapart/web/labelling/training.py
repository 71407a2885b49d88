"""Routes that make the page's two outputs: the model, and the list of labels."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Response

from tellapart.core.dataset import UNLABELLED
from tellapart.core.errors import OutputError
from tellapart.core.events import Listener, Note, Progress
from tellapart.core.files import NewName, claimed
from tellapart.web.jobs import Job
from tellapart.web.labelling.desk import Desk, Flag, shown
from tellapart.web.labelling.renames import EarlierClasses
from tellapart.web.server import as_json
from tellapart.workflows.learning import Outcome
from tellapart.workflows.model import Model


class Training:
    """The run that is under way, and the latest one that finished. A run that fails or stops keeps that."""

    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.job: Job[None] | None = None
        self._latest: tuple[Outcome, EarlierClasses] | None = None

    @property
    def model(self) -> Model | None:
        return self._latest[0].model if self._latest else None

    def start(self, small: bool) -> None:
        desk, classes = self.desk, EarlierClasses(self.desk.session)

        def work(listener: Listener) -> None:
            outcome = desk.labeller.learn(small=small, listener=listener)
            listener(Progress("saving", 0, 1))  # the last chance to stop
            try:
                outcome.model.save(NewName(str(Path.cwd() / desk.name), ".onnx"))
                desk.listener(Note(f"Saved the model as {outcome.model.path}."))
            except OutputError as error:  # the page can still download it
                desk.listener(Note(f"Warning: {error}"))
            self._latest = outcome, classes

        self.job = desk.start("training", work)

    def result(self) -> dict[str, Any] | None:
        """The latest model's score, and its mistakes with the labels that those images have now."""
        if self._latest is None:
            return None
        (outcome, classes), session = self._latest, self.desk.session
        model, answers, renamed = outcome.model, session.answers(), classes.names_now(session)
        assert model.summary
        score = model.summary.validation
        mistakes = []
        for mistake in outcome.mistakes:
            row = session.images.rows.get(mistake.key)
            if row is not None:
                now = "" if answers.labels[row] == UNLABELLED else answers.classes[answers.labels[row]]
                label, answer = (renamed.get(name, name) for name in (mistake.label, mistake.answer))
                mistakes.append(shown(session, [row])[0] | {"label": label, "answer": answer, "now": now})
        return {
            "path": model.path and str(model.path),
            "bytes": len(model.file.content),
            "recipe": model.summary.recipe,
            "images": model.summary.images,
            "score": score and replace(score, by_class=()),
            "weakest": score.weakest(len(score.by_class)) if score else [],
            "warnings": [f"Warning: {problem.text}" for problem in model.summary.problems],
            "caution": outcome.caution,
            "notes": [note for note in model.summary.notes if note != outcome.caution],
            "judged": outcome.judged,
            "mistakes": mistakes,
        }


def train_routes(training: Training) -> APIRouter:
    router, desk = APIRouter(), training.desk

    @router.post("/train")
    def start(small: Flag = False) -> Response:
        training.start(small)
        return progress()

    @router.get("/train")
    def progress() -> Response:
        return as_json(training.job and training.job.to_json())

    @router.post("/train/stop")
    def stop() -> Response:
        if training.job:
            training.job.stop()
        return progress()

    @router.get("/train/result")
    def result() -> Response:
        return as_json(training.result())

    @router.get("/model")
    def download() -> Response:
        model = training.model
        if model is None:
            raise HTTPException(409, "There is no model yet. Train one first.")
        name = quote(model.path.name if model.path else f"{desk.name}.onnx", errors="replace")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}", "Cache-Control": "no-store"}
        return Response(model.file.content, 200, headers, "application/octet-stream")

    @router.post("/export")
    def export() -> Response:
        with claimed(NewName(str(Path.cwd() / f"{desk.name}-labels"), ".csv")) as path:
            desk.labeller.export(path)
        desk.listener(Note(f"Saved the labels as {path}."))
        return as_json({"path": str(path)})

    return router
