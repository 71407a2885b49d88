import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

import tellapart
from tellapart.handwriting.overlay import draw_overlay
from tellapart.model.runtime import open_session
from tellapart.workflows.read import read
from tests.pen import encoded, mnist_like, on_paper, write

LINES = ["2045 37", "-68.5", "790,25 14"]
PAGE = write("\n".join(LINES))


def texts(image, model=None):
    return [line.text for line in read(image, model)]


def surest(image):
    return max((line.confidence for line in read(image)), default=0)


@pytest.mark.parametrize(("ruling", "tilt"), [("", 0), ("-", 10), ("-|", -10)])
def test_lines_are_read_with_their_marks_and_gaps(ruling, tilt):
    cover = write("\n".join(LINES), at=(150, 150), tilt=tilt)
    assert texts(encoded(on_paper(cover, ruling, tilt))) == LINES


def test_light_ink_on_a_dark_ground_is_read():
    assert texts((255 * PAGE).astype(np.uint8)) == LINES


def test_a_scan_of_ten_bits_in_a_file_of_sixteen_is_read():
    file = io.BytesIO()
    Image.fromarray(on_paper(PAGE).astype(np.uint16) * 4).save(file, "PNG")
    assert texts(file.getvalue()) == LINES


def test_a_sheet_on_a_grained_desk_is_read():
    desk = np.random.default_rng(0).normal(70, 15, (900, 1)).repeat(1100, axis=1).astype(np.uint8)
    desk[150:750, 150:950] = on_paper(PAGE)
    assert texts(desk) == LINES


def test_touching_digits_are_read():
    assert texts(on_paper(write("23608", gap=0))) == ["23608"]


@pytest.mark.parametrize("model", [None, "digits"])
@pytest.mark.parametrize(
    ("shape", "place", "options"),
    [
        ("rectangle", (80, 80, 330, 180), {"outline": 255, "width": 3}),
        ("ellipse", (50, 70, 340, 190), {"outline": 255, "width": 3}),
        ("line", (30, 161, 700, 161), {"fill": 255, "width": 3}),
        ("line", (70, 40, 70, 500), {"fill": 255, "width": 3}),
        ("ellipse", (15, 110, 55, 150), {"fill": 255}),
        ("ellipse", (60, 125, 69, 134), {"fill": 255}),
    ],
    ids=["box", "ring", "rule", "margin", "punched hole", "bullet"],
)
def test_what_is_drawn_around_a_number_is_no_part_of_it(shape, place, options, model):
    sheet = Image.new("L", (800, 600))
    getattr(ImageDraw.Draw(sheet), shape)(place, **options)
    assert texts(on_paper(np.maximum(write("3068"), np.asarray(sheet) / 255)), model) == ["3068"]


@pytest.mark.parametrize("model", [None, "digits"])
def test_a_blank_sheet_on_a_desk_has_no_lines(model):
    desk = Image.new("L", (900, 700), 70)
    desk.paste(Image.fromarray(on_paper(np.zeros((500, 700)), "-|")), (100, 100))
    assert read(desk.rotate(4, Image.Resampling.BILINEAR, fillcolor=70), model) == []


def test_small_writing_in_a_low_picture_is_read():
    assert texts(on_paper(write("3950", (500, 120), (15, 6), 35, 2))) == ["3950"]


def test_a_tight_crop_is_one_line():
    assert texts(on_paper(write("3950", (130, 44), (5, 6), 32, 2), "-")) == ["3950"]


def test_loose_digits_of_very_different_sizes_are_one_number():
    cover = write("2", at=(60, 150), height=110) + write("3", at=(230, 80), height=280)
    assert texts(on_paper(cover + write("69", at=(500, 220), height=55, gap=11))) == ["2369"]


def test_boxes_are_in_the_pixels_of_the_upright_original():
    large = Image.fromarray(on_paper(write("2045"))).resize((3200, 2400))
    exif = Image.Exif()
    exif[0x0112] = 6
    (line,) = read(encoded(np.rot90(np.asarray(large)), exif=exif))
    assert line.text == "2045"
    assert line.confidence > 0.8
    assert line.box == pytest.approx((392, 392, 1136, 648), abs=30)


