"""Where the ink is in a drawing or a photo, whatever the paper, the light and the ruling.

Darkness is the share of the paper's light that is missing, out of 255. Grain is one standard deviation of the
darkness of bare paper.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Original
from tellapart.imaging.decoding import decode, decode_image, measure_extent, read_header
from tellapart.imaging.levels import choose_levels
from tellapart.ink.ground import find_ground
from tellapart.ink.planes import Box, Components, Plane, find_components, median, quantile, rescale, square
from tellapart.ink.ruling import remove_ruling
from tellapart.ink.thresholds import (
    core_threshold,
    edge_over_ruling,
    edge_threshold,
    faintest_ink,
    ink_levels,
    measure_grain,
    ruling_threshold,
)

_SCENE = 300  # pixels; a smaller photo is taken to show paper alone
_BLUR = 0.7  # pixels; enough to calm a photo's noise
# Darkness is a share of at least this much light, or a dark ground's grain would be magnified into strokes.
_DIMMEST_DRAWING = 64
_DIMMEST_PHOTO = 32
_BARE_QUANTILE = 0.4  # of a small photo's darkness: that of its paper
_PATCH = 19  # samples across a patch whose texture is measured
_SAMPLES_PER_STROKE = 6  # across the thickest stroke
_PLAIN_QUANTILE = 0.3  # of the patches' textures: that of the paper
_TEXTURE_PEAKS = 3  # a texture's darkest points, in multiples of its median

# In widths of a stroke.
_BROAD = 4  # a wider shape is ink only if it is as dark as the pen
_BLOT = 12  # nothing wider is ink
_HOLE = 5  # a wider disc is a punched hole

_AS_DARK = 0.8  # of the pen's darkness
_ROUND = 1.3  # a disc's longer side over its shorter
_DISC_FILL = 0.72  # of its box; a true disc fills 0.79
_WEB_SHARE = 0.3  # of the picture's longer side; ruling that is left spans more
_WEB_PIXELS = 150  # and more than this
_DARKEST_WEB = 0.55  # of the pen's darkness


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

    def mask(self, chosen: NDArray[np.intp], box: Box) -> Plane:
        """1 on the chosen marks, within a box."""
        left, top, right, bottom = box
        table = np.zeros(self.ids.max() + 2, np.uint8)
        table[self.ids[chosen]] = 1
        return table.take(self.labels[top:bottom, left:right], mode="clip")


def decode_grey(original: Original, side: int) -> Plane:
    """The picture in grey, shrunk if it has more than `side` x `side` pixels."""
    # Ink is found by its contrast, so a 16-bit picture can be scaled by its own values.
    levels = choose_levels([measure_extent(original)]) if read_header(original).deep else None
    if isinstance(original, np.ndarray):
        pixels = decode(original, levels=levels)
        grey = pixels[..., 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    else:
        least = side * 3 // 5  # lets a JPEG be decoded at a half or a quarter of its size
        grey = np.asarray(decode_image(original, (least, least), levels).convert("L"))
    scale = side / grey.size**0.5
    return rescale(grey, scale) if scale < 1 else np.ascontiguousarray(grey)


def find_marks(grey: Plane, thickest: int) -> Marks | None:
    """None if the picture is blank. In a photo, dark areas over `thickest` pixels across count as shadow."""
    light, ground = find_ground(grey)
    paper = ~grey if light else grey
    if ground is not None:
        missing = cv2.subtract(np.full_like(paper, ground), paper)
        darkness = cv2.convertScaleAbs(missing, alpha=255 / max(ground, _DIMMEST_DRAWING))
        return _marks(darkness, light, flat=True)
    smooth = cv2.GaussianBlur(paper, (3, 3), _BLUR)
    marks = _marks(_darkness(smooth, thickest), light, flat=False)
    if marks and _BLOT * marks.stroke < thickest and _holds_a_shadow(marks):
        thickest = round(_BROAD * marks.stroke) + 5  # with room for the stroke's blur
        return _marks(_darkness(smooth, thickest), light, flat=False)
    return marks


def _darkness(paper: Plane, thickest: int) -> Plane:
    """The darkness of a photo, against the bare paper around each pixel."""
    reach = thickest // 2
    padded = cv2.copyMakeBorder(paper, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    bare = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, square(2 * reach + 1))[reach:-reach, reach:-reach]
    darkest, lightest = cv2.minMaxLoc(bare)[:2]
    dimmest = max(_DIMMEST_PHOTO, int(lightest) // 2)
    light = bare if darkest >= dimmest else np.maximum(bare, dimmest)
    darkness = cv2.divide(cv2.subtract(bare, paper), light, scale=255)
    if min(darkness.shape) < _SCENE:
        return cv2.subtract(darkness, np.full_like(darkness, quantile(darkness, _BARE_QUANTILE)))
    return _without_texture(darkness, thickest)


def _without_texture(darkness: Plane, thickest: int) -> Plane:
    """Take away the paper's own darkness, and much more where a patch is rough, as on a wooden desk."""
    step = max(1, thickest // _SAMPLES_PER_STROKE)
    texture = cv2.medianBlur(np.ascontiguousarray(darkness[::step, ::step]), _PATCH)
    paper = quantile(texture, _PLAIN_QUANTILE)
    roughest_paper = paper + paper // 3 + 1
    excess = np.maximum(cv2.dilate(texture, square(3)).astype(np.int16) - roughest_paper, 0)
    offset = np.minimum(paper + _TEXTURE_PEAKS * excess, 255).astype(np.uint8)
    return cv2.subtract(darkness, cv2.resize(offset, darkness.shape[::-1]))


def _marks(darkness: Plane, light: bool, flat: bool) -> Marks | None:
    """Threshold twice: a mark is connected ink above a low threshold, with a core above a high one."""
    grain = 0 if flat else measure_grain(darkness)
    darkness, ruling = remove_ruling(darkness, ruling_threshold(grain))
    faintest = faintest_ink(grain, ruling, large=min(darkness.shape) >= _SCENE)
    peak, level = ink_levels(darkness)
    if peak < faintest:
        return None

    edge = edge_threshold(level, grain, faintest, flat)
    parts = find_components(darkness > int(edge))
    if (printed := _leftover_ruling(darkness, parts, level)) is not None:
        ruling, edge = max(ruling, printed), edge_over_ruling(level, printed)
        parts = find_components(darkness > int(edge))

    core = darkness >= min(core_threshold(level, faintest, edge, ruling), peak)
    has_core = np.zeros(len(parts.areas), bool)
    has_core[parts.labels[core]] = True
    has_core[0] = False  # the ground
    (ids,) = has_core.nonzero()
    if len(ids) == 0:
        return None

    widths, _ = _centre_lines(core, darkness)
    stroke = median(widths)  # a blot hardly moves it
    ids = _without_punched_holes(ids, parts, stroke)
    boxes, areas = parts.boxes[ids], parts.areas[ids]
    return Marks(light, flat, ruling, darkness, level, edge, stroke, parts.labels, ids, boxes, areas)


def _leftover_ruling(darkness: Plane, parts: Components, level: int) -> int | None:
    """The darkness of ruling that was too curled to remove, if it is fainter than the pen."""
    sizes = parts.boxes[:, 2:] - parts.boxes[:, :2]
    vast = sizes.max(axis=1) > max(_WEB_SHARE * max(darkness.shape), _WEB_PIXELS)
    vast[0] = False  # the ground
    if not np.count_nonzero(vast):
        return None
    web = darkness[::2, ::2][vast.take(parts.labels[::2, ::2])]
    printed = int(median(web)) if len(web) else level
    return printed if printed < _DARKEST_WEB * level else None


def _without_punched_holes(ids: NDArray[np.intp], parts: Components, stroke: float) -> NDArray[np.intp]:
    """The parts that are not solid discs, or all of them if there is nothing else."""
    left, top, right, bottom = parts.boxes[ids].T
    width, height = right - left, bottom - top
    narrow, wide = np.minimum(width, height), np.maximum(width, height)
    solid = parts.areas[ids] > _DISC_FILL * narrow * wide
    punched = solid & (narrow > _HOLE * stroke) & (wide < _ROUND * narrow)
    writing: NDArray[np.intp] = ids[~punched]
    return writing if len(writing) else ids


def _holds_a_shadow(marks: Marks) -> bool:
    """Whether something much wider than the pen was taken for ink. A loop that has filled in is as dark."""
    widths, darkness = _centre_lines(marks.darkness > int(marks.edge), marks.darkness)
    broad = widths > _BROAD * marks.stroke
    if not broad.any():
        return False
    return bool(widths.max() > _BLOT * marks.stroke or darkness[broad].min() < _AS_DARK * marks.level)


def _centre_lines(mask: NDArray[np.bool_], darkness: Plane) -> tuple[NDArray[np.float32], Plane]:
    """The width and the darkness at each point along the middle of the shapes."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    within = np.s_[top : top + height, left : left + width]
    padded = cv2.copyMakeBorder(mask[within].view(np.uint8), 1, 1, 1, 1, 0)
    depth = cv2.distanceTransform(padded, cv2.DIST_L2, 3)
    middle = (depth >= cv2.dilate(depth, square(3)))[1:-1, 1:-1] & mask[within]
    return 2 * depth[1:-1, 1:-1][middle] - 0.5, darkness[within][middle]
