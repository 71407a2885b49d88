"""Sharing a learner's steps between ranks. Each learns from a slice of the batch that one would see."""

import warnings
from typing import TYPE_CHECKING

import torch
import torch.distributed as dist
from torch import Tensor, nn

from tellapart.core.events import Note
from tellapart.core.splitting import Split
from tellapart.core.team import Message, Team
from tellapart.recipes.contract import Examples, Run

if TYPE_CHECKING:
    from tellapart.recipes.loop import Draw, Learner

LEAST_SLICE = 8  # images; each rank's batch norm sees only its own


class Alone:
    """One rank's part in a run that it shares with no other."""

    def __init__(self, learner: "Learner") -> None:
        self.network: nn.Module = learner.network

    def start(self, step: int) -> int:
        """Bring every rank to rank 0's state, which may come from a checkpoint. Gives its step."""
        return step

    def own(self, draw: "Draw") -> "Draw":
        return draw

    def agree(self, losses: Tensor, steps: int) -> tuple[Tensor, int]:
        """The whole batches' losses, and the length of the run by rank 0's clock."""
        return losses, steps


class Shared(Alone):
    def __init__(self, learner: "Learner", team: Team) -> None:
        self._learner, self._team = learner, team
        # Batch norm's statistics steer no step, so `agree` is often enough to pool them.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch 2.11 has no other name
            self.network = nn.parallel.DistributedDataParallel(learner.network, broadcast_buffers=False)
        # The ranks' means are averaged, so a slice that is one image longer must count for more.
        self._weight = len(range(team.rank, learner.batch, team.size)) * team.size / learner.batch
        self.network.register_forward_hook(self._weigh)

    def _weigh(self, network: nn.Module, inputs: object, logits: Tensor) -> None:
        logits.register_hook(lambda slope: slope * self._weight)

    def start(self, step: int) -> int:
        for tensor in self._learner.state.values():
            dist.broadcast(tensor, 0)
        return _leaders(step)

    def own(self, draw: "Draw") -> "Draw":
        own = slice(self._team.rank, None, self._team.size)
        return {name: array if name == "rates" else array[own].copy() for name, array in draw.items()}

    def agree(self, losses: Tensor, steps: int) -> tuple[Tensor, int]:
        tensors = [losses.mul_(self._weight), *self._learner.network.buffers()]
        dist.all_reduce(pooled := torch.cat([tensor.cpu() for tensor in tensors]))
        for tensor, total in zip(tensors, pooled.split([len(tensor) for tensor in tensors]), strict=True):
            tensor.copy_(total / self._team.size)
        return losses, _leaders(steps)


def part_in(learner: "Learner", steps: int, run: Run) -> Alone:
    """Rank 0 first tells the others what to learn, and from which images."""
    if not (team := run.team):
        return Alone(learner)
    if not team.rank:
        if learner.batch < LEAST_SLICE * team.size:
            run.listener(Note(f"Batches of {learner.batch} are too small to share, so rank 0 trains alone."))
            return Alone(learner)
        examples = learner.examples
        team.tell_once(Message("pixels", arrays={"pixels": examples.pixels}), examples.pixels)
        job = learner.job()
        facts = job.facts | {"classes": examples.classes, "seed": run.seed, "steps": steps}
        team.tell(Message(job.kind, facts, job.arrays | {"labels": examples.labels, "train": examples.train}))
    return Shared(learner, team)


def examples_in(job: Message, images: Message) -> Examples:
    """What `part_in` sent. Only rank 0 judges, so nothing is held out here."""
    labels, train = job.arrays["labels"], job.arrays["train"]
    return Examples(images.arrays["pixels"], labels, job.facts["classes"], Split(train, train[:0], train[:0]))


def _leaders(number: int) -> int:
    dist.broadcast(tensor := torch.tensor([number]), 0)
    return int(tensor)
