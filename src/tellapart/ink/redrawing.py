"""Redrawing the ink of a drawing or a photo in the form of a model's training images."""

import cv2
import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Original, Pixels
from tellapart.imaging.preparation import Ink, Preparation
from tellapart.ink.finding import Marks, decode_grey, find_marks
from tellapart.ink.judging import is_ink
from tellapart.ink.margins import is_drawing, with_margin
from tellapart.ink.measuring import measure_ink
from tellapart.ink.planes import Plane, enclose, rescale, square

Amounts = NDArray[np.float32]  # H x W: from 0, no ink, to 1, full ink

_WORKING_SIDE = 1000  # a photo is searched at this size, where a ballpoint on a whole sheet still shows
_FINE = 112  # strokes are thickened with the character about this large
_SOFTNESS = 0.6  # pixels of blur; training images were resampled, and harder edges would look unfamiliar
_DARKEST_RULING = 0.6  # of the pen's darkness
_THUMBNAIL = 32  # pixels
_CROP = 300  # pixels; a narrower picture may be all character
_MOST_MARKS = 20  # in one character
_THICKEST_PIXELS = 9  # a stroke may be this wide, or a quarter of the picture
_TINY_PIXELS = 7  # a smaller mark is a speck,
_TINY_DIVISOR = 40  # and so is one under the picture's longer side over this
_LEAST_SHARE = 0.3  # of the ink, that a character among many marks must have
_SLIVER = 0.04  # of the picture's side
_FULL_INK_PERCENTILE = 60  # among a character's darker pixels
_TRACE = 0.1  # of the usual contrast; what differs more from the ground is part of the image
_FILLS_FRAME = 0.95

_THIN = 0.8  # of the training images' stroke width; a finer pen is thickened
_THIN_OUTLINE = 0.3  # of full ink: where a fine stroke ends
_BROAD_OUTLINE = 0.4

_EDGE_WEIGHT = 0.1  # of a mark at a photo's edge, which may be desk or margin
# A mark belongs to a character if it is (nearer than, heavier than) either pair. Distances are in sizes of
# the character, and weights are shares of its heaviest mark.
_BELONGING = ((0.3, 0.025), (1, 0.15))


def redraw(original: Original, preparation: Preparation) -> Pixels | None:
    """The picture's ink in the model's form, or None if it holds none or is not a picture of ink."""
    grey = decode_grey(original, _WORKING_SIDE)
    if _is_framed(grey, preparation):
        return None
    marks = _find_marks(grey)
    amounts = _inked_character(grey, marks)
    if _needs_a_margin(grey, marks, found=amounts is not None):
        roomy = with_margin(grey)
        whole = _inked_character(roomy, _find_marks(roomy))
        amounts = amounts if whole is None else whole
    return None if amounts is None else draw(amounts, preparation)


