import base64
import io
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import tellapart
from tellapart.core.dataset import Skipped
from tellapart.imaging.preparation import Preparation
from tellapart.model.card import Card
from tellapart.model.trust import Thresholds
from tellapart.quality.report import MARK, Findings, matrix, pictures, write_report
from tellapart.quality.report.advice import advise
from tests.shapes import shapes, write_folders

CARD = Card(
    classes=("cat", "dog", "fox"),
    preparation=Preparation(8, 8, 1),
    original_size=(8, 8),
    thresholds=Thresholds(0.7, 2.0, 0.95),
    recipe="convnet",
    effort="best",
    seed=0,
    settings={},
    scores={},
    history=[{"step": 10, "loss": 2.0, "rate": 0.1}, {"step": 20, "loss": 0.5, "rate": 0.0}],
    backbone=None,
    sketch={},
)


def findings(counts, verdict="accept", **card):
    """From how many images there are of each label and answer. Confidence rises from first to last."""
    labels, answers = np.repeat(list(counts), list(counts.values()), axis=0).T
    confidence = np.linspace(0.8, 0.9, len(labels), dtype=np.float32)
    return Findings("pets", replace(CARD, **card), labels, answers, confidence, np.full(len(labels), verdict))


class Page(HTMLParser):
    def __init__(self, found, folder, source="{}.png"):
        super().__init__()
        self.elements, self.text = [], ""
        write_report(
            folder / "report.html",
            found,
            lambda place, side: (source.replace("{}", str(place)), np.full((4, 6, 1), place % 256, np.uint8)),
        )
        self.content = (folder / "report.html").read_bytes()
        self.feed(self.content.decode())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


USUAL = {(0, 0): 100, (1, 1): 60, (2, 2): 100, (1, 0): 12, (0, 1): 4, (2, 0): 12, (1, 2): 12}


def test_the_page_holds_the_figures_and_needs_no_other_file(tmp_path):
    page = Page(findings(USUAL), tmp_path)
    for expected in ("86.7%", "82.4% to 90.1%", "71.4%", "Calibration", "training loss"):
        assert expected in page.text
    assert "dog → cat: 12" in [attrs.get("title") for _, attrs in page.elements]
    links = [attrs[name] for _, attrs in page.elements for name in ("src", "href") if name in attrs]
    assert links
    assert all(link.startswith(("data:image/png", "#")) for link in links)
    assert MARK in page.content[:1024]


def test_mean_recall_is_shown_only_where_the_classes_are_unbalanced(tmp_path):
    unbalanced = Page(findings({(0, 0): 90, (1, 1): 2, (1, 0): 8}), tmp_path)
    assert "Accuracy 92.0%" in unbalanced.text and "Mean recall 60.0%" in unbalanced.text
    assert "Mean recall" not in Page(findings(USUAL), tmp_path).text


def test_the_most_confident_mistake_is_pictured_first(tmp_path):
    page = Page(findings(USUAL), tmp_path, source="/home/someone/pets/dog/{}.png")
    first = [attrs for tag, attrs in page.elements if tag == "img"][-pictures.SUREST]
    assert first["alt"] == "dog/299.png"
    assert np.all(np.array(Image.open(io.BytesIO(base64.b64decode(first["src"].split(",")[1])))) == 299 % 256)


def test_names_stay_text(tmp_path):
    names = ("<script>alert(1)</script>", '猫 "><marquee onstart=x>', "{{ 7 * 7 }} &amp; $x$")
    found = findings(USUAL, classes=names, recipe=names[0], history=[{"step": 1, names[1]: 1.0}])
    found = replace(found, data=names[0], skipped=(Skipped(names[1], names[0]),))
    page = Page(found, tmp_path, source=names[1] + "\udcff")
    assert all(name in page.text for name in names)
    assert not {"script", "marquee"} & {tag for tag, _ in page.elements}
    assert not any(name.startswith("on") for _, attrs in page.elements for name in attrs)


