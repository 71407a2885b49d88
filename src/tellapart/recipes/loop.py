"""The training loop that the PyTorch recipes share: steps, progress, checkpoints and deadlines."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from tellapart.core.dataset import Pixels
from tellapart.core.errors import TrainingError
from tellapart.core.events import Progress
from tellapart.core.scratch import fetch
from tellapart.recipes.checkpoint import Checkpoint, State
from tellapart.recipes.contract import Run
from tellapart.recipes.cuda_graph import GraphedStep
from tellapart.recipes.learner import Draw, Learner
from tellapart.recipes.sharing import Shared, take_part
from tellapart.recipes.threads import Threads

REPORT_STEPS = 20  # between looks at the loss and the clock; each look makes a GPU wait
HISTORY_POINTS = 200
BLOW_UP = 8  # times the loss of guessing
NEAR_GUESSING = 0.95  # of the loss of guessing; a network above this has learnt nothing
SETTLING_STEPS = 2000  # that a run has to recover from a blow-up
LARGE_BLOCK_BYTES = 31 * 2**20  # just under the largest that glibc can be made to keep

History = list[dict[str, float]]  # step, loss and rate

# The images on each device, by the array's id. A learner keeps both the array and the tensor alive.
_on_devices: WeakValueDictionary[tuple[int, str], Tensor] = WeakValueDictionary()


def run_steps(
    learner: Learner, planned: int, run: Run, checkpoint: Checkpoint | None, stage: str = "training"
) -> History:
    """Train a network, and return the history of its loss.

    Args:
        learner: The network and its training step.
        planned: How many steps to take. Fewer are taken if the run's deadline comes first.
        run: The device, the deadline, the other ranks, and who hears of progress.
        checkpoint: Where to resume from and to save to, if anywhere.
        stage: The name that progress is reported under.
    """
    step, history, worst_loss = _resume(learner, checkpoint, planned)
    part = take_part(learner, planned, run)
    step = part.start(step)
    steps = planned
    learn = _step_function(partial(learner.learn, part.network), learner.examples.pixels, run)
    pace = _Pace(run.deadline)
    # A rank cannot rehearse a step without the others, and a GPU's steps do not wait for the threads.
    can_rehearse = run.device == "cpu" and not isinstance(part, Shared)
    rehearse = partial(_rehearse, learner, learn) if can_rehearse else None
    _keep_large_blocks()

    with torch.enable_grad(), _repeatable_cudnn(), Threads(rehearse, run.listener) as threads:
        while step < steps:
            next_report = min(steps, step + REPORT_STEPS - step % REPORT_STEPS)
            step_losses = []
            for number in range(step, next_report):
                threads.adjust()
                draw = part.own_slice(learner.draw(number, steps))
                step_losses.append(learn(draw))
            losses = torch.stack(step_losses).cpu()  # waits for a GPU, before the clock is read
            step = next_report
            rate = learner.rate(step - 1, steps)

            affordable_steps = int(min(planned, step + pace.steps_left(len(losses))))
            losses, steps = part.synchronise(losses, affordable_steps)
            loss = float(losses.mean())
            worst_loss = max(worst_loss, float(losses.max()))
            settled = step >= min(steps, SETTLING_STEPS)
            _check_loss(loss, worst_loss, learner.guess_loss, step, settled)

            history = _thinned([*history, {"step": step, "loss": round(loss, 5), "rate": rate}])
            if checkpoint and (checkpoint.due() or step == steps):
                arrays = {name: tensor.numpy(force=True) for name, tensor in learner.state.items()}
                checkpoint.save(State(step, arrays, {"history": history, "worst": worst_loss}))
            run.listener(Progress(stage, step, steps, loss, rate))
    return history


def _resume(learner: Learner, checkpoint: Checkpoint | None, planned: int) -> tuple[int, History, float]:
    """Load any saved state into the learner. Returns the step, the history and the worst loss so far."""
    saved = checkpoint.load(planned) if checkpoint else None
    if saved is None:
        return 0, [], 0.0
    for name, tensor in learner.state.items():
        tensor.copy_(torch.tensor(saved.arrays[name]))
    return saved.step, saved.facts["history"], saved.facts["worst"]


def _rehearse(learner: Learner, learn: Callable[[Draw], Tensor]) -> None:
    """Take a step, and put the learner back as it was."""
    before = {name: tensor.clone() for name, tensor in learner.state.items()}
    learn(learner.draw(0, 1))
    for name, tensor in learner.state.items():
        tensor.copy_(before[name])


def _check_loss(loss: float, worst: float, guess: float, step: int, settled: bool) -> None:
    """Raise if training has diverged: the loss is not finite, or it blew up and never recovered."""
    if not math.isfinite(loss):
        cause = "the loss is no longer a number"
    elif settled and worst > BLOW_UP * max(1, guess) and loss > NEAR_GUESSING * guess:
        cause = f"the loss rose to {worst:.3g}, and the network now does no better than guessing"
    else:
        return
    raise TrainingError(f"Training diverged by step {step:,}: {cause}. Try a lower --set rate=...")


def on_device(pixels: Pixels, device: str) -> Tensor:
    """The images as a tensor, which is never written to. A GPU holds one copy for all their learners."""
    key = (id(pixels), device)
    if (tensor := _on_devices.get(key)) is not None:
        return tensor
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns of arrays that are read-only
            return _on_devices.setdefault(key, torch.from_numpy(pixels).to(device))
    except torch.OutOfMemoryError as error:
        raise TrainingError(
            f"The images take {pixels.nbytes / 1e9:.1f} GB, and do not fit on {device}. "
            "Lower --set size=..., or use --device cpu."
        ) from error


def as_batch(images: Tensor) -> Tensor:
    """uint8 N x H x W x C as float N x C x H x W, still stored with the channels last."""
    return images.permute(0, 3, 1, 2).float()


def _step_function(learn: Callable[..., Tensor], pixels: Pixels, run: Run) -> Callable[[Draw], Tensor]:
    """`learn`, made to take NumPy arrays and move them to the run's device."""
    if run.device == "cuda" and run.team is None:
        return GraphedStep(learn)

    def step(draw: Draw) -> Tensor:
        if run.device == "cpu":
            fetch(pixels, draw["rows"])
        tensors = {name: torch.from_numpy(array).to(run.device) for name, array in draw.items()}
        return learn(**tensors)

    return step