def _find_marks(grey: Plane) -> Marks | None:
    return find_marks(grey, thickest=max(_THICKEST_PIXELS, min(grey.shape) // 4))


def _inked_character(grey: Plane, marks: Marks | None) -> Amounts | None:
    """The picture's one character, if it has one and that is ink."""
    if marks is None:
        return None
    chosen = _character(marks)
    amounts = cut_out(marks, chosen)
    tiny = max(amounts.shape) < max(_TINY_PIXELS, max(grey.shape) / _TINY_DIVISOR)
    one_of_many = (
        len(marks.areas) > _MOST_MARKS and marks.areas[chosen].sum() < _LEAST_SHARE * marks.areas.sum()
    )
    if tiny or one_of_many or len(chosen) > _MOST_MARKS or _hugs_an_edge(marks, chosen):
        return None
    return amounts if is_ink(grey, marks, chosen, amounts) else None


def _needs_a_margin(grey: Plane, marks: Marks | None, found: bool) -> bool:
    """Whether the picture's edge may have hidden a part of the character, or all of it."""
    flat = marks is not None and marks.flat
    if is_drawing(grey):
        # With ink along its border, a drawing is taken for a photo, or its straight strokes for ruling.
        return not (flat and found) or (marks is not None and marks.ruled)
    if max(grey.shape) <= _THUMBNAIL:
        return False  # with a margin, the dark parts of so small a photo pass for ink
    if marks is None:
        return min(grey.shape) < _CROP
    if found and marks.ruled:
        # Such dark ruling was a stroke. A margin would spoil real ruling.
        return marks.ruling > _DARKEST_RULING * marks.level
    if found and flat:
        return False  # on an even ground every stroke shows
    chosen = _character(marks)
    if min(grey.shape) >= _CROP and _hugs_an_edge(marks, chosen):
        return False
    (left, top, right, bottom), (height, width) = enclose(marks.boxes[chosen]), grey.shape
    return min(left, top, width - right, height - bottom) <= 2 * marks.stroke


def cut_out(marks: Marks, chosen: NDArray[np.intp]) -> Amounts:
    """The chosen marks alone, in their box."""
    left, top, right, bottom = box = enclose(marks.boxes[chosen])
    darkness = marks.darkness[top:bottom, left:right] * cv2.dilate(marks.mask(chosen, box), square(3))
    level = np.percentile(darkness[darkness >= darkness.max() / 2], _FULL_INK_PERCENTILE)
    return np.minimum(darkness / np.float32(level), 1)


def draw(amounts: Amounts, preparation: Preparation, softness: float = _SOFTNESS) -> Pixels:
    """Bring a cut-out character to the training images' stroke width, size, place and grey levels."""
    ink, height, width = preparation.ink, preparation.height, preparation.width
    assert ink is not None
    amounts = _restroke(amounts, ink)
    scale = ink.size.usual / max(amounts.shape[0] / height, amounts.shape[1] / width)
    amounts = np.clip(rescale(amounts, scale), 0, None)
    centre = np.tensordot(np.indices(amounts.shape), amounts) / amounts.sum() + 0.5
    corner = np.rint(np.array([ink.y.usual * height, ink.x.usual * width]) - centre)
    top, left = np.clip(corner, 0, np.subtract((height, width), amounts.shape)).astype(int)
    frame: Plane = np.zeros((height, width), np.float32)
    frame[top : top + len(amounts), left : left + amounts.shape[1]] = amounts
    frame = cv2.GaussianBlur(frame, (3, 3), softness) if softness else frame
    frame = (frame / min(frame.max(), 1))[..., None].repeat(preparation.channels, axis=2)
    grey = ink.ground.usual + np.minimum(frame, 1) * ink.contrast.usual * (1 if ink.light else -1)
    return np.clip(np.rint(grey), 0, 255).astype(np.uint8)


def _hugs_an_edge(marks: Marks, chosen: NDArray[np.intp]) -> bool:
    """A sliver along a photo's edge is ruling that cuts a corner, or the edge of the sheet."""
    (left, top, right, bottom), (height, width) = enclose(marks.boxes[chosen]), marks.labels.shape
    return (
        not marks.flat and min(right / width, bottom / height, 1 - left / width, 1 - top / height) < _SLIVER
    )


def _is_framed(grey: Plane, preparation: Preparation) -> bool:
    """An image of the model's size and ground that fills its frame is another dataset's, not a drawing."""
    ink = preparation.ink
    if ink is None or grey.shape != (preparation.height, preparation.width):
        return False
    spans = np.abs(grey - np.float32(ink.ground.usual)) > _TRACE * ink.contrast.usual
    ground = measure_ink(grey[None], ink.light).ground[0]
    fills = max(spans.any(axis=0).mean(), spans.any(axis=1).mean()) > _FILLS_FRAME
    return bool(fills and ink.ground.least <= ground <= ink.ground.most)


def _restroke(amounts: Amounts, ink: Ink) -> Amounts:
    """Thicken a thin pen before shrinking, or its line would fade away. Thin a very broad one."""
    amounts = rescale(amounts, max(_FINE / max(amounts.shape), 1.0))
    measures = measure_ink(np.pad(np.clip(amounts * 255, 0, 255).astype(np.uint8), 1)[None], light=True)
    stroke = float(measures.stroke[0]) * ((amounts.shape[0] + 2) * (amounts.shape[1] + 2)) ** 0.5
    boldness, side = ink.stroke.usual / ink.size.usual, max(amounts.shape)
    grow = (boldness * side - stroke) / (1 - boldness) / 2
    if stroke < _THIN * boldness * side:
        mask = np.pad(amounts > _THIN_OUTLINE, round(grow))
        away = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)
        return np.clip(grow + 0.5 - away, 0, 1)
    if stroke > ink.stroke.most / ink.size.usual * side:
        depth = cv2.distanceTransform(np.pad(amounts > _BROAD_OUTLINE, 1).view(np.uint8), cv2.DIST_L2, 5)
        deepest = cv2.dilate(depth, square(round(stroke / 2) | 1))
        return np.clip(np.minimum(depth, depth - deepest + boldness * side / 2 + 1), 0, 1)
    return amounts


def _character(marks: Marks) -> NDArray[np.intp]:
    """The heaviest mark and those that belong with it: a 5's flag, an i's dot, the strokes of 三."""
    boxes, (height, width) = marks.boxes, marks.labels.shape
    at_edge = (boxes[:, :2] == 0).any(axis=1) | (boxes[:, 2:] == (width, height)).any(axis=1)
    weights = marks.areas if marks.flat else marks.areas * np.where(at_edge, _EDGE_WEIGHT, 1)
    share = weights / weights.max()
    chosen = weights == weights.max()
    for _ in range(_MOST_MARKS):
        box = np.array(enclose(boxes[chosen]))
        gaps = np.maximum(boxes[:, :2] - box[2:], box[:2] - boxes[:, 2:]).max(axis=1) / max(box[2:] - box[:2])
        belongs = chosen.copy()
        for furthest, lightest in _BELONGING:
            belongs |= (gaps < furthest) & (share > lightest)
        if (belongs == chosen).all():
            break
        chosen = belongs
    return np.flatnonzero(chosen)
