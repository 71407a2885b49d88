"""What `tellapart serve` serves: one model's API, its documentation, and the page to try it on."""

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse
from fastapi_offline import FastAPIOffline

from tellapart.core.version import __version__
from tellapart.web.decoding import Decoders
from tellapart.web.pages import filled_page
from tellapart.web.server import add_page
from tellapart.web.trying import try_routes
from tellapart.web.uploads import Intake
from tellapart.workflows.model import Model


def create_app(model: Model) -> FastAPI:
    app = FastAPIOffline(title="tellapart", version=__version__, docs_url=None, redoc_url=None)
    routes = try_routes(lambda: model, Intake(), Decoders()).routes
    app.router.routes.extend(routes)  # `include_router` would add to the time of every request

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> HTMLResponse:
        return filled_page("docs.html", token=request.auth or "")

    add_page(app, "try.html")
    return app
