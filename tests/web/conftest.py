import shutil
import threading
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest
import uvicorn
from starlette.testclient import TestClient

from tellapart.web.access import Access
from tellapart.web.guard import Guard
from tellapart.web.server import listen

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
CAMERA = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
# These spare Chromium a new process for each page, and the drawing of its own toolbar.
LEAN = [
    "--renderer-process-limit=1",
    "--disable-site-isolation-trials",
    "--disable-features=InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxAimPopup,WebUIOmniboxPopup",
]
DESKTOP = {"viewport": {"width": 960, "height": 720}}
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
        yield playwright.chromium.launch(executable_path=path, args=QUIET + LEAN + CAMERA)


@pytest.fixture(scope="module")
def window(browser):
    """Gives the desktop's page or the phone's. Tests share them, since a new one costs more than a test."""
    return cache(lambda phone: browser.new_page(**PHONE if phone else DESKTOP))


@pytest.fixture
def visit(window):
    """Opens a page. The test fails if a script there fails, or if anything is fetched from elsewhere."""
    faults = []

    def open_page(url, phone=False):
        page, own = window(phone), ("/".join(url.split("/")[:3]), "data:", "blob:")
        handlers = {
            "pageerror": lambda error: faults.append(error),
            "request": lambda request: request.url.startswith(own) or faults.append(request.url),
        }
        for event, handler in handlers.items():
            page.on(event, handler)
            stack.callback(page.remove_listener, event, handler)
        stack.callback(_reset, page, page.viewport_size)
        page.goto(url)
        return page

    pytest.importorskip("playwright.sync_api").expect.set_options(timeout=60_000)
    with ExitStack() as stack:
        yield open_page
    assert not faults


def _reset(page, size):
    page.goto("about:blank")
    page.set_viewport_size(size)
    page.unroute_all()
    page.emulate_media(media="null", color_scheme="light")
