"""Adam's step, on moments that the caller holds. `torch.optim` takes a whole fast run's time to import."""

from torch import Tensor


def take_adam_step(
    parameter: Tensor, first: Tensor, second: Tensor, betas: tuple[float, float], rate: Tensor
) -> None:
    """Update the two moments and the parameter, in place. The moments' start at 0 is not corrected for."""
    assert parameter.grad is not None
    first.lerp_(parameter.grad, 1 - betas[0])
    second.lerp_(parameter.grad.square_(), 1 - betas[1])
    parameter.addcdiv_(first * rate, second.sqrt().add_(1e-8), value=-1)
