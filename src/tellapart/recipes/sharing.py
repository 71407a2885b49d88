"""Data-parallel training under torchrun: each rank learns from a slice of the batch that one would see."""

import torch
import torch.distributed as dist
from torch import Tensor, nn

from tellapart.core.events import Note
from tellapart.core.splitting import Split
from tellapart.core.team import Message, Team
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.learner import Draw, Learner, Shareable
from tellapart.recipes.table import RECIPES, recipe_named

LEAST_SLICE = 8  # images; each rank's batch norm sees only its own


class Alone:
    """The part of a rank that takes every step by itself."""

    def __init__(self, learner: Learner) -> None:
        self.network: nn.Module = learner.network

    def start(self, step: int) -> int:
        """Bring every rank to rank 0's state, which may come from a checkpoint. Returns rank 0's step."""
        return step

    def own_slice(self, draw: Draw) -> Draw:
        """This rank's share of a batch."""
        return draw

    def synchronise(self, losses: Tensor, steps: int) -> tuple[Tensor, int]:
        """From this rank's recent losses and run length, to the whole batches' losses and rank 0's length."""
        return losses, steps


class Shared(Alone):
    """The part of one rank among several."""

    def __init__(self, learner: Learner, team: Team) -> None:
        self._learner = learner
        self._team = team
        # Batch norm's statistics steer no step, so pooling them in `synchronise` is often enough.
        self.network = nn.parallel.DistributedDataParallel(learner.network, forward_sync_buffers=False)
        # The ranks' means are averaged, so a slice that is one image longer must count for more.
        own_images = len(range(team.rank, learner.batch, team.size))
        self._weight = own_images * team.size / learner.batch
        self.network.register_forward_hook(self._weigh_gradient)

    def _weigh_gradient(self, network: nn.Module, inputs: object, logits: Tensor) -> None:
        logits.register_hook(lambda gradient: gradient * self._weight)

    def start(self, step: int) -> int:
        for tensor in self._learner.state.values():
            dist.broadcast(tensor, 0)
        return _from_rank_0(step)

    def own_slice(self, draw: Draw) -> Draw:
        own = slice(self._team.rank, None, self._team.size)
        return {name: array if name == "rates" else array[own].copy() for name, array in draw.items()}

    def synchronise(self, losses: Tensor, steps: int) -> tuple[Tensor, int]:
        losses.mul_(self._weight)
        tensors = [losses, *self._learner.network.buffers()]
        # Joined, so that the ranks meet once and not once for each tensor.
        joined = torch.cat([tensor.cpu() for tensor in tensors])
        dist.all_reduce(joined)
        totals = joined.split([len(tensor) for tensor in tensors])
        for tensor, total in zip(tensors, totals, strict=True):
            tensor.copy_(total / self._team.size)
        return losses, _from_rank_0(steps)


def take_part(learner: Learner, steps: int, run: Run) -> Alone:
    """This rank's part in a run. If the run can be shared, rank 0 first sends it to the other ranks."""
    team = run.team
    if team is None:
        return Alone(learner)
    if team.rank != 0:
        return Shared(learner, team)

    job = learner.job() if isinstance(learner, Shareable) else None
    if job is None or job.kind not in RECIPES or recipe_named(job.kind).join is None:
        run.listener(Note("This recipe cannot share its steps, so rank 0 trains alone."))
        return Alone(learner)
    if learner.batch < LEAST_SLICE * team.size:
        run.listener(Note(f"Batches of {learner.batch} are too small to share, so rank 0 trains alone."))
        return Alone(learner)

    examples = learner.examples
    team.tell_once(Message("pixels", arrays={"pixels": examples.pixels}), examples.pixels)
    facts = job.facts | {"classes": examples.classes, "seed": run.seed, "steps": steps}
    arrays = job.arrays | {"labels": examples.labels, "train": examples.train}
    team.tell(Message(job.kind, facts, arrays))
    return Shared(learner, team)


def examples_in(job: Message, images: Message) -> Examples:
    """The examples that `take_part` sent. Only rank 0 scores the model, so nothing is held out here."""
    train = job.arrays["train"]
    no_rows = train[:0]
    split = Split(train, no_rows, no_rows)
    return Examples(images.arrays["pixels"], job.arrays["labels"], job.facts["classes"], split)


def _from_rank_0(number: int) -> int:
    tensor = torch.tensor([number])
    dist.broadcast(tensor, 0)
    return int(tensor)
