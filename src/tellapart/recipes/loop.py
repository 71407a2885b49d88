"""The training loop that the PyTorch recipes share: steps, progress, checkpoints and deadlines."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol
from weakref import WeakValueDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tellapart.core.dataset import Pixels
from tellapart.core.errors import TrainingError
from tellapart.core.events import Progress
from tellapart.core.scratch import fetch
from tellapart.core.team import Message
from tellapart.recipes.checkpoint import Checkpoint, State
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.sharing import Shared, part_in
from tellapart.recipes.threads import Threads

REPORT_STEPS = 20  # between looks at the loss and the clock; each look makes a GPU wait
HISTORY_POINTS = 200
BLOW_UP = 8  # times the loss of guessing
SETTLING_STEPS = 2000  # that a run has to recover from a blow-up
WARM_CALLS = 2  # before a GPU step is recorded, so that its libraries have set themselves up

Draw = dict[str, NDArray[Any]]

_held: WeakValueDictionary[tuple[int, str], Tensor] = WeakValueDictionary()  # a learner keeps both alive


class Learner(Protocol):
    examples: Examples
    batch: int
    state: dict[str, Tensor]  # all that a step changes, and changes in place
    guess_loss: float  # the loss of a network that knows only how common each class is

    @property
    def network(self) -> nn.Module: ...

    def rate(self, step: int, steps: int) -> float: ...

    def draw(self, step: int, steps: int) -> Draw:
        """All that is random or scheduled in a step. It depends on the seed and these numbers alone.

        Each array but `rates` has a row for each image.
        """

    def learn(self, network: nn.Module, **drawn: Tensor) -> Tensor:
        """Take one step, and give its loss. `network` is the learner's own, perhaps wrapped for sharing."""

    def job(self) -> Message:
        """What another rank needs to build the same learner, besides the examples."""


def run_steps(
    learner: Learner, planned: int, run: Run, checkpoint: Checkpoint | None, stage: str = "training"
) -> list[dict[str, float]]:
    """Take the planned steps, or as many of them as fit before the run's deadline. Gives the history."""
    step, history, worst = 0, [], 0.0
    if checkpoint and (saved := checkpoint.load(planned)):
        step, history, worst = saved.step, saved.facts["history"], saved.facts["worst"]
        for name, tensor in learner.state.items():
            tensor.copy_(torch.tensor(saved.arrays[name]))

    part = part_in(learner, planned, run)
    step, steps = part.start(step), planned
    learn = _stepper(partial(learner.learn, part.network), learner.examples.pixels, run)
    pace = _Pace(run.deadline)
    # A rank cannot rehearse a step without the others, and a GPU's steps do not wait for the threads.
    can_rehearse = run.device == "cpu" and not isinstance(part, Shared)
    rehearse = partial(_rehearse, learner, learn) if can_rehearse else None
    _keep_large_blocks()
    with torch.enable_grad(), _repeatable_cudnn(), Threads(rehearse, run.listener) as threads:
        while step < steps:
            stop = min(steps, step + REPORT_STEPS - step % REPORT_STEPS)
            taken = []
            for number in range(step, stop):
                threads.adjust()
                taken.append(learn(part.own(learner.draw(number, steps))))
            losses = torch.stack(taken).cpu()  # waits for a GPU, before the clock is read
            rate = learner.rate(stop - 1, steps)
            losses, steps = part.agree(losses, int(min(planned, stop + pace.steps_left(stop - step))))
            step, loss, worst = stop, float(losses.mean()), max(worst, float(losses.max()))
            _check_loss(loss, worst, learner.guess_loss, step, settled=step >= min(steps, SETTLING_STEPS))
            history = _thinned([*history, {"step": step, "loss": round(loss, 5), "rate": rate}])
            if checkpoint and (checkpoint.due() or step == steps):
                arrays = {name: tensor.numpy(force=True) for name, tensor in learner.state.items()}
                checkpoint.save(State(step, arrays, {"history": history, "worst": worst}))
            run.listener(Progress(stage, step, steps, loss, rate))
    return history


def _rehearse(learner: Learner, learn: Callable[[Draw], Tensor]) -> None:
    """Take a step, and put the learner back as it was."""
    before = {name: tensor.clone() for name, tensor in learner.state.items()}
    learn(learner.draw(0, 1))
    for name, tensor in learner.state.items():
        tensor.copy_(before[name])


