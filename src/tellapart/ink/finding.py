"""Where the ink is in a drawing or a photo, whatever the paper, the light and the ruling."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Original
from tellapart.imaging.decoding import decode, decode_image
from tellapart.ink.ruling import Plane, remove_ruling, square

_FAINTEST = 22  # darkness, out of 255, below which nothing is ink
_CLEAR_OF_GRAIN = 6  # ink is at least this many deviations darker than the paper's grain
_BLOT = 12  # strokes; nothing wider is ink
_HOLE = 5  # strokes; a wider disc is a punched hole
_THUMBNAIL = 160
_SCENE = 300  # pixels; a smaller photo is taken to show paper alone
_TINY = 32  # pixels; in such a picture strokes run along the border, so the corners count for more
STRIP_HEIGHT = 128  # pixels; a lower, wide picture shows a line of writing and no scene
_FLAT = 6  # grey levels by which a drawn or scanned ground may vary


@dataclass(frozen=True, eq=False)
class Marks:
    """The ink of a picture, as connected marks."""

    light: bool  # light ink on a dark ground
    flat: bool  # the ground is one level: a drawing or a scan, not a photo
    ruling: int  # the darkness of the printed lines that were taken out, or 0
    darkness: Plane  # H x W: the share of the paper's light that is missing, out of 255
    level: float  # the darkness of full ink
    edge: float  # the darkness at which a mark ends
    stroke: float  # the usual width of a stroke, in pixels
    labels: Plane  # int32: which mark a pixel belongs to
    ids: NDArray[np.intp]  # N: each mark's value in `labels`
    boxes: NDArray[np.int32]  # N x 4: left, top, right, bottom
    areas: NDArray[np.int32]  # N

    @property
    def ruled(self) -> bool:
        return self.ruling > 0

    def mask(self, chosen: NDArray[np.intp], box: tuple[int, int, int, int]) -> Plane:
        """1 on the chosen marks, within a box."""
        left, top, right, bottom = box
        table = np.zeros(self.ids.max() + 2, np.uint8)
        table[self.ids[chosen]] = 1
        return table.take(self.labels[top:bottom, left:right], mode="clip")


def decode_grey(original: Original, side: int) -> Plane:
    """The picture in grey, shrunk if it has more than `side` x `side` pixels."""
    if isinstance(original, np.ndarray):
        pixels = decode(original)
        grey = pixels[..., 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    else:
        least = side * 3 // 5  # lets a JPEG be decoded at a half or a quarter of its size
        grey = np.asarray(decode_image(original, (least, least)).convert("L"))
    scale = side / grey.size**0.5
    return rescale(grey, scale) if scale < 1 else np.ascontiguousarray(grey)


def find_marks(grey: Plane, thickest: int) -> Marks | None:
    """None if the picture is blank. In a photo, dark areas over `thickest` pixels across count as shadow."""
    light, ground = _ground(grey)
    paper = ~grey if light else grey
    if ground is not None:
        darkness = cv2.convertScaleAbs(
            cv2.subtract(np.full_like(paper, ground), paper), alpha=255 / max(ground, 64)
        )
        return _marks(darkness, light, flat=True)
    smooth = cv2.GaussianBlur(paper, (3, 3), 0.7)
    marks = _marks(_darkness(smooth, thickest), light, flat=False)
    if marks and _BLOT * marks.stroke < thickest and _holds_a_shadow(marks):
        return _marks(_darkness(smooth, round(4 * marks.stroke) + 5), light, flat=False)
    return marks


def enclose(boxes: NDArray[np.int32]) -> tuple[int, int, int, int]:
    left, top = boxes[:, :2].min(axis=0).tolist()
    right, bottom = boxes[:, 2:].max(axis=0).tolist()
    return left, top, right, bottom


def rescale(image: Plane, scale: float) -> Plane:
    size = [max(1, round(side * scale)) for side in image.shape[::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _holds_a_shadow(marks: Marks) -> bool:
    """Whether something much wider than the pen was taken for ink. A loop that has filled in is as dark."""
    widths, darkness = _centre_lines(marks.labels > 0, marks.darkness)
    wide = widths > 4 * marks.stroke
    return bool(
        wide.any() and (widths.max() > _BLOT * marks.stroke or darkness[wide].min() < 0.8 * marks.level)
    )


def _centre_lines(mask: NDArray[np.bool_], darkness: Plane) -> tuple[NDArray[np.float32], Plane]:
    """The width and the darkness at each point along the middle of the shapes."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    within = np.s_[top : top + height, left : left + width]
    padded = cv2.copyMakeBorder(mask[within].view(np.uint8), 1, 1, 1, 1, 0)
    depth = cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1]
    middle = (depth >= cv2.dilate(depth, square(3))) & (depth > 0)
    return 2 * depth[middle] - 0.5, darkness[within][middle]


