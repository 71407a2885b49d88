"""What every rank but the first does under torchrun: the jobs that rank 0 sends it."""

from contextlib import suppress

from tellapart.core.errors import TrainingError
from tellapart.core.scratch import allocate
from tellapart.core.team import Message, Team
from tellapart.embedding.engines import engine_in
from tellapart.recipes.contract import Run
from tellapart.recipes.devices import choose_device
from tellapart.recipes.loop import run_steps
from tellapart.recipes.sharing import examples_in
from tellapart.recipes.table import recipe_named


def assist(team: Team, device: str) -> None:
    """Do rank 0's jobs on `device`, until it says that it is done."""
    device = choose_device(device, team)
    images = Message("pixels")
    while (job := team.receive(0, allocate)).kind != "done":
        if job.kind == "pixels":
            images = job
        elif job.kind == "backbone":
            engine = engine_in(job, device)
        elif job.kind == "embed":
            features = engine.all(job.arrays["pixels"])
            team.send(0, Message("features", arrays={"features": features}))
        else:
            _share_training(job, images, Run(job.facts["seed"], device=device, team=team))


def _share_training(job: Message, images: Message, run: Run) -> None:
    join = recipe_named(job.kind).join
    assert join  # rank 0 sends no job for a recipe without one
    learner = join(job, examples_in(job, images), run)
    with suppress(TrainingError):  # rank 0 sees the same losses, and reports it
        run_steps(learner, job.facts["steps"], run, checkpoint=None)
