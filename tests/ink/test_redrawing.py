import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tellapart import formats
from tellapart.imaging.preparation import Preparation, Range
from tellapart.ink.finding import find_marks
from tellapart.ink.measuring import detect_ink, out_of_form
from tellapart.ink.preparing import prepare_and_redraw
from tellapart.ink.redrawing import draw
from tests.pen import encoded, mnist_like, on_paper, write

DIGITS = mnist_like("0123456789", 8)[0][..., None]
FORM = Preparation(28, 28, 1, detect_ink(DIGITS))


def prepared(image, form=FORM):
    return prepare_and_redraw(formats.from_memory([image]), np.arange(1), form).pixels[0]


def likeness(pixels, character):
    """The best correlation with the character in the training form, give or take a pixel."""
    upright = mnist_like(character, 8)[0].mean(axis=0)
    shifts = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)]
    return max(np.corrcoef(np.roll(upright, shift, (0, 1)).ravel(), pixels.ravel())[0, 1] for shift in shifts)


def garments(count):
    """Filled, shaded shapes on black."""
    rng, images = np.random.default_rng(0), []
    for _ in range(count):
        image = Image.new("L", (28, 28))
        ImageDraw.Draw(image).ellipse((rng.integers(2, 7), 0, rng.integers(21, 26), 27), 255)
        images.append((np.asarray(image) * rng.uniform(0.4, 1, (28, 28))).astype(np.uint8))
    return np.stack(images)[..., None]


def blotches(side):
    coarse = np.random.default_rng(1).integers(0, 256, (9, 9), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))


def lid():
    """A grey thing on a pale table. Its dark rim is a ring, like a 0."""
    image = Image.new("L", (400, 400), 215)
    ImageDraw.Draw(image).ellipse((120, 80, 280, 320), 120, 40, 8)
    return (np.asarray(image) * np.linspace(0.9, 1, 400)).astype(np.uint8)


