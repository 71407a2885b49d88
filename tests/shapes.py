"""Small made-up images that any recipe can learn in a moment."""

import numpy as np
from PIL import Image

NAMES = ["bar", "dot", "post"]


def shapes(each=40, size=16, channels=1, seed=0, names=NAMES):
    """Noisy images, N x H x W x C, of a lying bar, a dot or an upright post; and their names."""
    random = np.random.default_rng(seed)
    images = random.integers(0, 90, (each * len(names), size, size, channels), np.uint8)
    labels = np.repeat(np.arange(len(names)), each)
    thin, long = size // 8, size // 3
    for image, label in zip(images, labels, strict=True):
        y, x = random.integers(size // 2 - thin, size // 2 + thin, 2)
        down, across = [(thin, long), (thin, thin), (long, thin)][label]
        image[y - down : y + down, x - across : x + across] = random.integers(180, 256)
    return images, np.array(names)[labels]


def write_folders(folder, images, labels):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.squeeze()).save(folder / label / f"{number}.png")
    return folder


def marked(count=240, seed=0):
    """Noisy 16 x 16 images that may each have a bar at the top, a dot and a post; and a column for each."""
    random = np.random.default_rng(seed)
    images = random.integers(0, 90, (count, 16, 16, 1), np.uint8)
    multi_hot = random.random((count, len(NAMES))) < [0.5, 0.4, 0.3]
    images[multi_hot[:, 0], 1:4, 2:12] = 220
    images[multi_hot[:, 1], 8:12, 3:7] = 220
    images[multi_hot[:, 2], 5:15, 11:14] = 220
    return images, multi_hot
