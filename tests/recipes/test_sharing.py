from dataclasses import replace

import numpy as np
import pytest
import torch

from tellapart.core.events import Note
from tellapart.core.splitting import Split
from tellapart.core.team import Message, Team
from tellapart.recipes import lenet
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.loop import run_steps


class Bias:
    """A learner of one number, which knows nothing of ranks."""

    batch = 64
    guess_loss = 1.0

    def __init__(self):
        rows = np.arange(4)
        self.examples = Examples(np.zeros((4, 2, 2, 1), np.uint8), rows % 2, 2, Split(rows, rows[:0], rows))
        self.network = torch.nn.Identity()
        self.state = {"bias": torch.ones(())}

    def rate(self, step, steps):
        return 0.5

    def draw(self, step, steps):
        return {"rows": np.arange(4)}

    def learn(self, network, rows):
        return self.state["bias"].mul_(0.5).clone()


@pytest.mark.parametrize("job", [None, Message("lenet"), Message("not in the table")])
def test_without_join_rank_0_learns_alone(job, monkeypatch):
    monkeypatch.setattr(lenet, "RECIPE", replace(lenet.RECIPE, join=None))
    learner, events = Bias(), []
    if job:
        learner.job = lambda: job

    # No other rank exists, so sending anything would fail.
    run_steps(learner, 3, Run(team=Team(rank=0, size=2), listener=events.append), None)

    assert learner.state["bias"] == 1 / 8
    assert any(isinstance(event, Note) and "rank 0 trains alone" in event.text for event in events)