class _Pace:
    """How many more steps fit before a deadline, at the speed seen so far."""

    def __init__(self, deadline: float | None) -> None:
        self._deadline = deadline
        self._began: float | None = None
        self._steps = 0

    def steps_left(self, taken: int) -> float:
        """`taken` is the number of steps since the last call."""
        if self._deadline is None:
            return math.inf
        now = time.monotonic()
        if now >= self._deadline:
            return 0
        if self._began is None:  # the first steps are slow, so they are not timed
            self._began = now
            return math.inf
        self._steps += taken
        steps_per_second = self._steps / (now - self._began + 1e-9)
        return (self._deadline - now) * steps_per_second


def _thinned(history: History) -> History:
    """At most about HISTORY_POINTS, evenly spaced, and always the newest."""
    newest = history[-1]
    gap = REPORT_STEPS
    while gap * HISTORY_POINTS <= newest["step"]:
        gap *= 2
    kept = [point for point in history[:-1] if point["step"] % gap == 0]
    return [*kept, newest]


def _keep_large_blocks() -> None:
    """Freeing one large block makes glibc keep blocks up to that size, and not fault them in at each step."""
    np.empty(LARGE_BLOCK_BYTES, np.uint8)


@contextmanager
def _repeatable_cudnn() -> Iterator[None]:
    """Make cuDNN deterministic within the block.

    `cudnn.flags` would do this, but it reads `allow_tf32`: an error once a program has set `fp32_precision`.
    """
    cudnn = torch.backends.cudnn
    before = cudnn.enabled, cudnn.benchmark, cudnn.deterministic
    cudnn.enabled, cudnn.benchmark, cudnn.deterministic = True, False, True
    try:
        yield
    finally:
        cudnn.enabled, cudnn.benchmark, cudnn.deterministic = before
