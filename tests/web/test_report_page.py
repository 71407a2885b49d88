"""The report, in a real browser."""

import pytest

from tests.quality.test_report import Page, findings

PAPER = {"width": 718, "height": 1047}  # A4 within margins of 1 cm, in CSS pixels
OVERFLOW = "element => element.scrollWidth - element.clientWidth"
BRIGHTNESS = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"


@pytest.fixture
def report(visit, tmp_path):
    def open_report(count):
        names = [f"Chevrolet Silverado {1500 + label} Extended Cab 2012" for label in range(count)]
        counts = {(label, label): 100 for label in range(count)} | {(0, 1): 5}
        Page(findings(counts, classes=tuple(names)), tmp_path)
        return visit((tmp_path / "report.html").as_uri(), phone=True), names

    return open_report


def test_five_long_names_fit_a_phone_whole_and_follow_its_theme(report):
    page, names = report(5)
    assert page.locator(".matrix tbody bdi").all_inner_texts() == names
    assert page.locator(".matrix").evaluate(OVERFLOW) == page.locator("html").evaluate(OVERFLOW) == 0
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(BRIGHTNESS) < 64
    page.emulate_media(media="print")
    assert page.evaluate(BRIGHTNESS) == 255


def test_a_large_matrix_keeps_its_names_in_view_and_prints_unshrunk(report):
    page, _ = report(30)
    matrix = page.locator(".matrix:visible")
    matrix.evaluate("element => element.scrollTo(9999, 9999)")
    box = matrix.bounding_box()
    assert matrix.locator("tbody th").last.bounding_box()["x"] == pytest.approx(box["x"], abs=1)
    assert matrix.locator("thead th").last.bounding_box()["y"] == pytest.approx(box["y"], abs=1)

    page.set_viewport_size(PAPER)
    page.emulate_media(media="print")
    assert matrix.locator("tbody tr").count() == 20
    assert matrix.locator("table").bounding_box()["width"] <= PAPER["width"]
