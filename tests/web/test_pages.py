"""The labelling page, in a real browser."""

from contextlib import closing

import pytest

import tellapart
from tellapart import formats
from tellapart.recipes import transfer
from tellapart.web import labelling
from tests.shapes import write_folders
from tests.unsorted import Unsorted, colour_of, coloured, shorten_convnets

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)>"


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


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
