"""Telling whether the `train` extra is installed, and naming it when a job needs it."""

from collections.abc import Iterable
from importlib.util import find_spec

from tellapart.core.errors import MissingExtraError

ADD_TRAINING = 'pip install "tellapart[train]"'


def is_installed(module: str) -> bool:
    """Whether a top-level module could be imported. It is not imported, so this is quick."""
    return find_spec(module) is not None


def require_training(job: str, needs: Iterable[str] = ("torch", "numba")) -> None:
    """Refuse a `job`, such as "Tuning", if a module that it `needs` from the `train` extra is absent."""
    if not all(map(is_installed, needs)):
        raise MissingExtraError(job, "train")
