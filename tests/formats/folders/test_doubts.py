import shlex
import subprocess
import sys

import pytest

from tellapart.core.errors import DataError
from tests.formats.samples import counts, encoded, first_remedy, noise, pets, put, read, written, zipped

SIX_EACH = {"cat": 6, "dog": 6}
SPLIT = {"cat": 4, "dog": 4, "cat test": 2, "dog test": 2}


def laid_out(folder, forms):
    return put(folder, *(name for form in forms.split(" + ") for name in pets(form)))


@pytest.mark.parametrize(
    ("forms", "expected"),
    [
        ("fold_{half}/{pet}/{n}.png", SIX_EACH),
        ("patient{pair}/{pet}/1.png", SIX_EACH),
        ("{part}/site{pair}/{pet}/{n}.png", SPLIT),
        ("images/{pet}/{n}.png + docs/figure.png", SIX_EACH),
        ("{pet}/{n}.png + images/logo.png", SIX_EACH),
        ("{pet}/202{half}/{n}.png", SIX_EACH),
        ("part_{half}/{pet}_{n}.png", SIX_EACH),
        ("train/{pet}.{n}.jpg + test1/{pair}.jpg", SIX_EACH | {" test": 6}),
        ("photos/{n}_{pet}.jpg", SIX_EACH),
        ("{pet}/{n}.jpg + {pet}/{n}.png", SIX_EACH),
        ("{pet}/{n}.png + {pet}/{n}_outline.png", SIX_EACH),
        ("{pet}/{n}.png + {pet}/outlines/{n}.png", SIX_EACH),
        ("{pet}/{n}.png + masks/{n}.png", SIX_EACH),
        ("{pet}/{n}.png + {pet}/{n}GT.png", SIX_EACH),
        ("{pet}/a{n}.png + {pet}/masks/m{n}.png", SIX_EACH),
        ("scans/{pet}/{n}.png + masks/{pet}/m{n}.png", SIX_EACH),
        ("{pet}/{n}.png + pets/{pet}/{n}.png", SIX_EACH),
        ("{pet}/x{n}.png + {pet}/x{n}_depthcrop.png + {pet}/x{n}_edge_map2.png", SIX_EACH),
        ("{pet}/{n}_crop.png + {pet}/{n}_depthcrop.png + {pet}/{n}_maskcrop.png", SIX_EACH),
        ("{pet}/x{n}.png + {pet}/edge_x{n}.png", SIX_EACH),
        ("photos/{pet}/{n}.png + docs/figure{half}.png", SIX_EACH),
        ("amazon/images/{pet}/{n}.png + webcam/images/{pet}/{n}.png", {"cat": 12, "dog": 12}),
        ("a/ant/{pair}.png + a/ape/{pair}.png + b/bee/{pair}.png", {"ant": 6, "ape": 6, "bee": 6}),
    ],
)
def test_doubtful_folders_are_refused_with_the_options_that_read_them(tmp_path, forms, expected):
    folder = laid_out(tmp_path, forms)
    assert counts(read(folder, **first_remedy(folder))) == expected
    assert len(read(folder, purpose="predict")) >= 12


@pytest.mark.parametrize(
    "forms",
    [
        "{pet}/images/{n}.png + {pet}/masks/{n}.png",
        "images/{pet}/{n}.jpg + masks/{pet}/{n}.png",
        "{pet}/a ({n}).png + {pet}/a ({n})_mask.png",
        "{pet}/{n}_color.png + {pet}/{n}_depth.png",
        "{pet}/{pet}/{n}.png + {pet}/{pet} GT/{n}.png",
        "train/{pet}/{n}.png + ground_truth/{pet}/{n}_mask.png",
    ],
)
def test_masks_are_left_out_and_counted(tmp_path, forms):
    dataset = read(laid_out(tmp_path, forms))
    assert (counts(dataset), len(dataset.skipped)) == (SIX_EACH, 12)
    assert "mask" in dataset.notes[0]


