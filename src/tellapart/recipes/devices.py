"""Where PyTorch does its work."""

import os
import warnings

from tellapart.core.errors import UsageError, cause_of
from tellapart.core.extras import is_installed, require_training
from tellapart.core.team import Team

DEVICES = ("auto", "cpu", "cuda", "mps")


def choose_device(asked: str, team: Team | None = None) -> str:
    """The device to use when the user `asked` for one of `DEVICES`. Refuses one that cannot work here.

    `auto` is a CUDA GPU if one works, or else the CPU. In a `team`, a machine's ranks take its GPUs in turn.
    """
    if asked not in DEVICES:
        raise UsageError(f"There is no device {asked!r}. Choose from: {', '.join(DEVICES)}.")
    if asked == "cpu":
        return "cpu"  # without the cost of importing torch
    if asked == "auto" and not is_installed("torch"):
        return "cpu"
    require_training(f"The {asked} device", needs=("torch",))
    fault = _mps_fault(team) if asked == "mps" else _cuda_fault(team)
    if asked == "auto":
        return "cpu" if fault else "cuda"
    if fault:
        raise UsageError(fault)
    return asked


def _cuda_fault(team: Team | None) -> str | None:
    """Why this process cannot use a CUDA GPU, if it cannot."""
    import torch

    if not torch.cuda.is_available():
        return "This computer has no cuda device that PyTorch can use. Use --device cpu."
    # A card counts as available even if this build has no kernels for it. Only running one shows that.
    try:
        with warnings.catch_warnings(action="ignore"):
            if team:
                torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
            torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        return (
            f"PyTorch {torch.__version__} cannot run on this GPU: {cause_of(error)}. "
            "Install a build of PyTorch that supports it, or use --device cpu."
        )
    return None


def _mps_fault(team: Team | None) -> str | None:
    """Why this process cannot use an Apple GPU, if it cannot."""
    import torch

    if not torch.backends.mps.is_available():
        return "This computer has no mps device that PyTorch can use. Use --device cpu."
    if team:
        return "PyTorch cannot share work on mps between ranks. Use --device cpu, or no torchrun."
    return None
