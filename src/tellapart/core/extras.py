"""Naming the optional part of the install that a job needs."""

from importlib.util import find_spec

from tellapart.core.errors import MissingExtraError


def require_training(job: str) -> None:
    """Refuse `job` at once if the packages that learning needs are absent. Imports none of them."""
    if not all(map(find_spec, ("torch", "onnx", "numba", "safetensors", "sklearn"))):
        raise MissingExtraError(job, "train")
