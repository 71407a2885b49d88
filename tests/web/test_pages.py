"""Both pages, in a real browser."""

import io
import re
from contextlib import closing

import pytest
from PIL import Image

import tellapart
from tellapart import formats
from tellapart.recipes import transfer
from tellapart.web import labelling, serving
from tests.shapes import shapes, write_folders
from tests.unsorted import Unsorted, colour_of, coloured, shorten_convnets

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
    box = page.locator("#pad").bounding_box()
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
    expect(page.locator("#classes li")).to_have_text(["bar", "dot", "post"])
    page.set_input_files("#file", {"name": "a.png", "mimeType": "image/png", "buffer": bar})
    expect(page.locator("#label")).to_have_text("bar")
    expect(page.locator("#verdict")).to_have_text(re.compile("accept|review|unfamiliar"))
    expect(page.locator("#top li")).to_have_count(3)
    for view in ("#seen", "#heat"):
        expect(page.locator(view)).not_to_have_js_property("naturalWidth", 0)
    for way, content, label in (("drop", dot, "dot"), ("paste", post, "post")):
        page.evaluate(HAND_OVER, [way, list(content)])
        expect(page.locator("#label")).to_have_text(label)

    Image.open(io.BytesIO(bar)).save(tiff := io.BytesIO(), "TIFF")  # which the browser cannot draw
    page.set_input_files("#file", {"name": "a.tif", "mimeType": "image/tiff", "buffer": tiff.getvalue()})
    expect(page.locator("#label")).to_have_text("bar")
    expect(page.locator("#picture")).not_to_have_js_property("naturalWidth", 0)

    page.set_input_files("#file", {"name": MARKUP, "mimeType": "image/png", "buffer": b"junk"})
    expect(page.locator("#problem")).to_contain_text(f"{MARKUP}: not an image")
    page.click("#photograph")
    expect(page.locator("#camera")).not_to_have_js_property("videoWidth", 0)
    page.click("#photograph")
    expect(page.locator("#answer")).to_be_visible()

    expect(visit(f"{url}docs").get_by_text("/predict", exact=True)).to_be_visible()


@pytest.mark.parametrize("phone", [False, True])
def test_drawn_digits_are_told_and_read(start, visit, phone):
    page = visit(start(serving.create_app(tellapart.load("digits"))), phone)
    expect(page.locator("#modes")).to_be_visible()
    draw(page, (0.3, 0.2), (0.7, 0.2), (0.45, 0.8), touch=phone)
    expect(page.locator("#label")).to_have_text("7")
    assert fits(page)
    page.click("#read")
    draw(page, (0.35, 0.4), (0.45, 0.4), (0.38, 0.6), touch=phone)
    draw(page, (0.53, 0.4), (0.52, 0.6), touch=phone)
    expect(page.locator("#lines b")).to_have_text(["71"])
    expect(page.locator("#boxes rect")).to_have_count(1)


@pytest.fixture
def unsorted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shorten_convnets(monkeypatch, 10)
    return Unsorted(tmp_path, each=60)


@pytest.fixture
def url(unsorted, start):
    with closing(labelling.Desk(unsorted.open(prepare=False))) as desk:
        yield start(labelling.create_app(desk))


def press(page, *keys):
    for key in keys:
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")
        page.keyboard.press(key)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def shown(page, unsorted):
    return unsorted.folder / page.locator("#tiles img").first.get_attribute("alt")


def answer(page, unsorted):
    page.keyboard.type(colour_of(shown(page, unsorted)))
    press(page, "Enter")


