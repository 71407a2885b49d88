"""What every rank but the first does under torchrun: the jobs that rank 0 sends it."""

from collections.abc import Callable
from contextlib import suppress

from tellapart.core.errors import TrainingError
from tellapart.core.team import Message, Team
from tellapart.embedding.engines import engine_in
from tellapart.imaging.scratch import allocate
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.convnet.learner import ConvLearner
from tellapart.recipes.devices import choose_device
from tellapart.recipes.lenet import LeNet
from tellapart.recipes.loop import Learner, run_steps
from tellapart.recipes.sharing import examples_in

LEARNERS: dict[str, Callable[[Message, Examples, Run], Learner]] = {
    "convnet": ConvLearner.from_job,
    "lenet": LeNet.from_job,
}


def assist(team: Team, device: str) -> None:
    device, images = choose_device(device, team), Message("pixels")
    while (job := team.receive(0, allocate)).kind != "done":
        if job.kind == "pixels":
            images = job
        elif job.kind == "backbone":
            engine = engine_in(job, device)
        elif job.kind == "embed":
            team.send(0, Message("features", arrays={"features": engine.all(job.arrays["pixels"])}))
        else:
            run = Run(job.facts["seed"], device=device, team=team)
            learner = LEARNERS[job.kind](job, examples_in(job, images), run)
            with suppress(TrainingError):  # rank 0 sees the same losses, and reports it
                run_steps(learner, job.facts["steps"], run, None)
