"""The labelling page, in a real browser."""

import re
import shutil
import threading
from contextlib import ExitStack, closing

import pytest

import tellapart
from tellapart import formats
from tellapart.core.events import Progress, ignore
from tellapart.grouping.names import groupings_by_name
from tellapart.recipes.transfer.plan import PLANS, Plan
from tellapart.web import labelling
from tests.shapes import write_folders
from tests.unsorted import Unsorted, colour_of, coloured, only_transfer, png

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)>"


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@pytest.fixture
def unsorted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    only_transfer(monkeypatch)
    return Unsorted(tmp_path, each=60)


@pytest.fixture
def serve(start):
    """Gives the address of a folder's page."""
    with ExitStack() as stack:

        def url_for(photos, listener=ignore):
            desk = stack.enter_context(closing(labelling.Desk(photos.open(prepare=False), listener)))
            return start(labelling.create_app(desk))

        yield url_for


@pytest.fixture
def url(unsorted, serve):
    return serve(unsorted)


@pytest.fixture
def empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    only_transfer(monkeypatch)
    return Unsorted(tmp_path, each=0)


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
    expect(page.locator("#saved")).to_contain_text("Saved: labelled 11 images as")
    assert len(unsorted.open().labels) == 11
    for _ in range(3):
        answer(page, unsorted)
    expect(page.locator("#classes li")).to_have_count(4)

    skipped = shown(page, unsorted)
    press(page, "Escape")
    assert shown(page, unsorted) != skipped
    press(page, "Control+z")
    assert shown(page, unsorted) == skipped
    expect(page.locator("#saved")).to_have_text("Saved: undid “skipped 1 image”")
    press(page, "Alt+a")
    answer(page, unsorted)
    expect(page.locator("#saved")).to_have_text(f"Saved: labelled 1 image as {colour_of(skipped)}")
    steps = unsorted.open().session.steps.values()
    assert sum(len(step.odd) for step in steps) == 1  # only the one that was clicked out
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
    expect(page.locator("#model-facts")).to_contain_text("unsorted.onnx")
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


def test_files_with_awkward_names_are_shown_and_exported(unsorted, serve, visit, tmp_path):
    names = ["a+b.png", "no#1.png", "50%.png", "a&amp;b.png"]
    (folder := tmp_path / "awkward").mkdir()
    for number, name in enumerate(names):
        (unsorted.folder / f"{number}.png").rename(folder / name)
    unsorted.folder = folder
    page = visit(serve(unsorted))
    for name in names:
        expect(page.get_by_alt_text(name, exact=True)).to_have_js_property("naturalWidth", 16)
    page.fill("#name", "<b>")
    press(page, "Enter", "Alt+x")
    expect(page.locator("#outcome")).to_contain_text("awkward-labels.csv")
    dataset = formats.read(tmp_path / "awkward-labels.csv")
    assert (sorted(dataset.sources), dataset.classes) == (sorted(map(str, folder.glob("*.png"))), ("<b>",))


def test_doubtful_labels_can_be_put_right(unsorted, serve, visit, monkeypatch):
    monkeypatch.setitem(PLANS, "normal", Plan(unsorted.settings["backbone"], 28, 28, 0))
    images, names = coloured(30, seed=1)
    write_folders(unsorted.folder, images, ["blue", *names[1:]])
    for name in ("green", "red"):
        shutil.copy(unsorted.folder / "0.png", unsorted.folder / name / "copy.png")
    page = visit(serve(unsorted))
    press(page, "Alt+r")
    expect(page.locator("#advice")).to_contain_text("copies of it in “green”, “red”")
    answer(page, unsorted)
    expect(page.locator("#title")).to_have_text("Is this really “blue”?")
    press(page, "ArrowDown", "Enter")
    expect(page.locator("#title")).to_have_text("No doubtful labels")
    assert unsorted.open().labels[str(unsorted.folder / "blue" / "0.png")] == "red"


def test_a_double_click_or_a_doubled_enter_answers_once(unsorted, url, visit):
    page = visit(url)
    press(page, "Shift")
    answer(page, unsorted)
    expect(page.locator("#options")).to_have_attribute("aria-disabled", "false")
    page.locator("#options button").first.hover()
    for count in (1, 2):  # the next question comes between the two
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    page.evaluate("void (setTimeout = () => 0)")  # however slow this computer, no time passes
    press(page, "ArrowDown", "ArrowUp", "Enter", "Enter")
    assert len(unsorted.open().session.answers().steps) <= 3
    expect(page.locator("#given")).to_have_text("36")