@pytest.mark.parametrize("counts", [{(0, 0): 1}, {(0, 1): 1}])
@pytest.mark.parametrize("history", [[], [{"step": 0, "loss": 0.0}]])
def test_the_least_data_still_makes_a_page(counts, history, tmp_path):
    page = Page(findings(counts, "review", history=history, thresholds=Thresholds(None)), tmp_path)
    assert "With so few images (1)" in page.text
    assert "No answer is accepted" in page.text


def test_many_classes_show_the_most_confused_side_by_side(tmp_path):
    counts = {(label, label): 2 for label in range(3000)} | {(7, 2500): 9, (2999, 7): 5, (40, 900): 3}
    found = findings(counts, classes=tuple(map(str, range(3000))))
    names = matrix.confusion_matrix(found, matrix.SCREEN_CLASSES).names
    assert len(names) == matrix.SCREEN_CLASSES
    assert names[1] == "7"
    assert (set(names[:3]), set(names[3:5])) == ({"7", "2500", "2999"}, {"40", "900"})
    assert len(Page(found, tmp_path).content) < 1_000_000


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (findings(USUAL), "“dog” and “cat” are confused most: these two classes cause 40% of the errors"),
        (findings(USUAL), "below average for “dog” (71%)."),
        (findings(USUAL), "Accepted answers are right only 86.7%"),
        (findings(USUAL, "review", thresholds=Thresholds(None)), "If a class is rare, add images of it"),
        (findings(USUAL, "unfamiliar"), "100% of these images are unlike"),
        (findings(USUAL, scores={"validation_accuracy": 0.99, "validation_images": 500}), "scored 99.0%"),
        (replace(findings(USUAL), trained_on=0.5), "trained on about 50%"),
        (findings({(0, 0): 490, (1, 0): 10}), "Always answering “cat” would score 98.0%"),
        (findings({(0, 0): 490, (1, 0): 10}), "say nothing about “fox”"),
        (findings({(0, 0): 50, (1, 0): 50}, classes=("a", "b")), "100% of the errors are “b” taken for “a”"),
        (findings({(0, 0): 50, (1, 0): 50}), "overconfident"),
    ],
)
def test_advice_comes_from_the_figures(found, expected):
    assert expected in " ".join(advise(found))


def test_a_good_model_gets_no_warnings():
    found = findings({(0, 0): 300, (1, 1): 300, (2, 2): 300, (0, 1): 1})
    assert advise(replace(found, confidence=np.full(901, 0.99))) == []


def test_one_mistake_in_thousands_is_not_rounded_away(tmp_path):
    found = findings({(0, 0): 4267, (0, 1): 1}, "review")
    page = Page(found, tmp_path)
    assert "pets: 99.98% right" in page.text
    assert "100.0%" not in page.text.partition("Mistakes")[0]


def test_the_model_and_the_folders_that_it_lacks_are_named(shapes_model, tmp_path):
    images, names = shapes(2, seed=1)
    folder = write_folders(tmp_path / "data", images, [name.replace("bar", "Bar") for name in names])
    tellapart.load(shapes_model).evaluate(folder, report=tmp_path / "report.html")
    top = (tmp_path / "report.html").read_text("utf-8").partition("<h1>")[2].partition("Accuracy")[0]
    assert shapes_model.name in top
    assert "leave out 2 images" in top
    assert "no class “Bar” (it has “bar”)" in top


def test_each_class_that_the_advice_names_has_pictured_mistakes(tmp_path):
    # The surest mistakes, which come last, are all of other classes.
    counts = {(0, 1): 60, (1, 0): 2} | {(label, label): 200 for label in range(5)} | {(3, 4): 13, (2, 3): 13}
    found = findings(counts, classes=("cat", "dog", "fox", "hen", "owl"))
    text = " ".join(Page(found, tmp_path).text.split())
    assert "“cat” and “dog” are confused most" in text
    assert text.count("Label: cat Answer: dog") == pictures.FOR_A_CLASS
    assert text.count("Label: dog Answer: cat") == 2
