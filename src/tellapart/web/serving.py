"""What `tellapart serve` serves: one model's API, its documentation, and the page to try it on."""

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from tellapart.core.version import __version__
from tellapart.web.decoding import Decoders
from tellapart.web.server import add_page
from tellapart.web.trying import try_routes
from tellapart.web.uploads import Intake
from tellapart.workflows.model import Model


def create_app(model: Model) -> FastAPI:
    app = FastAPIOffline(
        title="tellapart",
        version=__version__,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
    )
    app.include_router(try_routes(lambda: model, Intake(), Decoders()))
    add_page(app, "try.html")
    return app
