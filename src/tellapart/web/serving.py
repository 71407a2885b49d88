"""The prediction API and its try-it page."""

import asyncio
import base64
import heapq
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
from tellapart.web.memory import DECODING_BYTES, MemoryPool, bytes_to_decode
from tellapart.web.server import add_page, as_json
from tellapart.web.uploads import Intake, Upload, add_upload_route
from tellapart.workflows.model import BUILT_IN, Model
from tellapart.workflows.predict import predict

TOP_CLASSES = 5
# A request within both of these takes milliseconds, so it needs no thread.
QUICK_FILES = 4
QUICK_PIXELS = 128 * 128

Outcome = dict[str, Any] | Skipped  # for one upload
Work = Callable[[list[Upload]], list[Outcome]]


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
    memory = MemoryPool()

    async def in_turn(work: Work, uploads: list[Upload]) -> list[Outcome]:
        """Do `work` in a thread, once there is a core for it, and memory for what it decodes at one time."""
        needs = await asyncio.to_thread(lambda: [bytes_to_decode(upload.content) for upload in uploads])
        at_once = sum(heapq.nlargest(cores(), needs))  # each core decodes one image
        if at_once <= DECODING_BYTES:
            async with memory.borrow(at_once), turns:
                return await asyncio.to_thread(work, uploads)
        if len(uploads) == 1:
            return [Skipped(uploads[0].name, _too_large(at_once))]
        return await one_by_one(work, uploads)

    async def one_by_one(work: Work, uploads: list[Upload]) -> list[Outcome]:
        return [outcome for upload in uploads for outcome in await in_turn(work, [upload])]

    async def predict(request: Request) -> Response:
        """Say what each image shows, in the order sent. One that cannot be read is listed under `skipped`."""
        async with intake.uploads(request) as uploads:
            if card.backbone is None and _are_small(uploads):
                outcomes = await batcher(uploads)
            else:
                outcomes = await in_turn(partial(_predict, file), uploads)
            return _listed("predictions", outcomes)

    async def explain(request: Request) -> Response:
        """One image's answer, with its likeliest classes, what the model saw and a heat map."""
        async with intake.uploads(request, most=1) as uploads:
            (outcome,) = await in_turn(partial(_explain, file), uploads)
        if isinstance(outcome, Skipped):
            raise DataError(_unreadable(outcome))
        return as_json(outcome)

    async def read(request: Request) -> Response:
        """Read the lines of handwriting in each image."""
        async with intake.uploads(request) as uploads:
            return _listed("pages", await one_by_one(partial(_read, reader), uploads))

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


def _too_large(size: int) -> str:
    return (
        f"decoding it would take {size / 10**6:,.0f} MB, over the server's limit of "
        f"{DECODING_BYTES // 10**6} MB. Shrink it, send it as a JPEG, or use the command line"
    )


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


def _predict(file: ModelFile, uploads: list[Upload]) -> list[Outcome]:
    (outcomes,) = _predict_together(file, [uploads])
    return outcomes


def _explain(file: ModelFile, uploads: list[Upload]) -> list[Outcome]:
    (upload,) = uploads
    dataset = replace(_as_dataset([upload]), sources=[upload.name])
    (result,) = predict(file, [dataset], ignore)
    if isinstance(result, Skipped):
        return [result]
    likeliest = np.argsort(-result.probabilities, kind="stable")[:TOP_CLASSES].tolist()
    top = [
        {"label": file.card.classes[at], "probability": float(result.probabilities[at])} for at in likeliest
    ]
    (seen,) = prepare_and_redraw(dataset, np.arange(1), file.card.preparation).pixels
    heat_map = explain_image(file, upload.content)
    pictures = {"seen": _data_url(as_image(seen)), "heat_map": _data_url(heat_map)}
    return [result.to_json() | {"top": top} | pictures]


def _read(reader: ModelFile | None, uploads: list[Upload]) -> list[Outcome]:
    from tellapart.handwriting.page import read_page  # brings in OpenCV

    (upload,) = uploads
    try:
        return [{"source": upload.name, "lines": read_page(upload.content, reader)}]
    except DataError as error:
        return [Skipped(upload.name, str(error))]


def _data_url(image: Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
