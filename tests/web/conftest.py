import shutil
import threading
from contextlib import ExitStack, contextmanager

import pytest
import uvicorn
from starlette.testclient import TestClient

from tellapart.web.access import Access
from tellapart.web.guard import Guard
from tellapart.web.server import listen

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
CAMERA = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
PHONE = {"viewport": {"width": 375, "height": 720}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def client_for():
    """Gives a client that calls an app through its guard, with no socket."""
    with ExitStack() as stack:

        def make(app, access=None):
            client = TestClient(Guard(app, access or Access()), "http://127.0.0.1:8000")
            return stack.enter_context(client)

        yield make


@contextmanager
def _serving(app, access=None):
    place = listen(Access(), 0)
    server = uvicorn.Server(
        uvicorn.Config(Guard(app, access or Access()), lifespan="off", log_level="error", ws="none")
    )
    thread = threading.Thread(target=server.run, args=[[place]])
    url = Access().url(place.getsockname()[1])
    thread.start()
    yield url
    server.should_exit = server.force_exit = True
    thread.join()


@pytest.fixture
def start():
    """Gives the address of an app, served on loopback until the test ends."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(_serving(*arguments))


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("no chromium is on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET + CAMERA)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if a script there fails, or if anything is fetched from elsewhere."""
    pages, faults = [], []

    def open_page(url, phone=False):
        pages.append(page := browser.new_page(**PHONE if phone else {}))
        own = ("/".join(url.split("/")[:3]), "data:", "blob:")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(url)
        return page

    pytest.importorskip("playwright.sync_api").expect.set_options(timeout=60_000)
    yield open_page
    for page in pages:
        page.close()
    assert not faults
