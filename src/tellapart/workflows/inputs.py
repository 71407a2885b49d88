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
    if not is_path(data) or labels is not None:
        dataset = formats.from_memory(data, labels, options)
    elif options.purpose == "predict" or not os.path.isdir(os.path.expanduser(data)):  # noqa: PTH111, PTH112
        dataset = formats.read(os.fspath(data), options)
    else:
        from tellapart.workflows.answered import read_with_answers  # brings in SQLite

        dataset = read_with_answers(os.fspath(data), options, listener)
    for note in dataset.notes:
        listener(Note(note))
    return dataset