def test_strokes_are_ink_of_either_polarity():
    light, dark = detect_ink(DIGITS), detect_ink(240 - DIGITS // 4 * 3)
    assert (light.light, light.ground.usual) == (True, 0)
    assert (dark.light, dark.ground.usual) == (False, 240)
    assert light.size.usual == pytest.approx(20 / 28, abs=0.04)
    assert light.stroke.usual == pytest.approx(2.4 / 28, rel=0.25)


@pytest.mark.parametrize(
    "pixels",
    [
        garments(40),
        np.random.default_rng(0).integers(0, 256, (40, 28, 28, 3), np.uint8),
        np.zeros((40, 28, 28, 1), np.uint8),
        DIGITS[:0],
    ],
    ids=["garments", "noise", "blanks", "nothing"],
)
def test_other_training_images_are_not_ink(pixels):
    assert detect_ink(pixels) is None


def test_strokes_told_apart_by_colour_are_not_redrawn_in_grey():
    colours = np.array([[1, 0, 0], [0, 1, 0]] * 40, np.uint8)[:, None, None]
    assert detect_ink(DIGITS * colours) is None
    assert detect_ink(DIGITS.repeat(3, axis=3)) is not None


def test_a_preparation_survives_json():
    assert Preparation.from_json(json.loads(json.dumps(dataclasses.asdict(FORM)))) == FORM


def test_images_like_the_training_images_are_untouched():
    others = mnist_like("0123456789", 3, seed=1)[0][..., None]
    assert np.array_equal(prepare_and_redraw(formats.from_memory(others), np.arange(30), FORM).pixels, others)


def test_checking_the_form_does_not_import_opencv():
    code = "import sys, tellapart.ink.preparing; sys.exit('cv2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("ruling", ["", "-", "-|"])
@pytest.mark.parametrize("character", "2457")
def test_a_small_digit_on_shadowed_paper_takes_the_training_form(character, ruling):
    photo = on_paper(write(character, (640, 480), (150, 300), 100, 4), ruling, tilt=10)
    pixels = prepared(encoded(photo))
    assert not out_of_form(pixels[None], FORM.ink)[0]
    assert likeness(pixels, character) > 0.8


@pytest.mark.parametrize("light", [True, False])
@pytest.mark.parametrize("character", "137")
def test_a_two_pixel_line_on_a_large_canvas_survives(character, light):
    drawing = (255 * write(character, (560, 560), (140, 60), 420, 2)).astype(np.uint8)
    pixels = prepared(drawing if light else ~drawing)
    assert pixels.max() > 240
    assert likeness(pixels, character) > 0.8


@pytest.mark.parametrize("character", "0369")
def test_a_ruled_note_on_a_grained_desk_is_cleaned(character):
    desk = np.random.default_rng(0).normal(80, 6, (600, 1)).repeat(800, axis=1).astype(np.uint8)
    desk[100:440, 200:540] = on_paper(write(character, (340, 340), (110, 70), 200, 8), "-")
    assert likeness(prepared(encoded(desk)), character) > 0.8


@pytest.mark.parametrize(("darkness", "kept"), [(1, True), (0.5, False)], ids=["blot", "shadow"])
def test_a_loop_that_has_filled_in_is_ink_and_a_fingers_shadow_is_not(darkness, kept):
    cover = write("6", (640, 480), (150, 200), 160, 4)
    y, x = np.indices(cover.shape)
    marks = find_marks(on_paper(np.maximum(cover, darkness * (np.hypot(x - 198, y - 345) < 18))), 120)
    assert (marks.labels[345, 198] in marks.ids) == kept


def test_a_stroke_two_pixels_wide_in_the_training_form_is_centred():
    fine = dataclasses.replace(FORM, ink=dataclasses.replace(FORM.ink, stroke=Range(0.01, 0.07, 0.3)))
    drawn = draw(np.ones((200, 20), np.float32), fine)[..., 0]
    assert drawn[14, 13:16].max() > 240


def test_a_thin_upright_stroke_is_ink():
    cover = np.zeros((480, 640))
    cover[150:330, 300:304] = 1
    assert not out_of_form(prepared(on_paper(cover))[None], FORM.ink)[0]


@pytest.mark.parametrize("character", "三八")
def test_separate_strokes_stay_together(character):
    assert likeness(prepared(on_paper(write(character, (400, 400), (60, 60), 120))), character) > 0.75


def test_a_model_of_dark_scans_gets_dark_ink():
    form = Preparation(28, 28, 3, detect_ink(~DIGITS.repeat(3, axis=3)))
    pixels = prepared((255 * write("3", (200, 200), (20, 20), 80)).astype(np.uint8), form)
    assert pixels.shape == (28, 28, 3)
    assert likeness(~pixels[..., 0], "3") > 0.8


@pytest.mark.parametrize(
    "image",
    [
        np.full((300, 400), 255, np.uint8),
        np.zeros((1, 1), np.uint8),
        on_paper(np.zeros((480, 640))),
        on_paper(np.zeros((480, 640)), "-|", tilt=6),
        np.random.default_rng(0).integers(0, 256, (28, 28), np.uint8),
        np.random.default_rng(0).integers(0, 256, (400, 400), np.uint8),
        blotches(32),
        blotches(400),
        garments(1)[0],
        lid(),
        on_paper(np.pad(np.ones((100, 3)), ((380, 0), (632, 5)))),
    ],
    ids=[
        "white",
        "pixel",
        "sheet",
        "squared",
        "noise",
        "large noise",
        "photo",
        "large photo",
        "garment",
        "lid",
        "sliver",
    ],
)
def test_what_is_not_ink_is_only_resized(image):
    assert np.array_equal(prepared(image), prepared(image, Preparation(28, 28, 1)))


@pytest.mark.parametrize("ground", ["white", "black", "paper"])
@pytest.mark.parametrize("edges", ["top", "bottom", "all"])
@pytest.mark.parametrize("character", "257")
def test_a_digit_that_touches_the_edge_is_redrawn_whole(character, edges, ground):
    cover = write(character, (560, 560), (60, 30), 500, 14)
    left, top, right, bottom = Image.fromarray(cover > 0.5).getbbox()
    crop = {"top": np.s_[top:], "bottom": np.s_[:bottom], "all": np.s_[top:bottom, left:right]}[edges]
    drawing = (255 * cover).astype(np.uint8)
    picture = {"white": ~drawing, "black": drawing, "paper": on_paper(cover)}[ground]
    assert likeness(prepared(np.ascontiguousarray(picture[crop])), character) > 0.8
