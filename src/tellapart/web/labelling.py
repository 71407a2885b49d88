"""The labelling page and its routes. The page knows images by their keys, so it never names a path."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Response

from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Note, ignore
from tellapart.core.files import NewName, claimed
from tellapart.imaging.decoding import decode_image
from tellapart.labelling.answers import class_name
from tellapart.web.jobs import Job
from tellapart.web.questions import Mode, question, totals
from tellapart.web.server import add_page, as_json
from tellapart.workflows.labeller import Labeller

PICTURE_SIDE = 640
LOSSLESS_PIXELS = 128 * 128  # in a smaller picture, which the page enlarges, JPEG's faults would show
JPEG_QUALITY = 88
SKIPPED_SHOWN = 20

Text = Annotated[str, Body(embed=True)]
Keys = Annotated[list[str], Body(embed=True)]


class Desk:
    """One folder's labeller and its long jobs. Each public method but `close` is a route."""

    def __init__(self, labeller: Labeller, listener: Listener = ignore) -> None:
        self._labeller, self._listener = labeller, listener
        self._name = labeller.folder.name or "images"
        self._starting = Job(labeller.prepare, listener)
        self._training: Job[dict[str, Any]] | None = None
        self._reviewing: Job[list[tuple[int, str]]] | None = None

    def close(self) -> None:
        for job in (self._starting, self._training, self._reviewing):
            if job:
                job.stop()

    def start(self) -> Response:
        state = self._starting.to_json() | {"folder": self._name}
        skipped = self._labeller.skipped if self._starting.result else ()
        return as_json(state | {"skipped": skipped[:SKIPPED_SHOWN], "skipped_count": len(skipped)})

    def question(self, mode: Mode = "label") -> Response:
        session = self._ready.session
        suspects = self._reviewing.result if self._reviewing else None
        return as_json(totals(session) | {"question": question(session, mode, suspects or [])})

    def image(self, key: str) -> Response:
        """One image, decoded and encoded again, so no other content of a file gets out."""
        (row,) = self._rows([key])
        try:
            content = self._ready.session.images.content(row)
            picture = decode_image(content, (PICTURE_SIDE // 2,) * 2, self._ready.levels)
        except DataError as error:
            raise HTTPException(404, f"The image cannot be read: {error}") from error
        picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
        kind = "png" if picture.width * picture.height <= LOSSLESS_PIXELS else "jpeg"
        picture.info.clear()
        file = io.BytesIO()
        picture.save(file, kind, quality=JPEG_QUALITY)
        return Response(file.getvalue(), 200, {"Cache-Control": "private, max-age=3600"}, f"image/{kind}")

    def answer(self, label: Text, keys: Keys, odd: Keys) -> Response:
        """Label the images `keys`. `odd` are the look-alikes that the user said are not of that class."""
        session = self._ready.session
        name = class_name(label)
        rows = self._rows(keys)
        if not rows:
            raise HTTPException(422, "No image is chosen.")
        if len(rows) + len(odd) == 1:
            return as_json({"step": session.answer({rows[0]: name})})
        return as_json({"step": session.answer_together(rows, name, self._rows(odd))})

    def skip(self, keys: Keys) -> Response:
        return as_json({"step": self._ready.session.skip(self._rows(keys))})

    def rename(self, old: Text, new: Text) -> Response:
        return as_json({"step": self._ready.session.rename(old, class_name(new))})

    def undo(self, step: Annotated[int, Body(embed=True)]) -> Response:
        self._ready.session.undo(step)
        return as_json({})

    def export(self) -> Response:
        with claimed(NewName(str(Path.cwd() / f"{self._name}-labels"), ".csv")) as path:
            self._ready.export(path)
        self._listener(Note(f"Saved the labels as {path}."))
        return as_json({"path": str(path)})

    def train(self) -> Response:
        labeller = self._ready

        def work(listener: Listener) -> dict[str, Any]:
            model = labeller.model(listener=listener)
            model.save(NewName(str(Path.cwd() / self._name), ".onnx"))
            path = model.path
            self._listener(Note(f"Saved the model as {path}."))
            assert model.summary
            score = model.summary.validation
            overall = replace(score, by_class=()) if score else None
            return {"path": str(path), "score": overall}

        if not (self._training and self._training.running):
            self._training = Job(work, self._listener)
        return self.training()

    def training(self) -> Response:
        if self._training is None:
            return as_json(None)
        return as_json(self._training.to_json() | {"result": self._training.result})

    def review(self) -> Response:
        labeller = self._ready

        def work(listener: Listener) -> list[tuple[int, str]]:
            row_of = labeller.session.images.row_of
            return [(row_of(suspect.source), suspect.suggested) for suspect in labeller.suspects(listener)]

        if not (self._reviewing and self._reviewing.running):
            self._reviewing = Job(work, self._listener)
        return self.reviewing()

    def reviewing(self) -> Response:
        return as_json(self._reviewing.to_json() if self._reviewing else None)

    @property
    def _ready(self) -> Labeller:
        if self._starting.result is None:
            raise HTTPException(503, str(self._starting.error or "The images are still being read."))
        return self._labeller

    def _rows(self, keys: list[str]) -> list[int]:
        rows = self._ready.session.images.rows
        if any(key not in rows for key in keys):
            raise HTTPException(404, "The folder has no such image. Reload the page.")
        return [rows[key] for key in keys]


def create_app(desk: Desk) -> FastAPI:
    app = FastAPI(openapi_url=None)
    for route in (desk.start, desk.question, desk.training, desk.reviewing):
        app.get(f"/{route.__name__}")(route)
    for change in (desk.answer, desk.skip, desk.rename, desk.undo, desk.export, desk.train, desk.review):
        app.post(f"/{change.__name__}")(change)
    app.get("/image/{key}")(desk.image)
    add_page(app, "label.html")
    return app
