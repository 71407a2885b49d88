"""The labelling page and its routes. The page knows images by their keys, so it never names a path."""

from fastapi import FastAPI

from tellapart.web.decoding import Decoders
from tellapart.web.labelling.adding import add_routes
from tellapart.web.labelling.browsing import browse_routes
from tellapart.web.labelling.changes import change_routes
from tellapart.web.labelling.desk import Desk
from tellapart.web.labelling.questions import question_routes
from tellapart.web.labelling.reviewing import Review, review_routes
from tellapart.web.labelling.training import Training, train_routes
from tellapart.web.server import add_page
from tellapart.web.trying import try_routes
from tellapart.web.uploads import Intake

__all__ = ["Desk", "create_app"]


def create_app(desk: Desk) -> FastAPI:
    app = FastAPI(openapi_url=None)
    intake, decoders, review, training = Intake(), Decoders(), Review(desk), Training(desk)
    app.include_router(add_routes(desk, intake, decoders))
    app.include_router(question_routes(desk))
    app.include_router(review_routes(review))
    app.include_router(change_routes(desk))
    app.include_router(browse_routes(desk))
    app.include_router(train_routes(training))
    app.include_router(try_routes(lambda: training.model, intake, decoders), prefix="/try")
    add_page(app, "label.html")
    return app