def test_a_lost_reply_misleads_neither_the_page_nor_undo(unsorted, url, visit):
    page = visit(url)
    press(page, "Shift")
    answer(page, unsorted)
    first, colour = unsorted.open().labels, colour_of(shown(page, unsorted))
    page.route("**/answer?*", lambda route: (route.fetch(), route.abort()), times=1)
    answer(page, unsorted)
    expect(page.locator("#saved")).to_have_text(f"Saved: labelled 12 images as {colour}")
    page.route("**/undo?*", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Control+z")
    expect(page.locator("#saved")).to_have_text(f"Saved: undid “labelled 12 images as {colour}”")
    page.route("**/answer?*", lambda route: route.abort(), times=1)
    answer(page, unsorted)
    expect(page.locator("#problem")).to_contain_text("That was not saved")
    assert unsorted.open().labels == first


def test_subfolders_that_are_no_classes_can_be_set_aside(empty, serve, visit):
    write_folders(empty.folder, coloured(4, seed=0)[0], ["2023", "2024"] * 8)
    page = visit(serve(empty))
    expect(page.locator("#advice")).to_contain_text("“2023”, “2024”")
    page.click("#start-afresh")
    expect(page.locator("#tiles img")).to_have_count(12)
    assert empty.open().labels == {}
    page.click("#folder-labels")
    expect(page.locator("#given")).to_have_text("16")


def test_browsing_shows_the_least_sure_first_and_relabels_a_selection(unsorted, serve, visit):
    labeller = unsorted.open()
    labeller.answer(unsorted.truth(unsorted.folder.glob("?.png")) | {unsorted.folder / "0.png": "blue"})
    page = visit(serve(unsorted) + "#browse")
    tiles = page.locator("#grid button")
    expect(tiles.first).to_have_attribute("title", "0.png")
    tiles.first.click()
    page.click("#relabel")
    page.keyboard.type("Red")
    press(page, "Enter")
    assert labeller.labels[str(unsorted.folder / "0.png")] == "red"

    page.click("#guessed-kind")
    expect(page.locator("#guessed-kind")).to_have_text("Guessed 58")
    expect(tiles.nth(9).locator("img")).to_have_js_property("naturalWidth", 16)
    tiles.nth(1).click()
    tiles.nth(3).click(modifiers=["Shift"])
    page.click("#leave-out")
    expect(page.locator("#skipped-kind")).to_have_text("Skipped 3")
    page.click("#select-all")
    page.click("#confirm")
    expect(page.locator("#given-kind")).to_have_text("Given 57")
    assert labeller.labels == unsorted.truth(labeller.labels)

    many = {"keys": [f"{number:032x}" for number in range(100_000)], "names": list(map(str, range(100_000)))}
    page.route("**/images?*", lambda route: route.fulfill(json=many))
    page.route("**/image/*", lambda route: route.abort())
    page.click("#given-kind")
    expect(tiles.first).to_have_attribute("title", "0")
    page.evaluate("grid.scrollTop = grid.scrollHeight")
    expect(tiles.last).to_have_attribute("title", "99999")
    assert tiles.count() < 100


DROP = """(files) => {
    const data = new DataTransfer();
    for (const [name, bytes] of files) data.items.add(new File([new Uint8Array(bytes)], name));
    dispatchEvent(new DragEvent("drop", {dataTransfer: data}));
}"""


def test_an_empty_folder_becomes_a_model_on_a_phone_in_the_dark(empty, serve, visit, tmp_path):
    page = visit(serve(empty), phone=True)
    page.emulate_media(color_scheme="dark")
    images, names = coloured(8, seed=0)
    page.check("#by-folder")
    page.set_input_files("#directory", write_folders(tmp_path / "mine", images[1:], names[1:]))
    expect(page.locator("#added")).to_have_text("Added 31 images by their folders’ names.")
    page.locator("#add-classes button", has_text="blue").click()
    page.evaluate(DROP, [["really red.png", list(png(images[0]))], [MARKUP, [1, 2, 3]]])
    expect(page.locator("#not-added")).to_contain_text(f"{MARKUP}: not an image")
    expect(page.locator("#add-total")).to_have_text("32 images in the folder")
    assert fits(page)

    page.click("#to-train")
    page.click("#train")
    expect(page.locator("#proof")).to_contain_text("from 32 images")
    mistake = page.locator("#mistakes li").first
    expect(mistake).to_contain_text("Labelled blueModel says red")
    mistake.get_by_text("It is red").click()
    expect(mistake).to_contain_text("Now red")
    assert empty.open().labels[str(empty.folder / "blue" / "really red.png")] == "red"
    page.click("#train")
    expect(page.locator("#warnings")).to_contain_text("1 label")
    assert fits(page)

    page.click("#on-to-try")
    expect(page.locator("#try-classes li")).to_have_count(4)
    page.evaluate(DROP, [["a.png", list(png(coloured(1, seed=1)[0][1]))]])
    expect(page.locator("#try-label")).to_have_text("green")
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.path().read_bytes() == (tmp_path / download.value.suggested_filename).read_bytes()
    assert fits(page)
    assert len(list(empty.folder.glob("*/*"))) == 32


def test_a_burst_from_the_camera_is_one_scene(empty, serve, visit):
    page = visit(serve(empty))
    page.fill("#class-name", MARKUP)
    page.click("#use-camera")
    expect(page.locator("#shoot")).to_be_enabled()
    page.hover("#shoot")
    page.mouse.down()
    expect(page.locator("#shoot")).to_have_text(re.compile(r"Taken: ([2-9]|\d\d)"))
    page.mouse.up()
    expect(page.locator("#add-classes .clipped")).to_have_text([MARKUP])
    answers = empty.open().session.answers()
    assert len(answers.labels) > len(set(answers.groups)) == 1
    names = [path.name for path in empty.folder.glob("*.jpg")]
    assert next(groupings_by_name([*names, "other.jpg"])).tolist() == [0] * len(names) + [1]  # for `train`
    page.click("#to-browse")
    expect(page.locator("#camera")).to_have_js_property("srcObject", None)


def test_training_shows_progress_and_can_be_stopped(unsorted, serve, visit, tmp_path):
    labeller, go_on = unsorted.open(), threading.Event()
    labeller.answer(unsorted.truth(labeller.ask(12)))

    def hold(event):
        if isinstance(event, Progress) and event.stage.startswith("trying"):
            go_on.wait(60)

    page = visit(serve(unsorted, hold) + "#train")
    page.click("#train")
    expect(page.locator("#train-job")).to_contain_text("trying transfer")
    page.reload()
    with page.expect_response("**/train/stop"):
        page.click("#stop")
    go_on.set()
    expect(page.locator("#outcome")).to_contain_text("Stopped")
    expect(page.locator("#train")).to_be_visible()
    assert not list(tmp_path.glob("*.onnx"))
