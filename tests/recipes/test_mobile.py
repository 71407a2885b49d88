from dataclasses import replace
from time import monotonic

import numpy as np
import pytest
from PIL import Image

import tellapart
from tellapart.core.errors import UsageError
from tellapart.core.splitting import Split
from tellapart.imaging.preparation import Survey
from tellapart.recipes.contract import Examples, Job, Run
from tellapart.recipes.mobile import recipe as mobile
from tellapart.recipes.mobile.teacher import teach
from tests.shapes import shapes
from tests.tiny_backbone import write_backbone, write_mobilenet, write_resnet


@pytest.fixture
def backbone(tmp_path):
    return write_backbone(tmp_path / "private-backbone")


def three_levels(count=30):
    """Dark, middling and light images."""
    rows = np.arange(count)
    noise = np.random.default_rng(0).integers(0, 30, (count, 16, 16, 1))
    pixels = (noise + 100 * (rows % 3)[:, None, None, None]).astype(np.uint8)
    return Examples(pixels, rows % 3, 3, Split(rows, rows[:0], rows))


def test_the_teacher_labels_the_unlabelled_images_and_then_crops(backbone):
    examples = three_levels()
    unlabelled = examples.pixels[:6, ::-1]
    taught = teach(replace(examples, unlabelled=lambda most: unlabelled[:most]), backbone, 50, Run())
    assert len(taught.examples.pixels) == len(taught.features) == 50
    np.testing.assert_array_equal(taught.examples.pixels[30:36], unlabelled)
    np.testing.assert_array_equal(taught.examples.labels[:36], np.arange(36) % 3)
    assert 0 < taught.examples.targets[30:].min() < taught.examples.targets[30:].max() < 1


def test_without_time_there_is_no_teacher(backbone):
    taught = teach(three_levels(), backbone, 50, Run(deadline=monotonic()))
    assert taught.features.shape == (30, 0)


def test_it_reads_a_folder_s_loose_images_and_keeps_paths_out_of_the_model(backbone, tmp_path, monkeypatch):
    images, labels = shapes(8)
    lines = ["file,label"]
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        Image.fromarray(image.squeeze()).save(tmp_path / f"{number}.png")
        lines.append(f"{number}.png,{label if number % 4 else ''}")
    (tmp_path / "labels.csv").write_text("\n".join(lines), encoding="utf-8")
    offered = []

    def watched(examples, *arguments):
        offered.append(len(examples.unlabelled(100)))
        return teach(examples, *arguments)

    monkeypatch.setattr(mobile, "teach", watched)
    student = write_mobilenet(tmp_path / "private-student")
    settings = {"backbone": backbone, "student": student, "steps": 2, "views": 20, "size": 32}
    model = tellapart.train(tmp_path / "labels.csv", recipe="mobile", small=True, settings=settings)
    assert offered == [6]
    assert b"private" not in model.file.content


@pytest.mark.parametrize("survey", [Survey(384, 512, 3), Survey(256, 512, 3), Survey(3000, 90, 1)])
def test_no_shape_costs_more_than_the_square(survey):
    height, width = mobile.input_size(Job(survey, 100, 3, Run()), mobile.Settings())
    assert 0.8 * mobile.SIZE**2 <= height * width <= mobile.SIZE**2
    assert (height > width) == (survey.height > survey.width)


def test_what_cannot_be_small_is_refused(backbone, tmp_path):
    with pytest.raises(UsageError, match="--small does not go with the transfer recipe"):
        tellapart.train(*shapes(5), recipe="transfer", small=True)
    with pytest.raises(UsageError, match="up to 500 classes"):
        mobile.download(Job(Survey(32, 32, 3), 5000, 501, Run()), mobile.Settings())
    with pytest.raises(UsageError, match="student must be a mobilenetv4_conv_small"):
        settings = {"backbone": backbone, "student": write_resnet(tmp_path / "resnet"), "views": 0}
        tellapart.train(*shapes(5), recipe="mobile", settings=settings)
