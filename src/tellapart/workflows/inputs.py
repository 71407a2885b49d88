"""Turning whatever the user passed into a `Dataset`."""

import os
from typing import Any, TypeGuard

from tellapart import formats
from tellapart.core.dataset import Dataset
from tellapart.core.events import Listener, Note


def is_path(value: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


def open_data(
    data: Any, labels: Any, options: formats.ReadOptions, listener: Listener, groups: Any = None
) -> Dataset:
    """`data` is a path, or images in memory; their labels come beside them or in a pair with them.

    `groups` names the object, patient or batch of each image.
    """
    if groups is not None:
        return formats.with_groups(open_data(data, labels, options, listener), groups)
    if isinstance(data, Dataset):
        return data
    if labels is None and isinstance(data, tuple) and len(data) == 2:
        data, labels = data
    dataset = (
        formats.read(os.fspath(data), options)
        if is_path(data) and labels is None
        else formats.from_memory(data, labels, options)
    )
    for note in dataset.notes:
        listener(Note(note))
    return dataset
