from dataclasses import replace
from time import monotonic

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional

import tellapart
from tellapart.core.errors import UsageError
from tellapart.core.events import ignore
from tellapart.core.splitting import Split
from tellapart.embedding.weights import find_weights
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.model.assembly import bare_graph
from tellapart.model.runner import Runner
from tellapart.recipes.contract import Examples, Job, Run
from tellapart.recipes.mobile import flips, views
from tellapart.recipes.mobile import recipe as mobile
from tellapart.recipes.mobile.learner import MobileLearner
from tellapart.recipes.mobile.teacher import teach
from tellapart.recipes.mobile.views import Symmetry
from tellapart.recipes.transfer import plan
from tests.exports import assert_exports
from tests.shapes import shapes
from tests.tiny_backbone import write_backbone, write_mobilenet, write_resnet


@pytest.fixture
def backbone(tmp_path):
    return write_backbone(tmp_path / "private-backbone")


@pytest.fixture
def student(tmp_path):
    return str(write_mobilenet(tmp_path / "private-student"))


def three_levels(count=30):
    """Dark, middling and light images."""
    rows = np.arange(count)
    noise = np.random.default_rng(0).integers(0, 30, (count, 16, 16, 1))
    pixels = (noise + 100 * (rows % 3)[:, None, None, None]).astype(np.uint8)
    return Examples(pixels, rows % 3, 3, Split(rows, rows[:0], rows))


def test_the_teacher_labels_the_unlabelled_images(backbone):
    examples = three_levels()
    unlabelled = examples.pixels[:9, ::-1]
    taught = teach(replace(examples, unlabelled=lambda most: unlabelled[:most]), backbone, 6, Run())
    assert len(taught.examples.train) == len(taught.whole) == len(taught.patches) == 36
    np.testing.assert_array_equal(taught.examples.pixels[30:], unlabelled[:6])
    np.testing.assert_array_equal(taught.examples.labels, np.arange(36) % 3)
    assert 0 < taught.examples.targets[30:].min() < taught.examples.targets[30:].max() < 1


def test_a_flip_that_changes_the_class_is_not_used(monkeypatch):
    """The classes are light at the top, and light at the bottom. The features are the rows' brightness."""
    rows = np.arange(40)
    pixels = np.random.default_rng(0).integers(0, 200, (40, 8, 8, 1), np.uint8)
    pixels[::2, :4] += 30
    pixels[1::2, 4:] += 30
    examples = Examples(pixels, rows % 2, 2, Split(rows, rows[:0], rows))
    monkeypatch.setattr(flips, "mean_features", lambda _, images: images.mean((2, 3), np.float32))
    assert flips.find_symmetry(None, examples, 0) == Symmetry(mirror=True, upside_down=False)


def test_a_teacher_without_patches_teaches_whole_images(backbone, student, monkeypatch):
    monkeypatch.setattr(plan, "is_resizable", lambda name: False)  # as for any backbone but DINOv2
    settings = mobile.Settings(student, str(backbone), teacher=True, steps=2, size=16)
    assert mobile.fit(three_levels(6), settings, Run(effort="fast")).settings.teacher


def test_a_step_keeps_everything_on_the_device(backbone, student):
    """`meta` computes nothing. Like a CUDA graph, it refuses host tensors and reading values back."""
    taught = teach(three_levels(6), backbone, 0, Run())
    widths = taught.whole.shape[1], taught.patches.shape[1]
    network = mobile.MobileNet(find_weights(student, ignore), (16, 16), (32, 32), 3, widths)
    learner = MobileLearner(network, taught, Symmetry(), 4, 1e-4, Run(device="meta"))
    drawn = {name: torch.from_numpy(array).to("meta") for name, array in learner.draw(0, 10).items()}
    assert learner.learn(learner.network, **drawn).is_meta


def test_without_time_there_is_no_teacher(backbone):
    taught = teach(three_levels(), backbone, 50, Run(deadline=monotonic()))
    assert taught.whole.shape == (30, 0)


def test_the_teacher_s_patches_follow_the_image_into_its_view():
    """A teacher that reports each patch's brightness must still do so in any view."""
    patches = torch.rand(12, 1, 3, 4, generator=torch.Generator().manual_seed(0)) * 200
    images = functional.interpolate(patches, (96, 128), mode="bilinear")
    drawn = views.draw_views(np.random.default_rng(0), 12, 4 / 3, (3, 4), Symmetry(True, True))
    crops, pasted = torch.tensor(drawn["crops"]), torch.tensor(drawn["pasted"])
    seen = functional.avg_pool2d(views.view_of_images(images, crops, pasted, torch.ones(1)), 32)
    assert pasted.any()
    assert (seen - patches).abs().mean() > 20
    assert (seen - views.view_of_patches(patches, crops, pasted)).abs().mean() < 2


def test_held_out_images_are_learnt_but_not_by_the_network_that_answers_them(student):
    """Class 0 is dark among the training images, and light among the coloured ones that are held out."""
    rows = np.arange(40)
    colours = np.repeat([[[40, 40, 40], [200, 200, 200]], [[255, 170, 130], [0, 0, 130]]], 10, axis=0)
    noise = np.random.default_rng(0).integers(0, 10, (40, 16, 16, 3))
    pixels = np.abs(colours.reshape(40, 1, 1, 3) - noise).astype(np.uint8)
    examples = Examples(pixels, rows % 2, 2, Split(rows[:20], rows[20:], rows))
    settings = mobile.Settings(student, teacher=False, steps=30, rate=3e-3, size=16)
    fitted = mobile.fit(examples, settings, Run())
    final = Runner(bare_graph(fitted.network, Preparation(16, 16, 3)))(pixels[20:])[0]
    assert np.mean(final.argmax(axis=1) == rows[20:] % 2) > 0.9
    assert np.mean(fitted.respond(rows[20:], None).logits.argmax(axis=1) == rows[20:] % 2) <= 0.5


def test_it_reads_a_folder_s_loose_images_and_keeps_paths_out_of_the_model(
    backbone, student, tmp_path, monkeypatch
):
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
    settings = {"backbone": backbone, "student": student, "steps": 2, "size": 32}
    model = tellapart.train(tmp_path / "labels.csv", recipe="mobile", small=True, settings=settings)
    assert offered == [6]
    assert b"private" not in model.file.content
    assert_exports(model, tmp_path)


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
        settings = {"backbone": backbone, "student": write_resnet(tmp_path / "resnet"), "teacher": False}
        tellapart.train(*shapes(5), recipe="mobile", settings=settings)
