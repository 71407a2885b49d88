"""A folder of unlabelled images that even a backbone with random weights can sort: they differ in colour."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import tellapart
from tellapart.recipes.table import RECIPES
from tests.tiny_backbone import write_backbone

COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200), "yellow": (200, 200, 30)}


class Unsorted:
    def __init__(self, place, each=30):
        self.folder = place / "unsorted"
        self.folder.mkdir()
        self.settings = {"backbone": write_backbone(place / "backbone"), "size": 28}
        self.images, self.names = coloured(each, seed=0)
        for number, image in enumerate(self.images):
            Image.fromarray(image).save(self.folder / f"{number}.png")

    def open(self, **options):
        return tellapart.Labeller(self.folder, settings=self.settings, **options)

    def truth(self, paths):
        return {path: colour_of(path) for path in paths}


def coloured(each, seed):
    noise = np.random.default_rng(seed).integers(-30, 30, (each * len(COLOURS), 16, 16, 3))
    names = list(COLOURS) * each
    return (np.reshape([COLOURS[name] for name in names], (-1, 1, 1, 3)) + noise).astype(np.uint8), names


def colour_of(path):
    mean = np.asarray(Image.open(Path(path))).mean(axis=(0, 1))
    return min(COLOURS, key=lambda name: np.abs(mean - COLOURS[name]).sum())


def shorten_convnets(monkeypatch, steps):
    from tellapart.recipes.convnet import plan

    for name in ("FEW_LABELS_DRAFT", "FEW_LABELS_FULL"):
        monkeypatch.setattr(plan, name, replace(getattr(plan, name), steps=steps, batch=16))
    monkeypatch.setattr(plan, "FEW_LABELS_MOST_STEPS", steps)


def only_transfer(monkeypatch):
    """Spares the labeller its trials of the convnet, which a small model can still use."""
    monkeypatch.setitem(RECIPES, "convnet", replace(RECIPES["convnet"], automatic=False))


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
