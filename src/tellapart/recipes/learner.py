"""What a PyTorch recipe hands to the training loop in `loop.py`."""

from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray
from torch import Tensor, nn

from tellapart.core.team import Message
from tellapart.recipes.contract import Examples

# One step's inputs by name: the batch's `rows`, its `targets`, the learning `rates`, and any random numbers.
Draw = dict[str, NDArray[Any]]


class Learner(Protocol):
    """A network and its training step."""

    examples: Examples
    batch: int  # images in each step
    state: dict[str, Tensor]  # every tensor that a step changes; a step changes them in place
    guess_loss: float  # the loss of a network that knows only how common each class is

    @property
    def network(self) -> nn.Module: ...

    def rate(self, step: int, steps: int) -> float:
        """The learning rate at `step`, in a run of `steps`."""

    def draw(self, step: int, steps: int) -> Draw:
        """All that is random or scheduled in a step. It depends on the seed and these numbers alone.

        Each array but `rates` has a row for each image.
        """

    def learn(self, network: nn.Module, **drawn: Tensor) -> Tensor:
        """Take one step, and return its loss. `network` is the learner's own, perhaps wrapped for sharing."""


@runtime_checkable
class Shareable(Protocol):
    """A learner whose steps several ranks can share, if its recipe has a `join`."""

    def job(self) -> Message:
        """What `join` needs to build the same learner. The message's kind is the recipe's name."""
