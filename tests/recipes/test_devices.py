"""Choosing a device, with stand-ins for the GPUs."""

import subprocess
import sys
import warnings

import pytest
import torch

from tellapart.core.errors import UsageError
from tellapart.core.team import Team
from tellapart.recipes.devices import choose_device


@pytest.fixture
def cards(monkeypatch):
    """A list that says, for each CUDA card, whether PyTorch has kernels for it."""
    working, current = [], [0]

    def ones(count, device):
        if not working[current[-1]]:
            warnings.warn("Found GPU0, which is of compute capability 6.1", stacklevel=1)
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore")
        return torch.tensor([1.0])

    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(working))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(working))
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    monkeypatch.setattr(torch, "ones", ones)
    return working


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("present", "chosen"), [([], "cpu"), ([True], "cuda"), ([False], "cpu")])
def test_auto_takes_only_a_card_that_works(present, chosen, cards):
    cards += present
    assert choose_device("auto") == chosen


def test_a_rank_tries_its_own_card_and_one_without_kernels_is_a_clear_error(cards, monkeypatch):
    cards += [True, False]
    assert choose_device("cuda") == "cuda"
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(UsageError, match=r"no kernel image.*--device cpu"):
        choose_device("cuda", Team(1, 2))


def test_training_works_after_the_newer_precision_setting_and_leaves_it_alone():
    code = """
import numpy as np, torch
from tellapart.recipes import lenet
from tellapart.core.splitting import Split
from tellapart.recipes.contract import Examples, Run

cudnn = torch.backends.cudnn
cudnn.conv.fp32_precision, cudnn.benchmark = "ieee", True
rows = np.arange(4)
examples = Examples(np.zeros((4, 32, 32, 3), np.uint8), rows % 2, 2, Split(rows, rows[:0], rows))
lenet.fit(examples, lenet.Settings(steps=1, batch=2), Run())
assert (cudnn.conv.fp32_precision, cudnn.benchmark, cudnn.deterministic) == ("ieee", True, False)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
