"""The try panel, in a real browser."""

import io
import re

import pytest
from PIL import Image

import tellapart
from tellapart.web import serving
from tests.shapes import shapes

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)>"
HAND_OVER = """([type, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "a.png"));
    dispatchEvent(type === "drop" ? new DragEvent(type, {dataTransfer: data})
                                  : new ClipboardEvent(type, {clipboardData: data}));
}"""


def png(pixels):
    Image.fromarray(pixels.squeeze()).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def draw(page, *points, touch=False):
    """One stroke through points that are shares of the pad's side."""
    box = page.locator("#try-pad").bounding_box()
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


def test_an_image_can_be_chosen_dropped_pasted_or_photographed(start, visit, shapes_model):
    url = start(serving.create_app(tellapart.load(shapes_model)))
    page, (bar, dot, post) = visit(url), map(png, shapes(1, seed=1)[0])
    expect(page.locator("#try-classes li")).to_have_text(["bar", "dot", "post"])
    page.set_input_files("#try-file", {"name": "a.png", "mimeType": "image/png", "buffer": bar})
    expect(page.locator("#try-label")).to_have_text("bar")
    expect(page.locator("#try-verdict")).to_have_text(re.compile("accept|review|unfamiliar"))
    expect(page.locator("#try-top li")).to_have_count(3)
    for view in ("#try-seen", "#try-heat"):
        expect(page.locator(view)).not_to_have_js_property("naturalWidth", 0)
    for way, content, label in (("drop", dot, "dot"), ("paste", post, "post")):
        page.evaluate(HAND_OVER, [way, list(content)])
        expect(page.locator("#try-label")).to_have_text(label)

    Image.open(io.BytesIO(bar)).save(tiff := io.BytesIO(), "TIFF")  # which the browser cannot draw
    page.set_input_files("#try-file", {"name": "a.tif", "mimeType": "image/tiff", "buffer": tiff.getvalue()})
    expect(page.locator("#try-label")).to_have_text("bar")
    expect(page.locator("#try-picture")).not_to_have_js_property("naturalWidth", 0)

    page.set_input_files("#try-file", {"name": MARKUP, "mimeType": "image/png", "buffer": b"junk"})
    expect(page.locator("#try-problem")).to_contain_text(f"{MARKUP}: not an image")
    page.click("#try-live")
    expect(page.locator("#try-answer")).to_be_visible()

    expect(visit(f"{url}docs").get_by_text("/predict", exact=True)).to_be_visible()


@pytest.mark.parametrize("phone", [False, True])
def test_drawn_digits_are_told_and_read(start, visit, phone):
    page = visit(start(serving.create_app(tellapart.load("digits"))), phone)
    expect(page.locator("#try-modes")).to_be_visible()
    draw(page, (0.3, 0.2), (0.7, 0.2), (0.45, 0.8), touch=phone)
    expect(page.locator("#try-label")).to_have_text("7")
    assert fits(page)
    page.click("#try-read")
    page.click("#try-clear")
    draw(page, (0.35, 0.4), (0.45, 0.4), (0.38, 0.6), touch=phone)
    draw(page, (0.53, 0.4), (0.52, 0.6), touch=phone)
    expect(page.locator("#try-lines b")).to_have_text(["71"])
    expect(page.locator("#try-boxes rect")).to_have_count(1)
