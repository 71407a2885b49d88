"""The prediction API and its try-it page."""

import asyncio
import base64
import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from PIL.Image import Image

from tellapart import formats
from tellapart.core.dataset import Dataset, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import ignore
from tellapart.core.machine import cores
from tellapart.core.version import __version__
from tellapart.imaging.decoding import as_image, measure
from tellapart.ink.preparing import prepare_and_redraw
from tellapart.model.file import ModelFile
from tellapart.quality.explanation import explain_image
from tellapart.web import schemas
from tellapart.web.batching import Batcher
from tellapart.web.server import add_page, as_json
from tellapart.web.uploads import Intake, Upload, add_upload_route
from tellapart.workflows.model import BUILT_IN, Model
from tellapart.workflows.predict import predict

TOP_CLASSES = 5
# A request within both of these takes milliseconds, so it needs no thread.
QUICK_FILES = 4
QUICK_PIXELS = 128 * 128

Outcome = dict[str, Any] | Skipped  # for one upload


def create_app(model: Model) -> FastAPI:
    """The routes that answer for `model`."""
    app = FastAPIOffline(
        title="tellapart",
        version=__version__,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
    )
    file, card = model.file, model.card
    reader = None if model.path in BUILT_IN.values() else file  # None is the built-in line reader
    batcher = Batcher(partial(_predict_together, file))
    intake = Intake()
    turns = asyncio.Semaphore(cores())

    async def in_turn[Result](work: Callable[..., Result], *arguments: Any) -> Result:
        async with turns:
            return await asyncio.to_thread(work, *arguments)

    async def predict(request: Request) -> Response:
        """Say what each image shows, in the order sent. One that cannot be read is listed under `skipped`."""
        async with intake.uploads(request) as uploads:
            if card.backbone is None and _are_small(uploads):
                outcomes = await batcher(uploads)
            else:
                (outcomes,) = await in_turn(_predict_together, file, [uploads])
            return _listed("predictions", outcomes)

    async def explain(request: Request) -> Response:
        """One image's answer, with its likeliest classes, what the model saw and a heat map."""
        async with intake.uploads(request, most=1) as uploads:
            return as_json(await in_turn(_explain, file, uploads[0]))

    async def read(request: Request) -> Response:
        """Read the lines of handwriting in each image."""
        async with intake.uploads(request) as uploads:
            return _listed("pages", [await in_turn(_read, reader, upload) for upload in uploads])

    add_upload_route(app, predict, schemas.Predictions, many=True)
    add_upload_route(app, explain, schemas.Explanation, many=False)
    add_upload_route(app, read, schemas.Pages, many=True)

    @app.get("/health")
    async def health() -> schemas.Health:
        """That the server is up, and which model it holds."""
        return schemas.Health(
            status="ok",
            version=__version__,
            model=model.path.name if model.path else "model",
            recipe=card.recipe,
            classes=model.classes,
            ink=card.preparation.ink is not None,
        )

    add_page(app, "try.html")
    return app


def _are_small(uploads: list[Upload]) -> bool:
    if len(uploads) > QUICK_FILES:
        return False
    try:
        shapes = [measure(upload.content) for upload in uploads]
    except DataError:
        return False
    return all(height * width <= QUICK_PIXELS for height, width, _ in shapes)


def _listed(key: str, outcomes: list[Outcome]) -> Response:
    """The answers under `key`, beside what was skipped. It is an error if there are no answers."""
    skipped = [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
    content = {key: [outcome for outcome in outcomes if isinstance(outcome, dict)], "skipped": skipped}
    if content[key]:
        return as_json(content)
    return as_json({"detail": _unreadable(skipped[0])} | content, 422)


def _unreadable(entry: Skipped) -> str:
    return f"Cannot read {entry.source}: {entry.reason}."


def _as_dataset(uploads: list[Upload]) -> Dataset:
    """The uploads, with their numbers as sources, since names may repeat."""
    dataset = formats.from_memory([upload.content for upload in uploads])
    return replace(dataset, sources=list(map(str, range(len(uploads)))))


def _predict_together(file: ModelFile, requests: list[list[Upload]]) -> list[list[Outcome]]:
    """The outcomes of each request's uploads, from one call to the model."""
    uploads = [upload for request in requests for upload in request]
    results = {result.source: result for result in predict(file, [_as_dataset(uploads)], ignore)}
    outcomes: list[Outcome] = []
    for number, upload in enumerate(uploads):
        result = results[str(number)]
        if isinstance(result, Skipped):
            outcomes.append(Skipped(upload.name, result.reason))
        else:
            outcomes.append(result.to_json() | {"source": upload.name})
    remaining = iter(outcomes)
    return [list(islice(remaining, len(request))) for request in requests]


def _explain(file: ModelFile, upload: Upload) -> dict[str, Any]:
    dataset = replace(_as_dataset([upload]), sources=[upload.name])
    (result,) = predict(file, [dataset], ignore)
    if isinstance(result, Skipped):
        raise DataError(_unreadable(result))
    likeliest = np.argsort(-result.probabilities, kind="stable")[:TOP_CLASSES].tolist()
    top = [
        {"label": file.card.classes[at], "probability": float(result.probabilities[at])} for at in likeliest
    ]
    (seen,) = prepare_and_redraw(dataset, np.arange(1), file.card.preparation).pixels
    heat_map = explain_image(file, upload.content)
    return result.to_json() | {"top": top, "seen": _data_url(as_image(seen)), "heat_map": _data_url(heat_map)}


def _read(reader: ModelFile | None, upload: Upload) -> Outcome:
    from tellapart.handwriting.page import read_page  # brings in OpenCV

    try:
        return {"source": upload.name, "lines": read_page(upload.content, reader)}
    except DataError as error:
        return Skipped(upload.name, str(error))


def _data_url(image: Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
