"""Muon for the filters and Adam for the rest."""

import torch
from torch import Tensor, nn

from tellapart.recipes.adam import take_adam_step

ADAM_BETAS = (0.8, 0.95)
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan's quintic, which drives singular values towards 1
NEWTON_SCHULZ_STEPS = 3


class Optimiser:
    """Filters, which have four dimensions, keep one moment in `state`. Other parameters keep two."""

    def __init__(self, network: nn.Module, momentum: float) -> None:
        self._parameters = dict(network.named_parameters())
        self._momentum = momentum
        self.state = {
            f"{name}.{moment}": torch.zeros_like(parameter)
            for name, parameter in self._parameters.items()
            for moment in (["first"] if parameter.ndim == 4 else ["first", "second"])
        }

    @torch.no_grad()
    def step(self, filter_rate: Tensor, other_rate: Tensor) -> None:
        """Use up the gradients. Adam's moments are not corrected for their zero start: warm-up covers it."""
        for name, parameter in self._parameters.items():
            gradient, first = parameter.grad, self.state[f"{name}.first"]
            assert gradient is not None
            if parameter.ndim == 4:
                first.mul_(self._momentum).add_(gradient)
                update = _orthogonalise(_as_matrix(gradient.add_(first, alpha=self._momentum)))
                # Batch norm hides the filters' size, so holding it fixed keeps the rate's meaning fixed.
                filters = _as_matrix(parameter)
                filters.mul_(len(filters) ** 0.5 / filters.norm()).addcmul_(update, filter_rate, value=-1)
            else:
                take_adam_step(parameter, first, self.state[f"{name}.second"], ADAM_BETAS, other_rate)
            parameter.grad = None


def _as_matrix(filters: Tensor) -> Tensor:
    return filters.permute(0, 2, 3, 1).view(len(filters), -1)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """About the nearest orthogonal matrix. The iteration runs on the small Gram matrix alone."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    gram, product = matrix @ matrix.T, None
    for steps_left in reversed(range(NEWTON_SCHULZ_STEPS)):
        factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal().add_(a)
        product = factor if product is None else factor @ product
        if steps_left:
            gram = factor @ gram @ factor
    assert product is not None
    return product @ matrix
