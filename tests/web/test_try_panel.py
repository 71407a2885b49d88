"""The try panel, in a real browser."""

import io
import re
import threading
from urllib.request import Request, urlopen

import pytest
from fastapi import FastAPI
from PIL import Image

import tellapart
from tellapart.handwriting import page as handwriting
from tellapart.web import answers, serving
from tellapart.web.access import Access
from tellapart.web.decoding import Decoders
from tellapart.web.server import add_page
from tellapart.web.trying import try_routes
from tellapart.web.uploads import Intake
from tests.model import test_stored
from tests.shapes import shapes, write_folders

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)>"
SEVEN = (0.3, 0.2), (0.7, 0.2), (0.45, 0.8)
PASTE = """(bytes) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "a.png"));
    dispatchEvent(new ClipboardEvent("paste", {clipboardData: data}));
}"""


def saved(pixels, kind="PNG"):
    Image.fromarray(pixels.squeeze()).save(file := io.BytesIO(), kind)
    return file.getvalue()


def part(page, name):
    return page.locator(f"#try-{name}")


def choose(page, content, name="a"):
    part(page, "file").set_input_files({"name": name, "mimeType": "image/png", "buffer": content})


def drop(page, *paths):
    """As from a file manager."""
    device = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        device.send("Input.dispatchDragEvent", {"type": step, "x": 200, "y": 200, "data": data})


