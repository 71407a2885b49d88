"""What every rank but the first does under torchrun: the jobs that rank 0 sends it.

There are two kinds of work, and any recipe may use either. An `Extractor` that is given the run's team
shares out its images. A recipe with a `join` shares the steps of its `Learner`.
"""

from contextlib import suppress

from tellapart.core.errors import TrainingError
from tellapart.core.scratch import allocate
from tellapart.core.team import Message, Team
from tellapart.embedding.engines import EmbeddingWorker
from tellapart.recipes.contract import Run
from tellapart.recipes.devices import choose_device
from tellapart.recipes.loop import run_steps
from tellapart.recipes.sharing import examples_in
from tellapart.recipes.table import recipe_named


def assist(team: Team, device: str) -> None:
    """Do rank 0's jobs on `device`, until it says that it is done."""
    device = choose_device(device, team)
    embedder = EmbeddingWorker(team, device)
    images = Message("pixels")  # the latest that rank 0 sent to train on
    while (job := team.receive(0, allocate)).kind != "done":
        if job.kind in embedder.JOBS:
            embedder.do(job)
        elif job.kind == "pixels":
            images = job
        else:
            _share_training(job, images, Run(job.facts["seed"], device=device, team=team))


def _share_training(job: Message, images: Message, run: Run) -> None:
    """Take this rank's share of the steps. The job's kind is the name of the recipe."""
    join = recipe_named(job.kind).join
    assert join  # rank 0 sends no job for a recipe without one
    learner = join(job, examples_in(job, images), run)
    with suppress(TrainingError):  # rank 0 sees the same losses, and reports it
        run_steps(learner, job.facts["steps"], run, checkpoint=None)
