"""The Muon optimiser (Jordan and others, 2024), for convolutions. PyTorch's own takes only plain matrices."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from hdrtv.training.objective import has_bfloat16

MOMENTUM = 0.95
WEIGHT_DECAY = 0.1
_POLYNOMIAL = (3.4445, -4.775, 2.0315)  # Five rounds of it take any singular value to about 1.


class Muon(torch.optim.Optimizer):
    """A hidden layer's step is its momentum, made orthogonal and about as long as Adam's. The rest take Adam's step."""

    def __init__(self, hidden: Iterable[Tensor], rest: Iterable[Tensor]) -> None:
        super().__init__([{"params": list(hidden)}, {"params": list(rest)}], {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for is_rest, group in enumerate(self.param_groups):
            for weight in (each for each in group["params"] if each.grad is not None):
                state = self.state[weight]
                mean = state.setdefault("mean", torch.zeros_like(weight)).lerp_(weight.grad, 1 - MOMENTUM)
                if is_rest:
                    square = state.setdefault("square", weight.grad.square()).lerp_(weight.grad.square(), 0.01)
                    weight.addcdiv_(mean, square.sqrt() + 1e-8, value=-0.5 * group["lr"])
                else:
                    weight.mul_(1 - WEIGHT_DECAY * group["lr"])
                    weight.add_(_orthogonal(weight.grad.lerp(mean, MOMENTUM)), alpha=-group["lr"])


def _orthogonal(step: Tensor) -> Tensor:
    """Make a step orthogonal by Newton-Schulz iteration, and scale it to a root mean square of 0.2."""
    matrix = step.flatten(1).to(torch.bfloat16 if has_bfloat16(step) else step.dtype)
    tall = len(matrix) > matrix.shape[1]
    matrix = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    linear, cubic, quintic = _POLYNOMIAL
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return (matrix.T if tall else matrix).reshape(step.shape).float() * (0.2 * matrix.shape[1] ** 0.5)
