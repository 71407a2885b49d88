"""MATLAB files: version 7.3 through h5py, and earlier ones through SciPy. Arrays keep MATLAB's axis order."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.errors import MissingExtraError
from tellapart.formats.options import ReadOptions
from tellapart.formats.records import hdf5
from tellapart.formats.records.stored_array import Array
from tellapart.formats.registry import head_of
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import StoredBytes, check_expansion

_NUMERIC_CLASSES = ("double", "single", "int", "uint", "logical")


def arrays(node: Node, options: ReadOptions) -> list[Array]:
    """MATLAB gives a vector two axes, and a row of labels would then pass for one flat image."""
    return [
        replace(array, shape=array.sizes) if len(array.sizes) == 1 else array for array in _variables(node)
    ]


def _variables(node: Node) -> list[Array]:
    if head_of(node).startswith(b"MATLAB 7.3"):
        # "#refs#" holds the contents of cells.
        variables = [each for each in hdf5.datasets(node) if not each[0].startswith("#")]
        with reasons(node.source):
            return [_from_hdf5(*each) for each in variables if "MATLAB_empty" not in each[1].attrs]
    try:
        from scipy.io import loadmat, whosmat
    except ImportError as error:
        raise MissingExtraError(f"Reading {node.source}, a MATLAB file,", "arrays") from error
    store = StoredBytes.of(node)

    @cache
    def load(name: str) -> Any:
        with reasons(node.source):
            return loadmat(store.open(), variable_names=[name], mat_dtype=True)[name]

    with reasons(node.source):
        variables = whosmat(store.open())
        check_expansion(sum(math.prod(shape) for _, shape, _ in variables), store.size)
    found = []
    for name, shape, kind in variables:
        if kind.startswith(_NUMERIC_CLASSES):
            found.append(Array(name, shape, True, partial(load, name)))
        else:
            found += _from_scipy(name, load(name))
    return found


def _from_scipy(name: str, value: Any) -> Iterator[Array]:
    """The arrays in a loaded variable: itself, or the fields of a struct."""
    if not isinstance(value, np.ndarray) or not value.size:
        return
    if value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _from_scipy(f"{name}/{field}", value[field].item())
    elif value.dtype.kind == "U":
        yield Array.holding(name, np.char.rstrip(value))  # MATLAB pads rows of text with spaces
    elif value.dtype.kind != "O":
        yield Array.holding(name, value)
    elif all(isinstance(cell, np.ndarray) and cell.size == 1 for cell in value.flat):
        yield Array.holding(name, np.array([cell.item() for cell in value.flat]))


def _from_hdf5(name: str, dataset: Any, load: Callable[[], NDArray[Any]]) -> Array:
    """HDF5 has MATLAB's axes in reverse, text as numbers, and cells as references."""
    kind = dataset.attrs.get("MATLAB_class")
    if kind == b"char":
        return Array.holding(name, np.array([_text(row) for row in load().T]))
    if kind == b"cell":
        cells = (dataset.file[reference] for reference in dataset[()].flat)
        texts = [_text(cell[()]) for cell in cells if cell.attrs.get("MATLAB_class") == b"char"]
        return Array.holding(name, np.array(texts, str))
    if kind == b"logical":
        return Array(name, dataset.shape[::-1], True, lambda: load().T.view(bool))
    return Array(name, dataset.shape[::-1], dataset.dtype.kind in "buif", lambda: load().T)


def _text(characters: NDArray[Any]) -> str:
    return characters.astype("<u2").tobytes().decode("utf-16-le", "replace").rstrip("\0 ")
