"""HDF5, through h5py. MATLAB's version 7.3 is HDF5 too."""

import math
from functools import partial
from typing import Any

from numpy.typing import NDArray

from tellapart.core.errors import DataError, MissingExtraError
from tellapart.core.scratch import allocate
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.stored_array import Array
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import StoredBytes, check_expansion


def arrays(node: Node, options: ReadOptions) -> list[Array]:
    found = []
    for name, dataset, load in datasets(node):
        if dataset.dtype.names:  # a table, with a field for each column
            table = load()
            found += [Array.holding(f"{name}/{field}", table[field]) for field in dataset.dtype.names]
        else:
            found.append(Array(name, dataset.shape, dataset.dtype.kind in "buif", load))
    return found


def datasets(node: Node) -> list[tuple[str, Any, partial[NDArray[Any]]]]:
    """The name of each array in the file, its h5py dataset, and a function that gives its values."""
    try:
        import h5py
    except ImportError as error:
        raise MissingExtraError(f"Reading {node.source}, an HDF5 or MATLAB file,", "arrays") from error

    store, found = StoredBytes.of(node), []

    def collect(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            found.append((name, item, partial(_load, item, store, node.source)))

    with reasons(node.source):
        h5py.File(store.path or store.open(), "r", locking=False).visititems(collect)
    return found


def _load(dataset: Any, store: StoredBytes, source: str) -> NDArray[Any]:
    with reasons(source):
        if dataset.external or dataset.is_virtual:
            raise DataError(f"the values of {dataset.name} lie in other files. Copy them into this one")
        check_expansion(math.prod(dataset.shape) * dataset.dtype.itemsize, store.size)
        if dataset.dtype.kind not in "buif" or not dataset.size:
            return dataset[()]
        if (start := dataset.id.get_offset()) is not None:  # stored in one piece, without compression
            return store.array(start, dataset.dtype, dataset.shape)
        values = allocate(dataset.shape, dataset.dtype)
        dataset.read_direct(values)
        return values