@pytest.mark.parametrize(
    ("forms", "expected"),
    [
        ("mask/{n}.png + no_mask/{n}.png", {"mask": 12, "no_mask": 12}),
        ("train/thumb/{n}.png + train/fist/a{n}.png + test/{n}.png", {"thumb": 12, "fist": 12, " test": 12}),
        ("{pet}/batch{half}/{n}.png", SIX_EACH),
        ("{pet}/{pair}.jpg", SIX_EACH),
        ("{pet}/{pair}_left.png + {pet}/{pair}_right.png", {"cat": 12, "dog": 12}),
        ("good/day{half}/{n}.png + bad/{half}.png", {"good": 12, "bad": 2}),
        ("a_train/a_train/{pet}/{n}.png + a_test/a_test/{pair}.png", SIX_EACH | {" test": 6}),
        ("{pet}/{n}.png + no_label/{n}.png", SIX_EACH | {"": 12}),
        ("IMG_{n}.jpg + DSC_{n}.jpg", {"": 24}),
        ("images/{n}.jpg", {"": 12}),
        ("cars_{part}/{n}.jpg", {"": 8, " test": 4}),
        ("cars_{part}/{n}.jpg + query/{half}.jpg", {"": 10, " test": 4}),
        ("{pet}-!-{pair}.jpg", SIX_EACH),  # Teachable Machine
    ],
)
def test_sound_folders_are_read_at_once(tmp_path, forms, expected):
    assert counts(read(laid_out(tmp_path, forms))) == expected


@pytest.mark.parametrize(
    ("name", "picture", "outline"),
    [
        ("{}", lambda n: noise(9, 9, seed=n), lambda n: noise(9, 9, seed=n) // 128),
        ("{}", lambda n: noise(9, 9, 3, seed=n), lambda n: noise(9, 9, seed=n)),
        ("{}", lambda n: noise(9, 9 + n), lambda n: noise(9, 9 + n) // 16),
        ("ISIC_2400{}", lambda n: noise(9, 9), lambda n: noise(5, 5)),
    ],
    ids=["masks", "grey", "sizes", "ids"],
)
def test_a_folder_of_companions_is_refused_whatever_its_name(tmp_path, name, picture, outline):
    kinds = {"pictures": picture, "tracings": outline}
    files = {f"{kind}/{name.format(n)}.png": encoded(kinds[kind](n)) for kind in kinds for n in range(4)}
    assert first_remedy(zipped(tmp_path / "a.zip", files)) == {"exclude": ["tracings"]}


def test_folders_inside_classes_get_a_note_with_the_pattern_for_them(tmp_path):
    folder = laid_out(tmp_path, "{part}/XR_{half}/patient{n}/study1_{pet}/image1.png")
    assert "--pattern '**/*_{label}/*'" in read(folder).notes[0]
    assert counts(read(folder, pattern="**/*_{label}/*")) == SPLIT


def test_a_pattern_can_ask_for_the_masks(tmp_path):
    folder = laid_out(tmp_path, "{pet}/images/{n}.png + {pet}/masks/{n}.png")
    assert ["masks" in source for source in read(folder, pattern="{label}/masks/*").sources[:12]] == [
        True
    ] * 12


@pytest.mark.parametrize(
    "options", [{"split_values": "0=train,1=test"}, {"pattern": ["*/{label}/*", "nowhere/{label}/*"]}]
)
def test_an_option_that_does_nothing_is_refused(tmp_path, options):
    with pytest.raises(DataError, match=r"--split-values cannot|--pattern nowhere"):
        read(laid_out(tmp_path, "{part}/{pet}/{n}.png"), **options)


def test_images_to_label_are_not_refused(tmp_path):
    assert counts(read(laid_out(tmp_path, "batch{half}/{n}.png"), purpose="label")) == {"": 12}


def test_labels_that_look_alike_get_a_note(tmp_path):
    spellings = ["cat", "CAT", "cat.", "a", "A"]
    put(tmp_path, *(f"{n}.png" for n in range(5)))
    dataset = read(written(tmp_path / "l.csv", *(f"{n}.png,{label}" for n, label in enumerate(spellings))))
    assert '"CAT", "cat", "cat.". If' in dataset.notes[-1]
    assert '"A"' not in dataset.notes[-1]


@pytest.mark.skipif(sys.platform == "win32", reason="the command is split as a POSIX shell does")
def test_the_printed_command_runs(tmp_path):
    def run(*arguments):
        return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)

    folder = laid_out(tmp_path / "it's mine", "fold_{half}/{pet}/{n}.png")
    refusal = run("tellapart", "convert", "--", folder, tmp_path / "out")
    command = next(line for line in refusal.stderr.splitlines() if line.startswith("  tellapart "))
    assert (refusal.returncode, run(*shlex.split(command)).returncode) == (1, 0)
    assert counts(read(tmp_path / "out")) == SIX_EACH
