import gzip
import io

import numpy as np
import pytest
from PIL import Image

from tellapart.grouping import frames
from tellapart.imaging.hashes import fingerprints


def group_alike(pixels, labels, parts=None):
    return frames.group_alike(pixels, labels, fingerprints(pixels), 0 * labels if parts is None else parts)


def scenes(count, side=32):
    """Smooth, unrelated pictures."""
    coarse = np.random.default_rng(0).integers(0, 256, (count, 6, 6, 3), np.uint8)
    return np.stack([Image.fromarray(scene).resize((side, side), Image.BICUBIC) for scene in coarse])


def recompressed(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=80)
    return np.asarray(Image.open(file))


def resized(image):
    return np.asarray(Image.fromarray(image).resize((50, 50)).resize(image.shape[:2]))


def videos(count, frames):
    """Frames that pan across each scene, and the video that each is from."""
    pixels = [scene[:48, step : step + 48] for scene in scenes(count, 64) for step in range(0, 2 * frames, 2)]
    return np.stack(pixels), np.repeat(np.arange(count), frames)


def together(groups):
    """For each pair of images, whether they share a group."""
    return (groups[:, None] == groups)[np.triu_indices(len(groups), 1)]


def test_fingerprints_follow_content_not_memory_layout():
    pixels = scenes(3)[[0, 1, 0, 0]]
    pixels[3, 31, 31, 2] ^= 1
    prints = fingerprints(pixels)
    assert prints[0] == prints[2] and len(set(prints)) == 3
    assert list(fingerprints(np.asfortranarray(pixels))) == list(prints)


def test_exact_copies_are_grouped_across_classes():
    groups = group_alike(scenes(3)[[0, 1, 2, 0]], np.array([0, 0, 1, 1]))
    assert groups[0] == groups[3] and len(set(groups)) == 3


@pytest.mark.parametrize("count", [6, 2000])
@pytest.mark.parametrize("alter", [recompressed, resized])
def test_altered_copies_are_grouped_and_nothing_else_is(count, alter):
    originals = scenes(count)
    pixels = np.concatenate([originals, [alter(image) for image in originals[:5]]])
    groups = group_alike(pixels, np.zeros(len(pixels), np.intp))
    assert list(groups[count:]) == list(groups[:5])
    assert len(set(groups)) == count


@pytest.mark.parametrize("count", [20, 200])
@pytest.mark.parametrize("shuffled", [False, True])
def test_frames_of_a_video_are_grouped(count, shuffled):
    pixels, video = videos(count, frames=8)
    order = np.random.default_rng(0).permutation(len(video)) if shuffled else np.arange(len(video))
    found = together(group_alike(pixels[order], np.zeros(len(video), np.intp)))
    true = together(video[order])
    assert found[true].mean() > 0.85
    assert true[found].mean() > 0.7


def test_a_class_that_is_one_video_can_still_be_split():
    scene = scenes(1, 200)[0]
    pixels = np.stack([scene[:80, step : step + 80] for step in range(90)])
    assert 3 <= len(set(group_alike(pixels, np.zeros(90, np.intp)))) <= 6


@pytest.mark.parametrize(
    "shape", [(0, 4, 4, 1), (1, 4, 4, 3), (300, 1, 1, 1), (90, 1, 9, 3), (60, 224, 3, 1)]
)
def test_any_shape_gets_a_number_for_each_image(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    groups = group_alike(pixels, np.arange(len(pixels)) % 2)
    assert groups.shape == (len(pixels),)
    assert together(groups)[together(fingerprints(pixels))].all()


def test_digits_by_different_hands_stay_apart(shared_data):
    def read(name, offset):
        content = gzip.decompress((shared_data / "mnist" / name).read_bytes())
        return np.frombuffer(content, np.uint8, offset=offset)

    pixels = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1)
    sizes = np.bincount(group_alike(pixels, read("train-labels-idx1-ubyte.gz", 8).astype(np.intp)))
    assert sizes.max() <= 10
    assert np.count_nonzero(sizes) > 0.99 * len(pixels)


def test_a_guess_at_frames_never_joins_two_parts():
    pixels, video = videos(20, frames=8)
    parts = np.arange(len(video)) % 2
    assert together(parts)[together(group_alike(pixels, 0 * video, parts))].all()