def _ground(grey: Plane) -> tuple[bool, int | None]:
    """Whether the ink is the lighter, and the ground's level as light paper if it is flat."""
    tiny = max(grey.shape) <= _TINY
    corners = grey[[0, 0, -1, -1], [0, -1, 0, -1]].repeat(max(grey.shape) // 2 * tiny)
    border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1], corners]).astype(np.int16)
    darkest, lightest = cv2.minMaxLoc(grey)[:2]
    # The commonest level, not the median, which a stroke's soft edge may set.
    level = int(np.median(border[border // 16 == np.bincount(border // 16).argmax()] if tiny else border))
    light = lightest - level > level - darkest
    beyond = level - darkest if light else lightest - level
    even = np.mean(np.abs(border - level) <= _FLAT) > (0.3 if tiny else 0.9)
    strip = len(grey) <= STRIP_HEIGHT and grey.shape[1] > 1.5 * len(grey)
    if strip and not even and level - darkest > 1.5 * (lightest - level):
        return False, None  # clear enough, and the full test would take a sixth of a cheque's time
    if not even or beyond > max(_FLAT, 0.12 * (lightest - darkest)):
        return _is_lighter(grey), None
    # An even border may also be a desk, round a sheet that has ink of its own.
    covered = 0 if tiny else np.mean(np.abs(grey[::4, ::4].astype(np.int16) - level) > 2 * _FLAT)
    if covered < 0.12 or (covered < 0.45 and _is_lighter(grey) == light):
        return light, 255 - level if light else level
    return _is_lighter(grey), None


def _is_lighter(grey: Plane) -> bool:
    """Ink is narrow, and far from the median around it."""
    small = rescale(grey, min(1.0, _THUMBNAIL / grey.size**0.5))
    lighter = darker = 0.0
    for reach in (5, 13, 33)[: 2 if min(small.shape) < 80 else 3]:
        median = cv2.medianBlur(small, 2 * reach + 1)
        above = np.minimum(
            cv2.morphologyEx(small, cv2.MORPH_TOPHAT, square(reach)), cv2.subtract(small, median)
        )
        below = np.minimum(
            cv2.morphologyEx(small, cv2.MORPH_BLACKHAT, square(reach)), cv2.subtract(median, small)
        )
        # Over its scale, a stroke counts by its length, and a sheet's corner stays small.
        lighter += (cv2.norm(above) / reach) ** 2
        darker += (cv2.norm(below) / reach) ** 2
    # Dark ink is much the commoner, so it gets the doubt, the more so where there is anything like paper.
    return lighter > darker * (8 if _quantile(median, 0.85) > 110 else 1.5)


def _darkness(paper: Plane, thickest: int) -> Plane:
    reach = thickest // 2
    padded = cv2.copyMakeBorder(paper, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    bare = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, square(2 * reach + 1))
    bare = bare[reach:-reach, reach:-reach]
    # The floor keeps the grain of a dark desk from being magnified into strokes.
    darkness = cv2.divide(bare - paper, np.maximum(bare, max(32, int(bare.max()) // 2)), scale=255)
    if min(darkness.shape) < _SCENE:
        return cv2.subtract(darkness, np.full_like(darkness, _quantile(darkness, 0.4)))
    return _without_texture(darkness, thickest)


def _without_texture(darkness: Plane, thickest: int) -> Plane:
    """Paper is bare in most of any patch. Where that fails, as on a wooden desk, little is left."""
    step = max(1, thickest // 6)
    usual = cv2.medianBlur(np.ascontiguousarray(darkness[::step, ::step]), 19)
    paper = _quantile(usual, 0.3)
    excess = cv2.dilate(usual, square(3)).astype(np.int16) - paper
    offset = np.minimum(paper + 3 * np.maximum(excess - 1 - paper // 3, 0), 255).astype(np.uint8)
    return cv2.subtract(darkness, cv2.resize(offset, darkness.shape[::-1]))


def _marks(darkness: Plane, light: bool, flat: bool) -> Marks | None:
    grain = 0 if flat else _grain(darkness)
    darkness, ruling = remove_ruling(darkness, round(min(max(2.5 * grain, 8), 24)))
    faintest = max(_FAINTEST, min(_CLEAR_OF_GRAIN * grain, 50), min(0.7 * ruling, 70))
    if min(darkness.shape) >= _SCENE:
        faintest = max(faintest, 4.5 * grain)  # among so many pixels, noise alone reaches this far
    above = np.cumsum(_histogram(darkness)[::-1])[::-1]  # how many pixels are at least this dark
    peak = int((above >= max(3, max(darkness.shape) // 40)).sum()) - 1
    if peak < faintest:
        return None
    level = int((above >= 0.25 * above[peak // 2]).sum()) - 1
    edge = 0.2 * level if flat else max(0.3 * level, min(3.5 * grain, 0.5 * level), 0.6 * faintest)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((darkness > edge).view(np.uint8))
    if (printed := _faint_web(darkness, labels, stats, level)) is not None:
        ruling, edge = max(ruling, printed), min(1.45 * printed, 0.65 * level)
        _, labels, stats, _ = cv2.connectedComponentsWithStats((darkness > edge).view(np.uint8))
    core = darkness >= min(max(0.45 * level, faintest, 1.15 * edge, min(1.5 * ruling, 0.7 * level)), peak)
    ids = np.flatnonzero(np.bincount(labels[core].astype(np.intp), minlength=len(stats))[1:]) + 1
    if len(ids) == 0:
        return None
    stroke = float(np.median(_centre_lines(core, darkness)[0]))  # a blot hardly moves the median
    narrow, wide = np.sort(stats[ids, 2:4], axis=1).T
    punched = (narrow > _HOLE * stroke) & (wide < 1.3 * narrow) & (stats[ids, 4] > 0.72 * narrow * wide)
    ids = ids if punched.all() else ids[~punched]
    boxes = np.hstack([stats[ids, :2], stats[ids, :2] + stats[ids, 2:4]])
    return Marks(light, flat, ruling, darkness, level, edge, stroke, labels, ids, boxes, stats[ids, 4])


def _grain(darkness: Plane) -> float:
    """One deviation of bare paper. Its darker half is what lies above zero."""
    sample = darkness[::3, ::3]
    return _quantile(sample[sample > 0], 0.35) / 0.45 - 1 if sample.any() else 0


def _faint_web(darkness: Plane, labels: Plane, stats: Plane, level: int) -> int | None:
    """The darkness of ruling that was too curled to remove, if it is fainter than the pen."""
    vast = stats[:, 2:4].max(axis=1) > max(0.3 * max(darkness.shape), 150)
    vast[0] = False
    if not vast.any():
        return None
    web = darkness[::2, ::2][vast.take(labels[::2, ::2])]
    printed = int(np.median(web)) if len(web) else level
    return printed if printed < 0.55 * level else None


def _histogram(values: Plane) -> NDArray[Any]:
    return cv2.calcHist([values], [0], None, [256], [0, 256]).ravel()


def _quantile(values: Plane, share: float) -> int:
    return int(np.searchsorted(np.cumsum(_histogram(values)), share * values.size))
