"""Cropping each image to its ink, so that a few examples of a character stand for every size and place.

The crop is a box around the ink's centre of mass, a few standard deviations wide. The network also reads
the box, so size and place can still decide a class, as they do for `o` and `O`. Each step is here twice: in
PyTorch for learning, and as ONNX nodes for the model.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tellapart.core.dataset import Floats
from tellapart.model.graph import Graph

FAINT = 0.15  # of the strongest ink; what differs less from the ground is paper
REACH = 2.3  # standard deviations from the box's centre to its edge
LEAST_VARIANCE = 1e-3  # in half-sides squared, so that a dot is not enlarged without end
STEP = 1 / 256  # in half-sides; boxes are rounded to this, so that the order of a sum does not move them
BOX_VALUES = 4  # its centre's x and y, and half its width and height; all in half-sides of the image


def find_boxes(images: Tensor) -> Tensor:
    """N x 4, for N x C x H x W images. A blank image's box is about the whole of it."""
    amounts = (images - _ground(images)).sum(1).abs()
    amounts = (amounts - (FAINT * amounts.amax((1, 2), keepdim=True)).round()).relu()
    centres, variances = [], []
    for profile in (amounts.sum(1), amounts.sum(2)):  # across, then down
        shares = (profile + STEP) / (profile + STEP).sum(1, keepdim=True)
        places = _middles(profile.shape[1], images.device)
        centres.append((shares * places).sum(1, keepdim=True))
        variances.append((shares * (places - centres[-1]).square()).sum(1, keepdim=True))
    variance = torch.cat(variances, 1) + LEAST_VARIANCE
    # Each side goes halfway to the mean of both, so a flat character stays flatter than a round one.
    halves = REACH * (variance * variance.mean(1, keepdim=True)).sqrt().sqrt()
    return (torch.cat([*centres, halves], 1) / STEP).round() * STEP


def crop(images: Tensor, boxes: Tensor, grid: Tensor | None) -> Tensor:
    """Each image's box, stretched to the image's size. `grid` warps it too: see `augment.Warp`."""
    if grid is None:
        height, width = images.shape[2:]
        places = (_middles(side, images.device) for side in (width, height))
        grid = torch.stack(torch.meshgrid(*places, indexing="xy"), dim=2)
    centres, halves = boxes[:, None, None].split(2, dim=3)
    ground = _ground(images)
    return (
        functional.grid_sample(images - ground, centres + halves * grid, align_corners=False) + ground
    ).round()


def write_crop(graph: Graph, images: str, height: int, width: int) -> tuple[str, str]:
    """`crop` and `find_boxes`, as nodes. Resampling is two matrix products, which any runtime can do."""
    add = graph.add
    border = np.ones((1, 1, height, width), np.float32)
    border[..., 1:-1, 1:-1] = 0
    on_border = add("ReduceSum", add("Mul", images, border), np.array([2, 3]))
    ground = add("Round", add("Div", on_border, border.sum()))
    ink = add("Sub", images, ground)
    boxes = _write_boxes(graph, ink, height, width)

    x, y, half_width, half_height = (
        add("Reshape", add("Slice", boxes, *np.array([[n], [n + 1], [1]])), np.array([-1, 1, 1, 1]))
        for n in range(BOX_VALUES)
    )
    down = _write_resampling(graph, y, half_height, height)
    across = add("Transpose", _write_resampling(graph, x, half_width, width), perm=[0, 1, 3, 2])
    return add("Round", add("Add", add("MatMul", add("MatMul", down, ink), across), ground)), boxes


def _write_boxes(graph: Graph, ink: str, height: int, width: int) -> str:
    add, row = graph.add, np.array([1])
    amounts = add("Abs", add("ReduceSum", ink, row))
    faint = add("Round", add("Mul", add("ReduceMax", amounts, np.array([2, 3])), np.float32(FAINT)))
    amounts = add("Relu", add("Sub", amounts, faint))
    centres, variances = [], []
    for summed_axis, side in ((2, width), (3, height)):
        profile = add("Flatten", add("ReduceSum", amounts, np.array([summed_axis])))
        profile = add("Add", profile, np.float32(STEP))
        shares = add("Div", profile, add("ReduceSum", profile, row))
        places = _middles(side).numpy()[None]
        centres.append(add("ReduceSum", add("Mul", shares, places), row))
        offsets = add("Sub", centres[-1], places)
        variances.append(add("ReduceSum", add("Mul", shares, add("Mul", offsets, offsets)), row))
    variance = add("Add", add("Concat", *variances, axis=1), np.float32(LEAST_VARIANCE))
    blended = add("Mul", variance, add("ReduceMean", variance, row))
    halves = add("Mul", add("Sqrt", add("Sqrt", blended)), np.float32(REACH))
    steps = add("Round", add("Div", add("Concat", *centres, halves, axis=1), np.float32(STEP)))
    return add("Mul", steps, np.float32(STEP))


def _write_resampling(graph: Graph, centre: str, half: str, side: int) -> str:
    """N x 1 x side x side: along one axis, how much each new pixel takes from each old one."""
    add = graph.add
    middles: Floats = _middles(side).numpy()
    sources = add("Add", add("Mul", half, middles.reshape(1, 1, side, 1)), centre)
    distances = add("Abs", add("Sub", sources, middles.reshape(1, 1, 1, side)))
    return add("Relu", add("Add", add("Mul", distances, np.float32(-side / 2)), np.float32(1)))


def _ground(images: Tensor) -> Tensor:
    """N x C x 1 x 1: the mean of each image's border, as a whole number."""
    inside = images[..., 1:-1, 1:-1]
    total = images.sum((2, 3), keepdim=True) - inside.sum((2, 3), keepdim=True)
    return (total / (images[0, 0].numel() - inside[0, 0].numel())).round()


def _middles(side: int, device: torch.device | str = "cpu") -> Tensor:
    """Where the pixels along a side are, in half-sides from its middle."""
    return (torch.arange(side, dtype=torch.float32, device=device) + 0.5) * 2 / side - 1
