"""The one reader of files that hold arrays: npz, HDF5, MATLAB, IDX and CIFAR.

The module of each such format lists a file's arrays, with `arrays(node, options)`. This one finds the images
among them, part by part, and `array_labels.py` finds their labels.
"""

import math
import re
from pathlib import Path

import numpy as np

from tellapart.core.dataset import Dataset, Part
from tellapart.core.errors import DataError
from tellapart.formats.ambiguity import AmbiguousDataError, Remedy
from tellapart.formats.building import build, in_part, join
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import is_plain_part
from tellapart.formats.records.array_labels import is_class_list, with_class_names, with_labels
from tellapart.formats.records.emnist import set_upright
from tellapart.formats.records.label_files import arrays_in, file_beside, with_labels_beside
from tellapart.formats.records.shapes import MOST_CHANNELS, array_images, square_shape
from tellapart.formats.records.stored_array import Array, find_array, listed
from tellapart.formats.registry import IDX, MATLAB, format_of
from tellapart.formats.storage.nodes import Node
from tellapart.formats.tables import columns


def holds_pixels(node: Node, options: ReadOptions) -> bool:
    """In a folder, flat rows that are no square are more likely embeddings than images."""
    arrays = arrays_in(node, options)
    for array in arrays:
        if array.may_be_images:
            values_each = array.shape[0 if _runs_along_last_axis(array, arrays, node, options) else 1]
            if len(array.shape) > 2 or options.shape or square_shape(values_each):
                return True
    return False


def labels_file(node: Node, options: ReadOptions) -> Node | None:
    has_only_images = all(array.may_be_images for array in arrays_in(node, options))
    return file_beside(node, options) if has_only_images else None


def read(node: Node, options: ReadOptions) -> Dataset:
    format, arrays = format_of(node), arrays_in(node, options)
    if not any(array.may_be_images for array in arrays):
        raise DataError(
            f"{node.source} holds no array of images. This {format.name} file has {listed(arrays)}. "
            'Give the file of images, or its folder; or save all pixels as one array of numbers, "images".'
        )
    class_lists = [array for array in arrays if is_class_list(array)]
    by_part: dict[Part, list[Array]] = {}
    for array in arrays:
        if array not in class_lists:
            by_part.setdefault(_part_of(array, options), []).append(array)

    datasets = []
    for part, group in sorted(by_part.items()):
        if any(array.may_be_images for array in group):
            datasets.append(in_part(_read_part(node, group, options, is_whole=len(by_part) == 1), part))
        elif options.purpose != "predict":
            _refuse_row_numbers(group, node.source)
    dataset = join(node, datasets)
    if class_lists and options.classes is None:
        dataset = with_class_names(dataset, class_lists[0], counts_from_one=format is MATLAB)
    return set_upright(dataset, node, options, may_be_emnist=format in (IDX, MATLAB))


def _part_of(array: Array, options: ReadOptions) -> Part:
    """`x_test` belongs to the test part, but `is_test` is a column about the images that have no part."""
    if len(array.sizes) == 1 and not array.may_be_images:
        is_flag = is_plain_part(array.name) and array.load().dtype == bool
        if is_flag or columns.is_split(array.name) or array.name == options.split_column:
            return Part.TRAIN
    return array.part or Part.TRAIN


def _refuse_row_numbers(arrays: list[Array], where: str) -> None:
    """These are the arrays of a part that has no images of its own."""
    for array in arrays:
        if array.is_numeric and re.fullmatch(r"(idx|ind|id|row)\w*|", array.role):
            raise DataError(
                f'{where}: "{array.name}" seems to pick the rows of a part, which is not understood. Save '
                'an array "split" with train, val or test for each image, or save x_test and y_test.'
            )


def _read_part(node: Node, arrays: list[Array], options: ReadOptions, is_whole: bool) -> Dataset:
    format = format_of(node)
    images, rivals = _choose_images(arrays, options, node.source)
    others = [array for array in arrays if array is not images and array.shape and len(array.sizes) <= 2]
    where = f"{node.source}:{images.name}" if images.name else node.source

    values, notes = images.load(), []
    if _runs_along_last_axis(images, others, node, options):
        values = np.moveaxis(values, -1, 0)
        notes.append(
            f"{where} is {images.shape}, and was read as {len(values):,} images along its last axis."
        )
    if values.ndim == 2 and format is MATLAB and options.transpose is None:
        notes.append(f"{where} was read row by row. If the images look mirrored, give --transpose.")
    if unread := [array for array in arrays if array.may_be_images and array is not images]:
        notes.append(f"{where} was read, and not {listed(unread)}. To choose, give --images NAME.")
    is_shaped = values.ndim > 2  # a shared --shape is then meant for the other data
    pixels = array_images(values, None if is_shaped and options.shared else options.dimensions(), where)
    sources = [f"{where}:{row}" for row in range(1, len(pixels) + 1)]
    dataset = build(node, format.name, pixels, sources=sources, notes=notes)

    if is_whole and not others:
        dataset = with_labels_beside(dataset, node, options)
    else:
        dataset = with_labels(dataset, others, options, where, node)
    if rivals and (images.is_named_images or not dataset.classes):
        stacks = [array for array in [images, *rivals] if not array.is_one_picture]
        raise AmbiguousDataError(
            f"{node.source} has several arrays of images: {listed([images, *rivals])}. To read all, save "
            "them as one array, with an array of their labels.",
            [Remedy(f"read {array.name} alone", ["--images", array.name]) for array in stacks[:4]],
        )
    return dataset


def _runs_along_last_axis(images: Array, arrays: list[Array], node: Node, options: ReadOptions) -> bool:
    """Whether the images are H x W x C x N, as is usual in MATLAB, and not N x H x W x C."""
    label_counts = {size for array in arrays if not array.may_be_images for size in array.sizes}
    asked, is_matlab = options.dimensions(), format_of(node) is MATLAB

    def evidence(count: int, image: tuple[int, ...]) -> tuple[bool, ...]:
        """That there are `count` images of this shape. The strongest comes first."""
        has_channels = len(image) != 3 or min(image[0], image[2]) <= MOST_CHANNELS
        is_as_asked = asked is not None and image in (asked[: len(image)], (math.prod(asked),))
        is_square = square_shape(image[0]) is not None if len(image) == 1 else image[0] == image[1]
        return has_channels, is_as_asked, count in label_counts, is_matlab and is_square

    shape = images.shape
    first, last = evidence(shape[0], shape[1:]), evidence(shape[-1], shape[:-1])
    return last > first or (last == first and is_matlab and len(shape) > 2)


def _choose_images(arrays: list[Array], options: ReadOptions, where: str) -> tuple[Array, list[Array]]:
    """The array of images, and any others that have as good a claim but for their size."""
    candidates = [array for array in arrays if array.may_be_images]
    if options.images is not None and (asked := find_array(candidates, Path(options.images).as_posix())):
        return asked, []
    options.refuse(["images"], where, f"its only images are {listed(candidates)}")

    def claim(array: Array) -> tuple[bool, int]:
        return array.is_named_images, len(array.shape)

    best = max(candidates, key=lambda array: (claim(array), math.prod(array.shape)))
    return best, [array for array in candidates if array is not best and claim(array) == claim(best)]