def draw(page, *points, touch=False):
    """One stroke through points that are shares of the pad's side."""
    box = part(page, "pad").bounding_box()
    points = [{"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in points]
    if touch:
        device = page.context.new_cdp_session(page)
        for place, point in enumerate(points):
            device.send(
                "Input.dispatchTouchEvent",
                {"type": "touchMove" if place else "touchStart", "touchPoints": [point]},
            )
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return
    page.mouse.move(**points[0])
    page.mouse.down()
    for point in points[1:]:
        page.mouse.move(**point)
    page.mouse.up()


@pytest.fixture
def page(start, visit, shapes_model):
    page = visit(start(serving.create_app(tellapart.load(shapes_model))))
    expect(part(page, "classes li")).to_have_text(["bar", "dot", "post"])
    return page


@pytest.fixture
def images():
    """A bar, a dot and a post."""
    return shapes(1, seed=1)[0]


def test_an_image_of_any_kind_can_be_chosen_or_pasted(page, images):
    page.evaluate(PASTE, list(saved(images[0])))
    expect(part(page, "label")).to_have_text("bar")
    expect(part(page, "verdict")).to_have_text(re.compile("accept|review|unfamiliar"))
    expect(part(page, "top li")).to_have_count(3)
    for view in ("seen", "heat"):
        expect(part(page, view)).not_to_have_js_property("naturalWidth", 0)

    for image, kind, label in ((images[1], "TIFF", "dot"), (images[2], "PPM", "post")):
        choose(page, saved(image, kind))  # which the browser cannot draw
        expect(part(page, "label")).to_have_text(label)
        expect(part(page, "picture")).to_be_visible()
        expect(part(page, "picture")).to_have_js_property("naturalWidth", 16)

    choose(page, b"junk", MARKUP)
    expect(part(page, "problem")).to_contain_text(f"{MARKUP}: not an image")
    expect(part(page, "picture")).to_be_hidden()


def test_every_dropped_photo_is_answered_and_folders_are_opened(page, images, tmp_path):
    folder = write_folders(tmp_path / "in", images[:2], ["x", "y"])
    (folder / ".DS_Store").write_bytes(b"junk")
    (folder / "z.txt").write_bytes(b"junk")
    (tmp_path / "post.ppm").write_bytes(saved(images[2], "PPM"))
    drop(page, folder, tmp_path / "post.ppm")
    expect(part(page, "count")).to_have_text("4 files")
    expect(part(page, "list b")).to_have_text(["bar", "dot", "post"])
    expect(part(page, "list li").nth(2)).to_contain_text("z.txt: not an image")
    part(page, "list button").last.click()
    expect(part(page, "label")).to_have_text("post")

    (tmp_path / "empty").mkdir()
    drop(page, tmp_path / "empty")
    expect(part(page, "problem")).to_contain_text("No image file came")


def test_the_class_waits_for_no_heat_map_and_cleared_ones_are_dropped(page, images, monkeypatch):
    begun, release, explain = [], threading.Event(), answers.explain_image

    def slow(file, content):
        begun.append(content)
        release.wait(120)
        return explain(file, content)

    monkeypatch.setattr(answers, "explain_image", slow)
    files = list(map(saved, images))
    try:
        for content, label in zip(files, ["bar", "dot", "post"], strict=True):
            part(page, "clear").click()
            with page.expect_request("**/explain"):
                choose(page, content)
            expect(part(page, "label")).to_have_text(label)
            expect(part(page, "no-heat")).to_have_text("Working…")
    finally:
        release.set()
    expect(part(page, "heat")).to_be_visible()
    assert len(begun) <= 2  # the one that was under way, and the one that is still wanted
    assert begun[-1] == files[-1]


def test_no_answer_comes_after_clear(page):
    # The drawing is still being made into a file when Clear is pressed.
    page.evaluate("""() => {
        const toBlob = HTMLCanvasElement.prototype.toBlob;
        HTMLCanvasElement.prototype.toBlob = function (done) {
            window.finish = () => new Promise((resolve) => toBlob.call(this, (blob) => resolve(done(blob))));
        };
    }""")
    draw(page, *SEVEN)
    expect(part(page, "working")).to_be_visible()
    page.keyboard.press("Escape")
    page.evaluate("finish().then(() => new Promise((resolve) => setTimeout(resolve, 500)))")
    expect(part(page, "known")).to_be_visible()
    assert part(page, "label").text_content() == ""


def test_the_live_camera_is_answered_until_it_is_captured(page):
    part(page, "live").click()
    for _ in range(2):
        page.wait_for_event("requestfinished", lambda request: request.url.endswith("/answer"))
    expect(part(page, "answer")).to_be_visible()
    track = part(page, "camera").evaluate_handle("video => video.srcObject.getTracks()[0]")
    part(page, "capture").click()
    expect(part(page, "heat")).to_be_visible()
    assert track.evaluate("track => track.readyState") == "ended"


def test_a_drawing_is_told_and_then_read_on_a_phone(start, visit):
    page = visit(start(serving.create_app(tellapart.load("digits"))), phone=True)
    expect(part(page, "modes")).to_be_visible()
    draw(page, *SEVEN, touch=True)
    expect(part(page, "label")).to_have_text("7")
    part(page, "read").click()
    expect(part(page, "lines b")).to_have_text(["7"])
    part(page, "clear").click()
    draw(page, (0.35, 0.4), (0.45, 0.4), (0.38, 0.6), touch=True)
    draw(page, (0.53, 0.4), (0.52, 0.6), touch=True)
    expect(part(page, "lines b")).to_have_text(["71"])
    expect(part(page, "boxes > *")).to_have_count(1)  # a box, and no label over the writing
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_the_panel_follows_a_changing_model_and_marks_doubtful_lines(start, visit, images, monkeypatch):
    lines = [handwriting.Line("12", 0.99, (1, 1, 9, 6)), handwriting.Line("34", 0.03, (1, 8, 9, 14))]
    monkeypatch.setattr(handwriting, "read_page", lambda content, reader: lines)
    app, model = FastAPI(), None
    app.include_router(try_routes(lambda: model, Intake(), Decoders()))
    add_page(app, "try.html")
    page = visit(start(app))
    expect(part(page, "problem")).to_contain_text("no model yet")

    model = tellapart.load("digits")
    page.reload()
    part(page, "read").click()
    choose(page, saved(images[0], "TIFF"))
    expect(part(page, "lines span")).to_have_text(["99% · sure", "3% · probably wrong"])
    sure, doubtful = part(page, "boxes rect").evaluate_all(
        "all => all.map(box => getComputedStyle(box).stroke)"
    )
    assert sure != doubtful


def test_a_token_can_be_typed_in_and_is_in_the_api_pages_curl_command(start, visit):
    url = start(serving.create_app(tellapart.load("digits")), Access(token="open-sesame"))
    page = visit(f"{url}docs")
    page.set_default_timeout(120_000)  # the API page is slow to draw
    page.get_by_label("Token").fill("open-sesame")
    page.keyboard.press("Enter")
    page.get_by_text("/health", exact=True).click()
    page.get_by_role("button", name="Execute").click()
    command = page.locator(".curl-command pre").inner_text()
    with urlopen(Request(f"{url}health", headers=dict(re.findall(r"-H '(.+): (.+)'", command)))) as response:
        assert response.status == 200


def test_all_of_an_images_labels_are_shown(start, visit):
    page = visit(start(serving.create_app(tellapart.load(test_stored.FOLDER / "format-3-labels.onnx"))))
    expect(part(page, "classes li")).to_have_count(3)
    choose(page, saved(test_stored.bar_and_post()))
    expect(part(page, "label")).to_have_text("bar, post")
    choose(page, saved(test_stored.images()[3]))
    expect(part(page, "label")).to_have_text("None of the labels")
