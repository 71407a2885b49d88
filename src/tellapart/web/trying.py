"""The prediction API, which is also what the try panel calls."""

from collections.abc import Callable
from functools import partial

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.security import HTTPBearer

from tellapart.core.dataset import Skipped
from tellapart.core.errors import DataError
from tellapart.core.version import __version__
from tellapart.imaging.decoding import measure
from tellapart.web import answers, schemas
from tellapart.web.answers import Answer, Outcome
from tellapart.web.batching import Batcher
from tellapart.web.decoding import Decoders
from tellapart.web.server import as_json
from tellapart.web.uploads import Intake, Upload, add_upload_route, while_connected
from tellapart.workflows.model import Model

# A request within both of these takes milliseconds, so it needs no thread.
QUICK_FILES = 4
QUICK_PIXELS = 128 * 128


def try_routes(current_model: Callable[[], Model | None], intake: Intake, decoders: Decoders) -> APIRouter:
    """Routes that answer for whichever model `current_model` gives at the time of each request."""
    # This only documents the token. The guard checks it.
    token = HTTPBearer(scheme_name="token", description="Needed if the server has one", auto_error=False)
    router = APIRouter(dependencies=[Depends(token)])
    heat_lane = decoders.side_lane()

    def require_model() -> Model:
        model = current_model()
        if model is None:
            raise HTTPException(409, "There is no model yet. Train one first.")
        return model

    batcher = Batcher[list[Upload], list[Outcome]](
        lambda requests: answers.predictions_by_request(require_model().file, requests)
    )

    async def about_one(
        request: Request, work: Callable[[Model, Upload], Answer], lane: Decoders
    ) -> Response:
        async with intake.uploads(request, most=1) as uploads:
            (outcome,) = await while_connected(request, lane.each(partial(work, require_model()), uploads))
        if isinstance(outcome, Skipped):
            raise DataError(_unreadable(outcome))
        return as_json(outcome)

    async def predict(request: Request) -> Response:
        """Say what each image shows, in the order sent. One that cannot be read is listed under `skipped`."""
        async with intake.uploads(request) as uploads:
            file = require_model().file
            if file.card.backbone is None and _are_small(uploads):
                return _listed("predictions", await batcher(uploads))
            work = decoders.together(partial(answers.predictions, file), uploads)
            return _listed("predictions", await while_connected(request, work))

    async def explain(request: Request) -> Response:
        """One image's answer, with its likeliest classes, what the model saw and a heat map."""
        return await about_one(request, answers.explanation, heat_lane)

    async def read(request: Request) -> Response:
        """Read the lines of handwriting in each image."""
        async with intake.uploads(request) as uploads:
            work = decoders.each(partial(answers.lines, require_model()), uploads)
            return _listed("pages", await while_connected(request, work))

    add_upload_route(router, predict, schemas.Predictions, many=True)
    add_upload_route(router, explain, schemas.Explanation, many=False)
    add_upload_route(router, read, schemas.Pages, many=True)

    @router.post("/answer", include_in_schema=False)
    async def answer(request: Request) -> Response:
        return await about_one(request, answers.answer, decoders)

    @router.post("/preview", include_in_schema=False)
    async def preview(request: Request) -> Response:
        return await about_one(request, answers.preview, decoders)

    @router.get("/health")
    async def health() -> schemas.Health:
        """That the server is up, and which model it holds."""
        model = require_model()
        return schemas.Health(
            status="ok",
            version=__version__,
            model=model.path.name if model.path else "model",
            recipe=model.card.recipe,
            classes=model.classes,
            multi_label=model.card.decision.multi_label,
            thresholds=model.thresholds,
            ink=model.card.preparation.ink is not None and not model.card.decision.multi_label,
        )

    return router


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