@pytest.mark.parametrize("ruling", ["", "-", "-|"])
def test_a_blank_sheet_has_no_lines(ruling):
    assert read(encoded(on_paper(np.zeros((600, 800)), ruling, tilt=4))) == []


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (3, 3), (9, 5000), (300, 300)])
def test_noise_of_any_shape_is_never_a_confident_number(shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert surest(noise) < 0.5


def test_words_are_left_out():
    assert [line for line in read(on_paper(write("HEN\nNEH HE"))) if line.confidence > 0.5] == []
    assert texts(on_paper(write("HEN 250"))) == ["250"]


@pytest.mark.parametrize("seed", range(4))
def test_a_scribble_is_never_a_confident_number(seed):
    sheet, knots = Image.new("L", (500, 400)), np.random.default_rng(seed).uniform(100, 300, 30)
    ImageDraw.Draw(sheet).line(knots.tolist(), 255, 3)
    assert surest(on_paper(np.asarray(sheet) / 255)) < 0.5


@pytest.mark.parametrize("character", "三十")
def test_another_script_is_never_a_confident_number(character):
    assert surest(on_paper(write(character, (300, 300)))) < 0.5


def test_a_crack_at_the_edge_of_a_photo_is_never_a_confident_one():
    cover = np.zeros((480, 640))
    cover[:70, 300:305] = 1
    assert surest(on_paper(cover)) < 0.5 < surest(on_paper(np.roll(cover, 200, axis=0)))


def test_a_users_model_reads_separate_characters():
    model = tellapart.train(*mnist_like("三八十", 40), recipe="convnet", effort="fast")
    assert texts(on_paper(write("八十三\n三八", gap=5)), model) == ["八十三", "三八"]


def test_a_digit_model_keeps_marks_and_gaps():
    assert texts(on_paper(write("2063 37\n-68.3")), "digits") == ["2063 37", "-68.3"]


def test_the_built_in_model_reads_photos_of_each_digit():
    photos = [on_paper(write(digit, (320, 240), (60, 90), 90, 3), "-") for digit in "0123456789"]
    assert [answer.label for answer in tellapart.load("digits").predict(photos)] == list("0123456789")


@pytest.mark.parametrize("own", [False, True], ids=["built in", "trained"])
def test_a_model_of_ink_has_no_confidence_in_a_blank(own):
    model = (
        tellapart.train(*mnist_like("0123456789", 30), effort="fast", recipe="convnet")
        if own
        else tellapart.load("digits")
    )
    blanks = [np.full((200, 200), level, np.uint8) for level in (0, 140, 255)]
    answers = model.predict([*blanks, on_paper(np.zeros((300, 400)), "-|")])
    assert max(answer.confidence for answer in answers) < 0.5
    assert own or {answer.verdict for answer in answers} == {"unfamiliar"}
    bare, _ = open_session(model.file.content).run(None, {"image": np.stack(blanks)[..., None]})
    assert bare.max(axis=1) == pytest.approx([answer.confidence for answer in answers[:3]], abs=1e-3)


def test_an_unreadable_image_is_named(tmp_path):
    (tmp_path / "half.jpg").write_bytes(encoded(on_paper(PAGE))[:2000])
    with pytest.raises(tellapart.DataError, match=r"half\.jpg: .*damaged"):
        read(tmp_path / "half.jpg")


def test_the_command_reports_pages_and_skips_what_it_cannot_read(run_cli, tmp_path):
    (tmp_path / "page.jpg").write_bytes(encoded(on_paper(PAGE)))
    (tmp_path / "empty.png").touch()
    result = run_cli("read", "page.jpg", "empty.png", "--json").json
    assert [line["text"] for line in result["pages"][0]["lines"]] == LINES
    assert [entry["source"] for entry in result["skipped"]] == ["empty.png"]
    assert run_cli("read", "page.jpg").out.startswith("page.jpg\t2045 37\t")
    assert run_cli("read", "empty.png").status == 1


def test_a_caption_does_not_hide_a_tightly_cropped_number():
    crop = on_paper(write("3950", (130, 44), (5, 6), 32, 2))
    drawn = np.asarray(Image.open(io.BytesIO(draw_overlay(crop, read(crop))))).astype(int)
    coloured = np.ptp(drawn, axis=2) > 60
    assert coloured[40:180, 40:500].mean() < 0.01 < coloured[:, 600:].mean()


def test_overlays_replace_nothing(run_cli, tmp_path):
    photo = encoded(on_paper(write("25", (300, 200))))
    inputs = [tmp_path / name for name in ("a/page.jpg", "b/page.jpg", "a/page-read.jpg")]
    for path in inputs:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(photo)
    pages = run_cli("read", *inputs, "--overlay", "a", "--json").json["pages"]
    assert len({page["overlay"] for page in pages}) == 3
    assert all(path.read_bytes() == photo for path in inputs)
    drawn = np.asarray(Image.open(pages[0]["overlay"])).astype(int)
    assert np.ptp(drawn, axis=2).max() > 60  # the photo is grey, so colour is the box


def test_a_second_run_does_not_read_the_first_one_s_pictures(run_cli, tmp_path):
    (tmp_path / "pages").mkdir()
    (tmp_path / "pages" / "a.jpg").write_bytes(encoded(on_paper(write("2", (300, 200)))))
    for _ in range(2):
        assert len(run_cli("read", "pages", "--overlay", "pages/checked", "--json").json["pages"]) == 1


def test_a_pdf_and_a_list_are_named(run_cli, tmp_path):
    (tmp_path / "scan.pdf").write_bytes(b"%PDF-1.7\n1 0 obj\n")
    assert "is a PDF" in run_cli("read", "scan.pdf").err
    with pytest.raises(tellapart.UsageError, match="one image"):
        read(["a.jpg", "b.jpg"])
