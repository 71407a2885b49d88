"""Photographs ink on paper, a batch at a time: ruling, security patterns, shadow, blur and noise."""

import math
from functools import cache

import torch
from torch.nn import functional

from tellapart.handwriting.alphabet import MIN_CONTRAST


@cache
def _stretch(length, cell, device):
    """Bicubic enlargement along one axis, as a matrix, which is several times quicker to apply."""
    knots = torch.eye(math.ceil(length / cell) + 1, device=device)[None, None]
    return functional.interpolate(knots, (knots.shape[2], length), mode="bicubic", align_corners=True)[0, 0]


class Camera:
    """Random fields for a batch of N x 1 x H x W."""

    def __init__(self, ink):
        self.shape, self.device = ink.shape, ink.device
        self.y = torch.arange(ink.shape[2], device=ink.device).view(1, 1, -1, 1).float()
        self.x = torch.arange(ink.shape[3], device=ink.device).view(1, 1, 1, -1).float()

    def between(self, low, high):
        return low + (high - low) * torch.rand(self.shape[0], 1, 1, 1, device=self.device)

    def sometimes(self, share):
        return (self.between(0, 1) < share).float()

    def noise(self, cell):
        """Smooth noise of deviation about 1, with features `cell` pixels across."""
        count, _, height, width = self.shape
        down, across = _stretch(height, cell, self.device), _stretch(width, cell, self.device)
        return down.T @ torch.randn(count, 1, len(down), len(across), device=self.device) @ across

    def across(self, angle):
        return self.y * angle.cos() + self.x * angle.sin()

    def stripes(self, distance, period, width):
        """1 on lines `period` apart, 0 between them."""
        away = ((distance / period + self.between(0, 1)) % 1 - 0.5).abs() * period
        return torch.exp(-((away / width) ** 2))

    def blur(self, images, deviation):
        taps = torch.exp(-(torch.arange(-2, 3, device=self.device) ** 2) / (2 * deviation**2))
        taps = taps / taps.sum(-1, keepdim=True)
        padded = functional.pad(images, (2, 2, 2, 2), mode="replicate").transpose(0, 1)
        padded = functional.conv2d(padded, taps, groups=len(images))
        return functional.conv2d(padded, taps.transpose(2, 3), groups=len(images)).transpose(0, 1)


def photograph(cover, used, empty, scenes):
    """The reader's input for lines of ink. Rows that are `empty` show bare paper or one of the scenes."""
    camera = Camera(cover)
    between, sometimes, noise = camera.between, camera.sometimes, camera.noise
    ink = _pen(camera, cover) * ~empty
    strength = between(0.25, 0.95)
    grey = (1 - strength * ink) * (1 - strength * _print(camera).clamp(max=1))
    edge = camera.across(between(0, 6.3)) - between(-60, 60) + noise(40) * between(0, 6)
    grey = grey * (1 - sometimes(0.25) * between(0, 0.5) * torch.sigmoid(edge / between(0.3, 8)))
    margin = camera.across(between(-0.1, 0.1)) - between(0, 40)
    grey = grey * (1 - sometimes(0.1) * between(0, 0.35) * torch.sigmoid(margin * between(-3, 3)))
    grey = grey * between(0.45, 1) * (1 + noise(60) * between(0, 0.07))
    if len(rows := torch.nonzero(empty & (sometimes(0.85) > 0))[:, 0]):
        grey[rows] = _scene(Camera(grey[rows]), scenes, used[rows])
    grey = camera.blur(grey, 0.25 + between(0, 1) ** 2 * 0.75)
    grain = noise(1) * between(0, 1) ** 2 * 0.05 + noise(2.5) * between(0, 1) ** 2 * 0.04
    grey = 255 * (grey + grain * strength * sometimes(0.85)).clamp(0, 1)
    inside = camera.x < used
    mean = (grey * inside).sum((2, 3), keepdim=True) / (used * grey.shape[2])
    darkest = grey.masked_fill(~inside, 255).amin((2, 3), keepdim=True)
    return (mean - grey) / (mean - darkest + MIN_CONTRAST) * inside  # as handwriting.reader scales a strip


def _pen(camera, cover):
    """A shaky hand, and a pen that runs thick and thin, or dry."""
    between, noise = camera.between, camera.noise
    height, width = cover.shape[2:]
    x, y = (at + noise(11) * between(0, 0.9) + noise(4) * between(0, 0.25) for at in (camera.x, camera.y))
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)[:, 0]
    ink = functional.grid_sample(cover, grid, align_corners=False)
    ink = ink.clamp(min=0) ** torch.exp(noise(9) * between(0, 0.4))
    return (ink * (0.92 + noise(7) * between(0, 0.2) + noise(1.5) * between(0, 0.12)).clamp(0.3, 1.1)).clamp(
        0, 1
    )