def _check_loss(loss: float, worst: float, guess: float, step: int, settled: bool) -> None:
    """A network that has blown up may stay finite, but it then does no better than guessing."""
    if not math.isfinite(loss):
        cause = "the loss is no longer a number"
    elif settled and worst > BLOW_UP * max(1, guess) and loss > 0.95 * guess:
        cause = f"the loss rose to {worst:.3g}, and the network now does no better than guessing"
    else:
        return
    raise TrainingError(f"Training diverged by step {step:,}: {cause}. Try a lower --set rate=...")


def entropy(counts: NDArray[Any]) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def on_device(pixels: Pixels, device: str) -> Tensor:
    """The images as a tensor, which is never written to. A GPU holds one copy for all their learners."""
    if (held := _held.get((id(pixels), device))) is not None:
        return held
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns of arrays that are read-only
            return _held.setdefault((id(pixels), device), torch.from_numpy(pixels).to(device))
    except torch.OutOfMemoryError as error:
        raise TrainingError(
            f"The images take {pixels.nbytes / 1e9:.1f} GB, and do not fit on {device}. "
            "Lower --set size=..., or use --device cpu."
        ) from error


def as_batch(images: Tensor) -> Tensor:
    """uint8 N x H x W x C as float N x C x H x W, still stored with the channels last."""
    return images.permute(0, 3, 1, 2).float()


def _stepper(learn: Callable[..., Tensor], pixels: Pixels, run: Run) -> Callable[[Draw], Tensor]:
    def plain(draw: Draw) -> Tensor:
        if run.device == "cpu":
            fetch(pixels, draw["rows"])
        return learn(**{name: torch.from_numpy(array).to(run.device) for name, array in draw.items()})

    return _Replay(learn) if run.device == "cuda" and not run.team else plain


class _Replay:
    """A step as a CUDA graph. These networks are so small that launching kernels one by one takes longest."""

    def __init__(self, learn: Callable[..., Tensor]) -> None:
        self._learn = learn
        self._inputs: dict[str, Tensor] = {}
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream()
        self._calls = 0

    def __call__(self, draw: Draw) -> Tensor:
        for name, array in draw.items():
            if name not in self._inputs:
                self._inputs[name] = torch.from_numpy(array).cuda()
            self._inputs[name].copy_(torch.from_numpy(array), non_blocking=True)
        self._calls += 1
        if self._calls <= WARM_CALLS + 1:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                if self._calls > WARM_CALLS:
                    self._graph.capture_begin()
                self._loss = self._learn(**self._inputs)
                if self._calls > WARM_CALLS:
                    self._graph.capture_end()
            torch.cuda.current_stream().wait_stream(self._stream)
        if self._calls > WARM_CALLS:
            self._graph.replay()
        return self._loss.clone()


class _Pace:
    """How many more steps fit before a deadline, at the speed seen so far."""

    def __init__(self, deadline: float | None) -> None:
        self._deadline = deadline
        self._began: float | None = None
        self._steps = 0

    def steps_left(self, taken: int) -> float:
        now = time.monotonic()
        if self._deadline is not None and now >= self._deadline:
            return 0
        if self._deadline is None or self._began is None:  # the first steps are slow, so they are not timed
            self._began = now
            return math.inf
        self._steps += taken
        return (self._deadline - now) * self._steps / (now - self._began + 1e-9)


def _thinned(history: list[dict[str, float]]) -> list[dict[str, float]]:
    """At most about HISTORY_POINTS, evenly spaced, and always the newest."""
    newest = history[-1]
    gap = REPORT_STEPS << int(newest["step"] // (REPORT_STEPS * HISTORY_POINTS)).bit_length()
    return [*(point for point in history[:-1] if point["step"] % gap == 0), newest]


def _keep_large_blocks() -> None:
    """Freeing one large block makes glibc keep blocks up to that size, and not fault them in at each step."""
    np.empty(31 << 20, np.uint8)


@contextmanager
def _repeatable_cudnn() -> Iterator[None]:
    """Not `cudnn.flags`, which reads `allow_tf32`: an error once a program has set `fp32_precision`."""
    cudnn = torch.backends.cudnn
    before = cudnn.enabled, cudnn.benchmark, cudnn.deterministic
    cudnn.enabled, cudnn.benchmark, cudnn.deterministic = True, False, True
    try:
        yield
    finally:
        cudnn.enabled, cudnn.benchmark, cudnn.deterministic = before
