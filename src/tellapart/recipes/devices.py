"""Where PyTorch does its work."""

from tellapart.core.errors import UsageError

DEVICES = ("auto", "cpu", "cuda", "mps")


def choose_device(asked: str, recipe: str) -> str:
    """`auto` is a CUDA GPU if there is one."""
    if asked not in DEVICES:
        raise UsageError(f"There is no device {asked!r}. Choose from: {', '.join(DEVICES)}.")
    if asked == "cpu" or (asked == "auto" and recipe in ("mlp", "transfer")):
        return "cpu"  # without the cost of importing torch
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if asked == "auto":
        return "cuda" if present["cuda"] else "cpu"
    if not present[asked]:
        raise UsageError(f"This computer has no {asked} device that PyTorch can use. Use --device cpu.")
    return asked