def _print(camera):
    """What was on the paper before: each layer as a share of the pen's darkness."""
    between, sometimes, noise, stripes = camera.between, camera.sometimes, camera.noise, camera.stripes
    tilt, pitch, width = between(-0.2, 0.2) * between(0, 1) ** 2, between(12, 55), between(0.4, 1.0)
    rows = stripes(camera.across(tilt), pitch, width)
    columns = stripes(camera.across(tilt + math.pi / 2), pitch, width) * sometimes(0.5)
    layers = torch.maximum(rows, columns) * sometimes(0.3) * (0.1 + 0.8 * between(0, 1) ** 1.5)
    rule = camera.across(between(-0.02, 0.02)) - between(27, 40)
    layers = layers + torch.exp(-((rule / between(0.5, 1.1)) ** 2)) * sometimes(0.25) * between(0.3, 1)
    patterned = sometimes(0.45)
    for share in (1, 0.5):
        angle = between(-1.6, 1.6) * torch.where(sometimes(0.4) > 0, 0.15, 1)
        wave = torch.sin(camera.x / between(2, 9) + between(0, 6)) * between(0, 1.5) * sometimes(0.4)
        distance = camera.across(angle) + noise(45) * between(0, 14) * sometimes(0.6) + wave
        pattern = stripes(distance, between(2.5, 10), between(0.4, 0.9)) * (1 + 0.25 * noise(6))
        layers = layers + pattern * patterned * sometimes(share) * between(0.05, 0.42)
    pitch = between(3, 14)
    dots = stripes(camera.x, pitch, between(0.6, 1.4)) * stripes(camera.y, pitch, between(0.6, 1.4))
    return layers + dots * sometimes(0.1) * between(-0.5, 0.5)


def _scene(camera, scenes, used):
    """Something other than writing: a piece of a photo, blotches, or things on a plain ground."""
    between, noise = camera.between, camera.noise
    field = sum(noise(cell) * between(0, 1) ** 2 for cell in (3, 7, 16, 40))
    blotches = 0.15 + 0.7 * torch.sigmoid((field + between(-1, 1.5)) * between(0.5, 8)) + 0.08 * noise(12)
    scene = torch.where(camera.sometimes(0.75) > 0, _piece(camera, scenes), blotches)
    scene = torch.where(camera.sometimes(0.6) > 0, scene, 1 - scene)
    things = between(0.6, 1) + 0.03 * noise(30)
    for share in (1, 0.35, 0.2):
        things = _lay_thing(camera, things, scene, used, share)
    return torch.where(camera.sometimes(0.5) > 0, things, scene)


def _piece(camera, scenes):
    between = camera.between
    zoom, angle = torch.exp(between(-6.2, -3.2)), between(0, 6.3)
    grid = [camera.across(angle + turn) * zoom + between(-1, 1) for turn in (0, math.pi / 2)]
    chosen = scenes[torch.randint(len(scenes), (camera.shape[0],), device=camera.device)]
    return functional.grid_sample(
        chosen, torch.stack(grid, -1)[:, 0], padding_mode="reflection", align_corners=False
    )


def _lay_thing(camera, ground, texture, used, share):
    """A bottle, box or lid: solid, wider than any pen, with a shaded face, a darker rim and a shadow."""
    between, noise = camera.between, camera.noise
    x, y = camera.x - used * between(0.3, 0.7), camera.y - between(15, 25)
    angle = between(-1.6, 1.6) * between(0, 1) ** 2
    along = (y * angle.cos() + x * angle.sin()) / between(11, 22)
    half = between(4, 15) * (1 + between(-0.5, 0.5) * along.clamp(-1, 1))
    across, power = (x * angle.cos() - y * angle.sin()) / half, 2 + between(0, 2) ** 2
    radius = (along.abs() ** power + across.abs() ** power) ** (1 / power) + noise(7) * between(0, 0.4) ** 2
    face = between(0.05, 0.7) + (texture - 0.5) * between(0, 1) + between(-0.2, 0.2) * across
    shine = torch.exp(-(((across - between(-0.6, 0.6)) / between(0.1, 0.5)) ** 2)) * between(0, 0.7) ** 2
    face = (face + shine) * (1 - between(0, 0.7) * radius.clamp(0, 1) ** 4)
    there = camera.sometimes(share)
    shadow = torch.sigmoid((1.1 - radius + between(-0.3, 0.3) * across.clamp(-1, 1)) * 6) * between(0, 0.4)
    return torch.lerp(ground * (1 - shadow * there), face, torch.sigmoid((1 - radius) * half * 2) * there)