def test_a_folder_becomes_a_model_by_keyboard_alone(unsorted, url, visit, tmp_path):
    page = visit(url)
    press(page, "ArrowRight", " ")
    expect(page.locator("#tiles img").last).to_have_js_property("naturalWidth", 16)
    answer(page, unsorted)
    expect(page.locator("#saved")).to_contain_text("Saved: 11 as")
    assert len(unsorted.open().labels) == 11
    for _ in range(3):
        answer(page, unsorted)
    expect(page.locator("#classes li")).to_have_count(4)

    skipped = shown(page, unsorted)
    press(page, "Escape")
    assert shown(page, unsorted) != skipped
    press(page, "Control+z")
    assert shown(page, unsorted) == skipped
    press(page, "Alt+a")
    answer(page, unsorted)
    expect(page.locator("#saved")).to_have_text(f"Saved: 1 as {colour_of(skipped)}")
    press(page, "y", "Tab")
    expect(page.locator("#name")).to_have_value("yellow")

    press(page, "Escape", "Alt+c")
    expect(page.locator("#tiles img")).to_have_count(1)
    for _ in range(5):
        answer(page, unsorted)
    estimate = unsorted.open().estimate()
    expect(page.locator("#accuracy")).to_have_text(f"{estimate.accuracy:.0%}")
    expect(page.locator("#basis")).to_contain_text(f"{estimate.low:.0%} to {estimate.high:.0%}, from 5 spot")

    press(page, "Alt+m")
    expect(page.locator("#outcome")).to_contain_text("unsorted.onnx")
    assert tellapart.load(tmp_path / "unsorted.onnx").evaluate(*coloured(5, seed=1)).score.accuracy >= 0.8
    press(page, "Alt+x")
    expect(page.locator("#outcome")).to_contain_text("unsorted-labels.csv")
    assert (tmp_path / "unsorted-labels.csv").read_text("utf-8-sig").startswith("file,label,guess")


def test_two_tabs_share_the_work_and_names_stay_text(unsorted, url, visit):
    desktop, phone = visit(url), visit(url, phone=True)
    press(desktop, "Shift")
    answer(desktop, unsorted)
    phone.reload()
    phone.locator("#tiles button").nth(3).tap()
    phone.fill("#name", MARKUP * 5)
    phone.locator("#submit").tap()
    expect(phone.locator("#given")).to_have_text("23")
    assert fits(phone)

    press(desktop, "Control+z")
    expect(desktop.locator("#classes .clipped")).to_have_text([MARKUP * 5])
    answer(desktop, unsorted)
    other = desktop.locator("#classes .clipped").last.inner_text()
    press(desktop, "F2", "Enter")
    desktop.keyboard.type(other)
    expect(desktop.locator("#rename")).to_have_text("Merge")
    press(desktop, "Enter")
    assert list(unsorted.open().labels.values()) == [other] * 23


def test_files_with_awkward_names_are_shown_and_exported(unsorted, start, visit, tmp_path):
    names = ["a+b.png", "no#1.png", "50%.png", "a&amp;b.png"]
    (folder := tmp_path / "awkward").mkdir()
    for number, name in enumerate(names):
        (unsorted.folder / f"{number}.png").rename(folder / name)
    unsorted.folder = folder
    page = visit(start(labelling.create_app(labelling.Desk(unsorted.open(prepare=False)))))
    for name in names:
        expect(page.get_by_alt_text(name, exact=True)).to_have_js_property("naturalWidth", 16)
    page.fill("#name", "<b>")
    press(page, "Enter", "Alt+x")
    dataset = formats.read(tmp_path / "awkward-labels.csv")
    assert (sorted(dataset.sources), dataset.classes) == (sorted(map(str, folder.glob("*.png"))), ("<b>",))


def test_doubtful_labels_can_be_put_right(unsorted, start, visit, monkeypatch):
    monkeypatch.setitem(transfer.PLANS, "normal", (unsorted.settings["backbone"], 28, 28))
    images, names = coloured(30, seed=1)
    write_folders(unsorted.folder, images, ["blue", *names[1:]])
    page = visit(start(labelling.create_app(labelling.Desk(unsorted.open(prepare=False)))))
    press(page, "Alt+r")
    expect(page.locator("#title")).to_have_text("Is this really “blue”?")
    press(page, "ArrowDown", "Enter")
    expect(page.locator("#title")).to_have_text("No doubtful labels")
    assert unsorted.open().labels[str(unsorted.folder / "blue" / "0.png")] == "red"
