"""Where PyTorch does its work."""

import os

from tellapart.core.errors import UsageError
from tellapart.core.team import Team

DEVICES = ("auto", "cpu", "cuda", "mps")


def choose_device(asked: str, team: Team | None = None) -> str:
    """`auto` is a CUDA GPU if there is one. The ranks on one machine take its GPUs in turn."""
    if asked not in DEVICES:
        raise UsageError(f"There is no device {asked!r}. Choose from: {', '.join(DEVICES)}.")
    if asked == "cpu":
        return "cpu"  # without the cost of importing torch
    import torch

    present = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    device = asked if asked != "auto" else "cuda" if present["cuda"] else "cpu"
    if not present[device]:
        raise UsageError(f"This computer has no {device} device that PyTorch can use. Use --device cpu.")
    if team and device == "mps":
        raise UsageError("PyTorch cannot share work on mps between ranks. Use --device cpu, or no torchrun.")
    if team and device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    return device
